/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/unwind/atlas.h"

#include <xxhash.h>

#include "common/macro.h"

#define BUCKET_BYTES 512
#define BUCKETS_AROUND 4

/* The spans that touch a bucket are a list. Their bounds are here too, to go through it quickly. */
struct span_link {
	uint16_t first; /* within the bucket */
	uint16_t last;
	uint32_t id;
	uint32_t next;
};

static const struct rule no_rule = { .kind = RULE_NONE };

struct atlas *atlas_new(const struct profile_file *file)
{
	struct atlas *atlas = calloc(1, sizeof(*atlas));

	if (!atlas)
		return NULL;
	arc4random_buf(&atlas->salt, sizeof(atlas->salt));
	atlas->dso = atlas_dso(atlas, file);
	atlas->unknown.rule = &no_rule;
	atlas->unknown.function = atlas_function(atlas, atlas->dso, PROFILE_UNKNOWN);
	if (atlas->unknown.function)
		return atlas;
	atlas_free(atlas);
	return NULL;
}

static void free_all(struct registry *registry)
{
	ARRAY_FOREACH(entry, registry)
		free(entry->object);
	registry_deinit(registry);
}

void atlas_free(struct atlas *atlas)
{
	if (!atlas)
		return;
	ARRAY_FOREACH(chunk, &atlas->chunks)
		free(*chunk);
	array_deinit(&atlas->chunks);
	array_deinit(&atlas->links);
	idmap_deinit(&atlas->offset_ids);
	idmap_deinit(&atlas->link_ids);
	free_all(&atlas->functions);
	free_all(&atlas->dsos);
	interner_deinit(&atlas->rules);
	free(atlas);
}

/* Returns zeroed memory that the registry has under the key. */
static void *add_object(struct atlas *atlas, struct registry *registry, uint64_t key, size_t size)
{
	CLEANUP_FREE void *object = calloc(1, size);

	if (!object || registry_add(registry, key, object) < 0)
		return NULL;
	atlas->name_bytes += size;
	return TAKE_PTR(object);
}

const struct dso *atlas_dso(struct atlas *atlas, const struct profile_file *file)
{
	size_t path_bytes = strlen(file->path) + 1, id_bytes = strlen(file->build_id) + 1;
	uint64_t key =
		XXH3_64bits_withSeed(file->build_id, id_bytes, file->kind * 2U + file->is_gone);

	key = XXH3_64bits_withSeed(file->path, path_bytes, key);
	struct dso *dso = registry_get(&atlas->dsos, key);
	if (dso)
		return dso;
	dso = add_object(atlas, &atlas->dsos, key, sizeof(*dso) + path_bytes + id_bytes);
	if (!dso)
		return NULL;

	char *text = (char *)(dso + 1);
	*dso = (struct dso){ .file = *file, .key = key };
	dso->file.path = memcpy(text, file->path, path_bytes);
	dso->file.build_id = memcpy(text + path_bytes, file->build_id, id_bytes);
	return dso;
}

struct function *atlas_function(struct atlas *atlas, const struct dso *dso, const char *name)
{
	if (!dso)
		return NULL;

	size_t length = strnlen(name, PROFILE_MAX_STRING_BYTES);
	uint64_t key = XXH3_64bits_withSeed(name, length, dso->key);
	struct function *function = registry_get(&atlas->functions, key);
	if (function)
		return function;

	function = add_object(atlas, &atlas->functions, key, sizeof(*function) + length + 1);
	if (function) {
		function->dso = dso;
		function->key = key;
		memcpy(function->name, name, length);
	}
	return function;
}

int atlas_rule(struct atlas *atlas, const struct rule *rule, struct span *span)
{
	span->rule_id = interner_add(&atlas->rules, rule, rule_size(rule));
	span->rule = interner_get(&atlas->rules, span->rule_id).bytes;
	return span->rule_id ? 0 : -ENOMEM;
}

/* Returns the id that the span's offsets get. */
static uint32_t store_span(struct atlas *atlas, const struct span *span)
{
	uint32_t index = atlas->n_spans;

	if ((index + 1) >> ATLAS_SPAN_BITS)
		return 0;
	if (index / ATLAS_CHUNK_SPANS == atlas->chunks.n) {
		struct span *chunk = malloc(ATLAS_CHUNK_SPANS * sizeof(*chunk));

		if (!chunk || array_push(&atlas->chunks, chunk) < 0) {
			free(chunk);
			return 0;
		}
	}
	atlas->chunks.items[index / ATLAS_CHUNK_SPANS][index % ATLAS_CHUNK_SPANS] = *span;
	return ++atlas->n_spans |
	       (span->rule_id >> (32 - ATLAS_SPAN_BITS) ? 0 : span->rule_id << ATLAS_SPAN_BITS);
}

int atlas_add_span(struct atlas *atlas, uint64_t offset, const struct span *span)
{
	uint64_t bucket = offset / BUCKET_BYTES;
	uint64_t first = MAX(span->start / BUCKET_BYTES, bucket - MIN(bucket, BUCKETS_AROUND));
	uint64_t last = MIN((span->end - 1) / BUCKET_BYTES, bucket + BUCKETS_AROUND);
	uint32_t id = store_span(atlas, span);

	for (bucket = first; id != 0 && bucket <= last; bucket++) {
		uint64_t base = bucket * BUCKET_BYTES;
		const struct span_link link = {
			.first = (uint16_t)(MAX(span->start, base) - base),
			.last = (uint16_t)MIN(span->end - 1 - base, BUCKET_BYTES - 1),
			.id = id,
			.next = idmap_get(&atlas->link_ids, bucket),
		};

		if (array_push(&atlas->links, link) < 0 ||
		    idmap_put(&atlas->link_ids, bucket, (uint32_t)atlas->links.n) < 0)
			return -ENOMEM;
	}
	return id ? 0 : -ENOMEM;
}

uint32_t atlas_learn_offset(struct atlas *atlas, uint64_t offset)
{
	uint64_t within = offset % BUCKET_BYTES;

	for (uint32_t next = idmap_get(&atlas->link_ids, offset / BUCKET_BYTES); next != 0;) {
		const struct span_link *link = &atlas->links.items[next - 1];

		if (link->first <= within && within <= link->last)
			return idmap_keep(&atlas->offset_ids, offset, link->id);
		next = link->next;
	}
	return 0;
}

size_t atlas_size_bytes(const struct atlas *atlas)
{
	return sizeof(*atlas) + idmap_size_bytes(&atlas->offset_ids) +
	       idmap_size_bytes(&atlas->link_ids) + idmap_size_bytes(&atlas->functions.positions) +
	       atlas->chunks.n * ATLAS_CHUNK_SPANS * sizeof(struct span) +
	       atlas->links.n * sizeof(struct span_link) +
	       atlas->functions.n * sizeof(struct registry_entry) + atlas->name_bytes +
	       atlas->rules.size_bytes;
}
