/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The input is a part with the start of a perf.data file, and then records for this file to
 * compress and append. It is imported, and the profile must have every sample that the replay
 * gives.
 */

#include <sys/mman.h>

#include "common/profile/reader.h"
#include "daemon/sampler/replay/replay.h"
#include "daemon/sampler/replay/stream.h"
#include "daemon/session/import.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/records.h"
#include "tests/fuzz/stand_ins.h"

#define PACKED_RECORD_BYTES 200
#define MAX_STEPS 100000

static int make_recording(struct cursor input)
{
	CLEANUP_ARRAY struct buffer file = { 0 };
	CLEANUP_ARRAY struct buffer packed = { 0 };
	struct cursor plain = fuzz_take_part(&input);

	fuzz_put(&file, plain.at, plain.left);
	assert_int_equal(array_reserve(&packed, ZSTD_compressBound(input.left)), 0);
	if (input.left > 0)
		packed.n = ZSTD_compress(packed.items, packed.capacity, input.at, input.left, 1);
	for (size_t at = 0; at < packed.n; at += PACKED_RECORD_BYTES)
		records_put(&file, REPLAY_COMPRESSED, 0, packed.items + at,
		            MIN(packed.n - at, PACKED_RECORD_BYTES));
	return fuzz_file(cursor_make(file.items, file.n));
}

/* Negative if the recording is refused. */
static int64_t count_replayed(struct cursor input)
{
	CLEANUP(replay_free) struct replay *replay = NULL;
	struct error err = { "" };
	struct record record;
	int64_t n = 0;

	int r = replay_open(make_recording(input), &replay, &err);
	while (r >= 0 && (r = replay_next(replay, &record, &err)) > 0)
		n += record.type == RECORD_SAMPLE;
	return fuzz_succeeded(r, &err) ? n : -1;
}

static void on_done(void *context, int code, const struct error *err)
{
	if (code < 0)
		fail_msg("%s", err->message);
	*(bool *)context = true;
}

static void run_import(int input_fd, int output_fd)
{
	CLEANUP_JSON json_object *reply = json_object_new_object();
	struct cursor honest = cursor_make("", 0);
	struct import *import = NULL;
	bool is_done = false;
	const struct import_options options = { input_fd, output_fd, on_done, &is_done };
	sd_event *loop = NULL;

	assert_true(sd_event_new(&loop) >= 0);
	assert_int_equal(import_new(loop, &options, &import, NULL), 0);
	for (int i = 0; i < MAX_STEPS && !is_done; i++) {
		if (!stand_ins_answer(&honest))
			assert_true(sd_event_run(loop, 0) >= 0);
	}
	assert_true(is_done);
	import_describe(import, reply);
	assert_non_null(json_serialize(reply, JSON_COMPACT));
	import_free(import);
	sd_event_unref(loop);
}

static int64_t count_stored(int fd)
{
	CLEANUP(profile_reader_free) struct profile_reader *reader = NULL;
	CLEANUP(warnings_deinit) struct warnings warnings = { 0 };
	const struct profile_source source = { .fd = fd, .name = "output" };
	struct profile_batch batch;
	int64_t n = 0;
	int r;

	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_int_equal(profile_reader_new(&source, PROFILE_ALL_TIME, &warnings, &reader, NULL),
	                 0);
	while ((r = profile_reader_next(reader, &batch, NULL)) > 0)
		for (size_t i = 0; i < batch.n_samples; i++)
			n += batch.samples[i].count;
	assert_int_equal(r, 0);
	ARRAY_FOREACH(warning, &warnings)
		fail_msg("%s", *warning);
	return n;
}

void target_run(struct cursor input)
{
	int64_t n_samples = count_replayed(input);
	if (n_samples < 0)
		return;

	CLEANUP_FD int output_fd = memfd_create("output", MFD_CLOEXEC);
	run_import(make_recording(input), output_fd);
	assert_int_equal(count_stored(output_fd), n_samples);
}

/* What a recording says about itself, by the number of each feature. */
static const struct {
	uint64_t number;
	uint32_t size;
	uint32_t words[13];
} features[] = {
	{ 2,
	  52,
	  { 0, 52 << 16 | PERF_RECORD_MISC_USER, 0, 0x04030201, [9] = 0x6e69622f, 0x6f68732f,
	    'p' } }, /* /bin/shop */
	{ 4, 8, { 4, 0x312e36 } },
	{ 6, 12, { 8, 0x5f363878, 0x3436 } }, /* x86_64 */
	{ 7, 8, { 4, 4 } },
	{ 12, 28, { 1, 0, 1, 4, 0x7363, RECORDS_ID, 0 } },
	{ 21, 16, { 1, 0, 20000000, 0 } },
	{ 29, 24, { 1, 1, 0, 0x18000000, 5, 0 } },
};

static void put_pipe(struct buffer *file, const struct perf_event_attr *attr)
{
	CLEANUP_ARRAY struct buffer body = { 0 };

	fuzz_put(file, "PERFILE2\x10\0\0\0\0\0\0", 16);
	for (uint64_t id = RECORDS_ID; id <= RECORDS_ID + 1; id++, body.n = 0) {
		fuzz_put(&body, attr, sizeof(*attr));
		FUZZ_PUT(&body, uint64_t, id);
		records_put(file, REPLAY_ATTR, 0, body.items, body.n);
	}
	for (size_t i = 0; i < ARRAY_SIZE(features); i++, body.n = 0) {
		FUZZ_PUT(&body, uint64_t, features[i].number);
		fuzz_put(&body, features[i].words, features[i].size);
		records_put(file, REPLAY_FEATURE, 0, body.items, body.n);
	}
	records_put(file, REPLAY_EVENT_UPDATE, 0, (uint64_t[]){ 2, RECORDS_ID + 1, 'e' }, 24);
	records_put(file, REPLAY_FINISHED_ROUND, 0, "", 0);
}

static void put_file(struct buffer *file, const struct perf_event_attr *attr,
                     const struct buffer *data)
{
	const uint64_t header_bytes = 104, attr_bytes = sizeof(*attr) + 16;
	uint64_t at = header_bytes + 8 + attr_bytes, present = 0;

	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		present |= UINT64_C(1) << features[i].number;
	fuzz_put(file, "PERFILE2", 8);
	FUZZ_PUT(file, uint64_t, header_bytes, attr_bytes, header_bytes + 8, attr_bytes, at,
	         data->n, 0, 0, present, 0, 0, 0);
	FUZZ_PUT(file, uint64_t, RECORDS_ID);
	fuzz_put(file, attr, sizeof(*attr));
	FUZZ_PUT(file, uint64_t, header_bytes, 8);
	fuzz_put(file, data->items, data->n);

	at += data->n + 16 * ARRAY_SIZE(features);
	for (size_t i = 0; i < ARRAY_SIZE(features); at += features[i++].size)
		FUZZ_PUT(file, uint64_t, at, features[i].size);
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		fuzz_put(file, features[i].words, features[i].size);
}

void target_seed(void)
{
	for (unsigned style = 0; style < RECORDS_N_STYLES; style++) {
		const struct perf_event_attr attr = records_attr(style);
		CLEANUP_ARRAY struct buffer input = { 0 };
		CLEANUP_ARRAY struct buffer file = { 0 };
		CLEANUP_ARRAY struct buffer data = { 0 };

		records_put_life(&data, &attr);
		if (style == 0)
			put_file(&file, &attr, &data);
		else
			put_pipe(&file, &attr);
		if (style == 1)
			fuzz_put(&file, data.items, data.n);
		fuzz_put_part(&input, file.items, file.n);
		if (style == 2)
			fuzz_put(&input, data.items, data.n);
		assert_int_equal(count_replayed(cursor_make(input.items, input.n)), 2);
		fuzz_seed(&input);
	}
}
