/* SPDX-License-Identifier: Apache-2.0 */
#include "common/profile/excerpt.h"

#include "common/cpuset.h"
#include "common/profile/chunk.h"
#include "common/profile/columns.h"

#define RESERVE_ROWS(array, table) \
	((table)->n_rows > CHUNK_MAX_ROWS ? -EBADMSG : array_reserve(array, (table)->n_rows))

void excerpt_deinit(struct excerpt *excerpt)
{
	array_deinit(&excerpt->samples);
	array_deinit(&excerpt->calls);
	array_deinit(&excerpt->branches);
	array_deinit(&excerpt->intervals);
	array_deinit(&excerpt->tallies);
}

void excerpt_clear(struct excerpt *excerpt)
{
	excerpt->extent = PROFILE_NO_TIME;
	excerpt->samples.n = 0;
	excerpt->calls.n = 0;
	excerpt->branches.n = 0;
	excerpt->intervals.n = 0;
}

/* Whether a row that cannot be cut is wanted. */
static bool take_whole(struct excerpt *excerpt, struct profile_range row)
{
	if (!profile_range_overlaps(row, excerpt->range))
		return false;
	profile_range_include(&excerpt->extent, row);
	return true;
}

static uint32_t cpu_of(uint64_t cpu_plus_one)
{
	return cpu_plus_one <= CPUSET_MAX_CPUS ? (uint32_t)cpu_plus_one - 1 : PROFILE_NO_CPU;
}

static enum stack_state state_of(const struct dictionaries *dictionaries, uint64_t path,
                                 uint64_t state)
{
	const struct profile_segment *segment = &dictionaries->segment;

	/* Looking at the path misses the cache, which would double the time that a row takes. */
	if (state >= STACK_N_STATES || path >= segment->paths.n ||
	    (dictionaries->has_damaged_paths && segment->paths.items[path].is_damaged))
		return STACK_UNKNOWN;
	return (enum stack_state)state;
}

enum sample_column {
	TIME,
	SPAN,
	COUNT,
	VALUE,
	THREAD,
	CPU,
	EVENT,
	PATH,
	STATE,
	IS_WAIT,
	SORTED_PATH,
	PERIOD,
	N_COLUMNS,
};

struct sample_columns {
	struct packed_column of[N_COLUMNS];
	uint64_t time_ns; /* these two are sums of differences */
	uint64_t sorted_path;
};

/* Takes `n_rows` from the columns' present blocks. */
static int fill_block(struct excerpt *excerpt, const struct dictionaries *dictionaries,
                      struct sample_columns *columns, size_t n_rows)
{
	const struct profile_segment *segment = &dictionaries->segment;
	struct profile_sample *sample = &excerpt->samples.items[excerpt->samples.n];
	const struct packed_column *of = columns->of;

	for (size_t i = 0; i < n_rows; i++) {
		if (of[EVENT].block[i] >= segment->header.n_events)
			return -EBADMSG;
		columns->time_ns += packed_column_difference(of[TIME].block[i]);
		columns->sorted_path += packed_column_difference(of[SORTED_PATH].block[i]);

		uint64_t path = columns->sorted_path + of[PATH].block[i];
		sample->time_ns = columns->time_ns;
		sample->span_ns = of[SPAN].block[i];
		sample->count = of[COUNT].block[i];
		sample->value = of[VALUE].block[i] + sample->count * of[PERIOD].block[i];
		sample->thread = DICTIONARY_ID(segment->threads, of[THREAD].block[i]);
		sample->cpu = cpu_of(of[CPU].block[i]);
		sample->event = (uint32_t)of[EVENT].block[i];
		sample->path = DICTIONARY_ID(segment->paths, path);
		sample->state = state_of(dictionaries, path, of[STATE].block[i]);
		sample->is_wait = of[IS_WAIT].block[i] != 0 && sample->span_ns == 0;

		if (sample->is_wait && !profile_wait_cut(sample, excerpt->range))
			continue;
		if (take_whole(excerpt, profile_sample_range(sample)))
			sample++;
	}
	excerpt->samples.n = (size_t)(sample - excerpt->samples.items);
	return 0;
}

static int fill_samples(struct excerpt *excerpt, const struct dictionaries *dictionaries,
                        const Profd__PackedSamples *table)
{
	const ProtobufCBinaryData bytes[N_COLUMNS] = {
		table->time_ns, table->span_ns,      table->count,       table->value,
		table->thread,  table->cpu_plus_one, table->event,       table->path,
		table->state,   table->is_wait,      table->sorted_path, table->period
	};
	struct sample_columns columns = { .time_ns =
		                                  (uint64_t)dictionaries->header->wall_offset_ns };
	int r = RESERVE_ROWS(&excerpt->samples, table);

	for (size_t i = 0; i < N_COLUMNS; i++)
		columns.of[i].cursor = cursor_make(bytes[i].data, bytes[i].len);
	for (size_t row = 0; r == 0 && row < table->n_rows; row += PACKED_COLUMN_BLOCK) {
		for (size_t i = 0; i < N_COLUMNS; i++)
			packed_column_next_block(&columns.of[i]);
		r = fill_block(excerpt, dictionaries, &columns,
		               MIN(table->n_rows - row, PACKED_COLUMN_BLOCK));
	}
	return r;
}

static int fill_calls(struct excerpt *excerpt, const struct dictionaries *dictionaries,
                      const Profd__Calls *table)
{
	const struct profile_segment *segment = &dictionaries->segment;
	uint64_t time_ns = (uint64_t)dictionaries->header->wall_offset_ns;
	int r = RESERVE_ROWS(&excerpt->calls, table);

	for (size_t i = 0; r == 0 && i < table->n_rows; i++) {
		if (COLUMNS_CELL(table, event, i) >= segment->header.n_events)
			return -EBADMSG;
		time_ns += COLUMNS_CELL(table, time_ns, i);
		if (!take_whole(excerpt, profile_range_of(time_ns, 0)))
			continue;
		excerpt->calls.items[excerpt->calls.n++] = (struct profile_call){
			.time_ns = time_ns,
			.duration_ns = COLUMNS_CELL(table, duration_ns, i),
			.thread = DICTIONARY_ID(segment->threads, COLUMNS_CELL(table, thread, i)),
			.event = (uint32_t)COLUMNS_CELL(table, event, i),
			.path = DICTIONARY_ID(segment->paths, COLUMNS_CELL(table, path, i)),
			.flags = (uint32_t)COLUMNS_CELL(table, flags, i),
			.depth = (uint32_t)COLUMNS_CELL(table, depth, i),
		};
	}
	return r;
}

static int fill_branches(struct excerpt *excerpt, const struct dictionaries *dictionaries,
                         const Profd__Branches *table)
{
	const struct profile_segment *segment = &dictionaries->segment;
	uint64_t time_ns = (uint64_t)dictionaries->header->wall_offset_ns;
	int r = RESERVE_ROWS(&excerpt->branches, table);

	for (size_t i = 0; r == 0 && i < table->n_rows; i++) {
		if (COLUMNS_CELL(table, event, i) >= segment->header.n_events)
			return -EBADMSG;
		time_ns += COLUMNS_CELL(table, time_ns, i);
		if (!take_whole(excerpt, profile_range_of(time_ns, 0)))
			continue;
		excerpt->branches.items[excerpt->branches.n++] = (struct profile_branch){
			.time_ns = time_ns,
			.thread = DICTIONARY_ID(segment->threads, COLUMNS_CELL(table, thread, i)),
			.cpu = cpu_of(COLUMNS_CELL(table, cpu_plus_one, i)),
			.event = (uint32_t)COLUMNS_CELL(table, event, i),
			.from_frame =
				DICTIONARY_ID(segment->frames, COLUMNS_CELL(table, from_frame, i)),
			.to_frame =
				DICTIONARY_ID(segment->frames, COLUMNS_CELL(table, to_frame, i)),
			.type = (uint32_t)COLUMNS_CELL(table, type, i),
			.flags = (uint32_t)COLUMNS_CELL(table, flags, i),
		};
	}
	return r;
}

/* Leaves a tally for each interval and event. */
static int fill_tallies(struct excerpt *excerpt, size_t n_intervals, size_t n_events,
                        const Profd__Tallies *table)
{
	uint64_t interval = 0;

	if (array_reserve(&excerpt->tallies, n_intervals * n_events + 1) < 0)
		return -ENOMEM;
	memset(excerpt->tallies.items, 0, n_intervals * n_events * sizeof(struct profile_tally));

	for (size_t i = 0; table && i < table->n_rows; i++) {
		uint64_t event = COLUMNS_CELL(table, event, i);

		interval += COLUMNS_CELL(table, interval, i);
		if (i >= CHUNK_MAX_ROWS || interval >= n_intervals || event >= n_events)
			return -EBADMSG;
		excerpt->tallies.items[interval * n_events + event] = (struct profile_tally){
			.n_idle = COLUMNS_CELL(table, idle, i),
			.n_lost = COLUMNS_CELL(table, lost, i),
			.n_throttled = COLUMNS_CELL(table, throttled, i),
			.enabled_ns = COLUMNS_CELL(table, enabled_ns, i),
			.running_ns = COLUMNS_CELL(table, running_ns, i),
		};
	}
	return 0;
}

static bool take_interval(struct excerpt *excerpt, struct profile_interval *interval,
                          struct profile_tally *tallies, size_t n_events)
{
	if (interval->merged_span_ns > 0)
		return take_whole(excerpt, profile_range_of(interval->merged_time_ns,
		                                            interval->merged_span_ns));

	interval->merged_time_ns = 0;
	return profile_interval_cut(interval, n_events, excerpt->range, tallies) &&
	       take_whole(excerpt, profile_interval_range(interval));
}

static int fill_intervals(struct excerpt *excerpt, const struct dictionaries *dictionaries,
                          const Profd__Intervals *table, const Profd__Tallies *tally_table)
{
	size_t n_events = dictionaries->segment.header.n_events;
	uint64_t start_ns = (uint64_t)dictionaries->header->wall_offset_ns, merged_ns = start_ns;

	int r = RESERVE_ROWS(&excerpt->intervals, table);
	if (r == 0)
		r = fill_tallies(excerpt, table->n_rows, n_events, tally_table);

	for (size_t i = 0; r == 0 && i < table->n_rows; i++) {
		struct profile_tally *tallies = &excerpt->tallies.items[i * n_events];

		start_ns += COLUMNS_CELL(table, start_ns, i);
		merged_ns += COLUMNS_CELL(table, merged_time_ns, i);

		struct profile_interval interval = {
			.start_ns = start_ns,
			.end_ns = start_ns + COLUMNS_CELL(table, duration_ns, i),
			.tallies = tallies,
			.merged_time_ns = merged_ns,
			.merged_span_ns = COLUMNS_CELL(table, merged_span_ns, i),
		};
		if (interval.end_ns < interval.start_ns)
			return -EBADMSG;
		if (take_interval(excerpt, &interval, tallies, n_events))
			excerpt->intervals.items[excerpt->intervals.n++] = interval;
	}
	return r;
}

int excerpt_fill(struct excerpt *excerpt, const struct dictionaries *dictionaries,
                 const Profd__PackedRows *rows)
{
	int r = 0;

	if (rows->samples)
		r = fill_samples(excerpt, dictionaries, rows->samples);
	if (r == 0 && rows->calls)
		r = fill_calls(excerpt, dictionaries, rows->calls);
	if (r == 0 && rows->branches)
		r = fill_branches(excerpt, dictionaries, rows->branches);
	if (r == 0 && rows->intervals)
		r = fill_intervals(excerpt, dictionaries, rows->intervals, rows->tallies);
	if (r < 0)
		excerpt_clear(excerpt);
	return r;
}
