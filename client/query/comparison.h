/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Two selections side by side, for one event, as rates. Code is matched by its name and the base
 * name of its file, so that two builds compare wherever they lie.
 */

#include "client/query/ranking.h"

enum side {
	SIDE_BEFORE,
	SIDE_AFTER,
	N_SIDES
};

struct change {
	const struct group *group; /* these belong to the dictionary of one of the queries */
	const struct place *place;
	struct count self[N_SIDES];
	uint64_t total[N_SIDES];
	double self_rate[N_SIDES]; /* as overview_rate() gives them */
	double total_rate[N_SIDES];
	double p_value;
	bool is_significant; /* about the self rate, allowing for the number of rows */
};

/* A zeroed one is empty. */
struct comparison {
	const struct overview_event *events[N_SIDES];
	struct change whole;          /* of all rows together; it has no group or place */
	ARRAY(struct change) changes; /* the largest first */
};

void comparison_deinit(struct comparison *comparison);
DEFINE_DEINIT(struct comparison, comparison_deinit);

/* Runs both queries to their ends. Fails if a side has no data, or they share no event. */
int comparison_load(struct comparison *comparison, struct query *const queries[N_SIDES],
                    const struct keys *keys, struct error *err);

/* The same by function, for queries that have already filled these trees. */
int comparison_of_trees(struct comparison *comparison, struct query *const queries[N_SIDES],
                        const struct calltree *const trees[N_SIDES], struct error *err);
