/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Samples by group and by step of time. Steps are round, and begin at their multiples in UTC. */

#include "client/query/keys.h"
#include "client/query/query.h"

struct timeline_cell {
	uint64_t step; /* times step_ns is its start */
	uint64_t group;
};

/* A zeroed one is empty. */
struct timeline {
	uint64_t step_ns;
	struct profile_range extent; /* of the data, or PROFILE_NO_TIME */
	struct interner cells;
	struct counts counts; /* by the cell's id, from 1 */
};

void timeline_deinit(struct timeline *timeline);
DEFINE_DEINIT(struct timeline, timeline_deinit);

struct timeline_settings {
	struct keys keys;
	uint64_t min_step_ns; /* it grows until the data fits, and no merged row is cut */
	uint64_t max_steps;
};

/* Runs the query to its end. */
int timeline_load(struct timeline *timeline, struct query *query,
                  const struct timeline_settings *settings, struct error *err);

static inline const struct timeline_cell *timeline_cell(const struct timeline *timeline,
                                                        uint32_t id)
{
	return interner_get(&timeline->cells, id).bytes;
}

static inline uint64_t timeline_first_step(const struct timeline *timeline)
{
	return timeline->extent.since_ns / timeline->step_ns;
}

uint64_t timeline_n_steps(const struct timeline *timeline);
