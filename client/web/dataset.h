/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * The page's data, as JSON that may stand inside a script element. profile.js describes it. It is
 * private to the page of the same version.
 */

#include "client/query/comparison.h"
#include "client/web/stacks.h"

struct dataset {
	const struct stacks *sides;          /* one, or N_SIDES with a comparison */
	const struct comparison *comparison; /* by function, or NULL */
	bool is_served;                      /* the page may ask its server for more */
};

/* Returns 0 or -ENOMEM. Errors of the file are left for its owner to find. */
int dataset_write(const struct dataset *dataset, FILE *file);

/* A side with no more than `about` and `load`. The timeline's groups are the dictionary's. */
int dataset_write_load(const struct query *query, const struct timeline *timeline, FILE *file);
