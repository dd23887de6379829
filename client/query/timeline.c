/* SPDX-License-Identifier: Apache-2.0 */
#include "client/query/timeline.h"

struct loader {
	struct timeline *timeline;
	struct labeller labeller;
	struct ids
		latest; /* by group: the cell of its last sample, which is usually the next one's */
};

static void loader_deinit(struct loader *loader)
{
	labeller_deinit(&loader->labeller);
	array_deinit(&loader->latest);
}
DEFINE_DEINIT(struct loader, loader_deinit);

void timeline_deinit(struct timeline *timeline)
{
	interner_deinit(&timeline->cells);
	counts_deinit(&timeline->counts);
}

static uint64_t count_steps(struct profile_range extent, uint64_t step_ns)
{
	if (profile_range_is_empty(extent))
		return 0;
	return (extent.until_ns - 1) / step_ns - extent.since_ns / step_ns + 1;
}

uint64_t timeline_n_steps(const struct timeline *timeline)
{
	return count_steps(timeline->extent, timeline->step_ns);
}

/* Always a multiple, so that what has been counted can be moved over exactly. */
static uint64_t longer_step(uint64_t step_ns)
{
	static const uint64_t round_sec[] = { 1,    5,    10,    30,    60,    300,  600,
		                              1800, 3600, 10800, 21600, 43200, 86400 };

	for (size_t i = 0; i < ARRAY_SIZE(round_sec); i++)
		if (round_sec[i] * NS_PER_SEC > step_ns && round_sec[i] * NS_PER_SEC % step_ns == 0)
			return round_sec[i] * NS_PER_SEC;
	return 2 * step_ns;
}

static uint32_t add_cell(struct timeline *timeline, struct timeline_cell cell)
{
	uint32_t id = interner_add(&timeline->cells, &cell, sizeof(cell));

	timeline->counts.is_out_of_memory |= id == 0;
	return id;
}

static void coarsen(struct timeline *timeline, uint64_t step_ns)
{
	CLEANUP(timeline_deinit) struct timeline old = *timeline;

	*timeline = (struct timeline){ .step_ns = step_ns, .extent = old.extent };
	for (uint32_t id = 1; id <= interner_count(&old.cells); id++) {
		struct timeline_cell cell = *timeline_cell(&old, id);

		cell.step /= step_ns / old.step_ns;
		counts_add_row(&timeline->counts, add_cell(timeline, cell), &old.counts, id);
	}
}

static void make_room(struct loader *loader, const struct profile_batch *batch, uint64_t max_steps)
{
	struct timeline *timeline = loader->timeline;
	uint64_t step_ns = timeline->step_ns, span_ns = 0;

	profile_range_include(&timeline->extent, batch->extent);
	for (size_t i = 0; i < batch->n_samples; i++) {
		span_ns = MAX(span_ns, batch->samples[i].span_ns);
		profile_range_include(&timeline->extent, profile_sample_range(&batch->samples[i]));
	}

	while (step_ns <= UINT64_MAX / 2 &&
	       (step_ns < span_ns || count_steps(timeline->extent, step_ns) > max_steps))
		step_ns = longer_step(step_ns);
	if (step_ns != timeline->step_ns) {
		coarsen(timeline, step_ns);
		loader->latest.n = 0;
	}
}

static void add_count(struct loader *loader, struct timeline_cell cell, size_t event,
                      struct count count)
{
	struct timeline *timeline = loader->timeline;

	if (array_extend(&loader->latest, cell.group + 1) < 0) {
		timeline->counts.is_out_of_memory = true;
		return;
	}

	uint32_t *id = &loader->latest.items[cell.group];
	if (*id == 0 || timeline_cell(timeline, *id)->step != cell.step)
		*id = add_cell(timeline, cell);
	counts_add(&timeline->counts, *id, event, count);
}

/* A wait is spread over the steps for which it lasted. */
static void add_sample(struct loader *loader, const struct query *query,
                       const struct profile_sample *sample)
{
	uint64_t step_ns = loader->timeline->step_ns;
	struct profile_range range = profile_sample_range(sample);
	struct count count = query_count(query, sample);
	struct timeline_cell cell = {
		.step = sample->time_ns / step_ns,
		.group = labeller_group(&loader->labeller, sample->thread, sample->cpu),
	};

	for (; sample->is_wait && cell.step < (range.until_ns - 1) / step_ns; cell.step++) {
		uint64_t part_ns =
			(cell.step + 1) * step_ns - MAX(range.since_ns, cell.step * step_ns);
		struct count rest = { .value = count.value - part_ns };

		count.value = part_ns;
		add_count(loader, cell, query_event(query, sample), count);
		count = rest;
	}
	add_count(loader, cell, query_event(query, sample), count);
}

int timeline_load(struct timeline *timeline, struct query *query,
                  const struct timeline_settings *settings, struct error *err)
{
	CLEANUP(loader_deinit)
	struct loader loader = {
		.timeline = timeline,
		.labeller = { .dictionary = &query->dictionary, .keys = settings->keys },
	};
	struct profile_batch batch;
	int r;

	timeline->step_ns = settings->min_step_ns;
	timeline->extent = PROFILE_NO_TIME;
	while ((r = query_next(query, &batch, err)) > 0) {
		if (labeller_begin(&loader.labeller, &batch) < 0)
			return error_no_memory(err);
		make_room(&loader, &batch, settings->max_steps);
		for (size_t i = 0; i < batch.n_samples; i++)
			add_sample(&loader, query, &batch.samples[i]);
		if (timeline->counts.is_out_of_memory)
			return error_no_memory(err);
	}
	return r;
}
