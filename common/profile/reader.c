/* SPDX-License-Identifier: Apache-2.0 */
#include "common/profile/reader.h"

#include <inttypes.h>

#include "common/profile/excerpt.h"
#include "common/profile/scanner.h"

struct profile_reader {
	struct scanner scanner;
	struct chunk_decoder decoder;
	struct warnings *warnings;

	struct dictionaries *dictionaries;
	uint64_t segment_id;
	uint32_t sequence; /* of the segment's latest chunk */
	bool is_new_segment;
	bool lacks_chunks;

	struct excerpt excerpt;
};

int profile_reader_new(const struct profile_source *source, struct profile_range range,
                       struct warnings *warnings, struct profile_reader **ret, struct error *err)
{
	struct profile_reader *reader = calloc(1, sizeof(*reader));
	if (!reader)
		return error_no_memory(err);

	reader->scanner.source = *source;
	reader->excerpt.range = range;
	reader->warnings = warnings;
	*ret = reader;
	return 0;
}

void profile_reader_free(struct profile_reader *reader)
{
	if (!reader)
		return;
	scanner_deinit(&reader->scanner);
	chunk_decoder_deinit(&reader->decoder);
	dictionaries_free(reader->dictionaries);
	excerpt_deinit(&reader->excerpt);
	free(reader);
}

static int read_dictionaries(struct profile_reader *reader, const struct chunk *chunk)
{
	CLEANUP(chunk_message_free) Profd__Dictionaries *message = NULL;

	message = chunk_decode_part(&reader->decoder, &profd__dictionaries__descriptor, chunk->body,
	                            chunk->dictionaries_bytes);
	if (!message)
		return -EBADMSG;

	/* A sequence that starts again is the same segment, joined to itself. */
	if (!reader->dictionaries || chunk->segment_id != reader->segment_id ||
	    chunk->sequence <= reader->sequence) {
		struct dictionaries *dictionaries;

		int r = dictionaries_new(message, &dictionaries);
		if (r < 0)
			return r;
		dictionaries_free(reader->dictionaries);
		reader->dictionaries = dictionaries;
		reader->segment_id = chunk->segment_id;
		reader->is_new_segment = true;
	}
	reader->lacks_chunks |=
		chunk->sequence != (reader->is_new_segment ? 0 : reader->sequence + 1);
	reader->sequence = chunk->sequence;
	return dictionaries_add(reader->dictionaries, message);
}

static int read_chunk(struct profile_reader *reader, const struct chunk *chunk)
{
	CLEANUP(chunk_message_free) Profd__PackedRows *rows = NULL;

	int r = read_dictionaries(reader, chunk);
	if (r < 0 || !profile_range_overlaps(chunk->extent, reader->excerpt.range))
		return r;

	rows = chunk_decode_part(&reader->decoder, &profd__packed_rows__descriptor,
	                         chunk->body + chunk->dictionaries_bytes, chunk->rows_bytes);
	return rows ? excerpt_fill(&reader->excerpt, reader->dictionaries, rows) : -EBADMSG;
}

static void warn_of_damage(const struct profile_reader *reader)
{
	const struct scanner *scanner = &reader->scanner;
	const char *name = scanner->source.name;

	if (scanner->is_cut && scanner->first_damage + scanner->damaged_bytes == scanner->position)
		warnings_add(reader->warnings,
		             "%s is cut short: its last %" PRIu64 " bytes were skipped", name,
		             scanner->damaged_bytes);
	else if (scanner->damaged_bytes > 0)
		warnings_add(reader->warnings,
		             "%s is damaged: %" PRIu64 " bytes were skipped, the first at offset "
		             "%" PRIu64 "; their samples are missing, and their names are unknown",
		             name, scanner->damaged_bytes, scanner->first_damage);
	else if (reader->lacks_chunks)
		warnings_add(reader->warnings, "%s is damaged: a part of it is missing", name);
}

static int read_end(const struct profile_reader *reader, struct error *err)
{
	const struct profile_source *source = &reader->scanner.source;

	if (!reader->dictionaries && !source->is_stored)
		return error_set(err, -EBADMSG, "%s is damaged: none of it can be read",
		                 source->name);
	if (reader->warnings)
		warn_of_damage(reader);
	return 0;
}

int profile_reader_next(struct profile_reader *reader, struct profile_batch *ret, struct error *err)
{
	struct excerpt *excerpt = &reader->excerpt;

	reader->is_new_segment = false;
	excerpt_clear(excerpt);
	while (!reader->is_new_segment && profile_range_is_empty(excerpt->extent)) {
		struct chunk chunk;

		int r = scanner_next(&reader->scanner, &chunk, err);
		if (r <= 0)
			return r < 0 ? r : read_end(reader, err);

		r = read_chunk(reader, &chunk);
		if (r == -ENOMEM)
			return error_system(err, r, "cannot read %s", reader->scanner.source.name);
		if (r < 0)
			scanner_reject(&reader->scanner, &chunk);
	}

	*ret = (struct profile_batch){
		.segment = &reader->dictionaries->segment,
		.is_new_segment = reader->is_new_segment,
		.extent = excerpt->extent,
		.samples = excerpt->samples.items,
		.n_samples = excerpt->samples.n,
		.calls = excerpt->calls.items,
		.n_calls = excerpt->calls.n,
		.branches = excerpt->branches.items,
		.n_branches = excerpt->branches.n,
		.intervals = excerpt->intervals.items,
		.n_intervals = excerpt->intervals.n,
	};
	return 1;
}

uint64_t profile_reader_position(const struct profile_reader *reader)
{
	return reader->scanner.position;
}
