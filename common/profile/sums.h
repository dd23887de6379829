/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Sums the samples of one segment that a reader's user does not tell apart. A busy host has twenty
 * rows for each distinct stack of a segment, and all that follows then works on one.
 */

#include "common/interner.h"
#include "common/profile/reader.h"

/* It fits one word, so that comparing two is one instruction. */
union sum_key {
	struct {
		uint64_t path : 22, thread : 22, event : 5, state : 5, is_merged : 1, unused : 9;
	};
	uint64_t word;
};

struct sum {
	union sum_key key;
	uint64_t count;
	uint64_t value;
	double squares;
};

/* Set `grain`, and zero the rest. */
struct sums {
	enum profile_grain grain;
	ARRAY(struct sum) rows;    /* as they were first seen, which keeps the busiest together */
	ARRAY(uint32_t) by_path;   /* the first row of each path, plus one */
	struct idmap more_rows;    /* the others, by their keys */
	ARRAY(uint32_t) stand_ins; /* by thread: the first that is like it */
	struct interner likenesses;
	ARRAY(uint32_t) firsts; /* threads, by the id of their likeness less one */
};

/* Also for when a segment begins. The grain stays. */
void sums_deinit(struct sums *sums);

/* Must follow each growth of the dictionaries. These return 0 or -ENOMEM. */
int sums_follow(struct sums *sums, const struct profile_segment *segment);

/* The keys' threads are stand-ins. */
int sums_add(struct sums *sums, const struct sum *rows, size_t n_rows);

/* Moves the rows to `ret`, which has room for them. `extent` is that of their samples. */
void sums_take(struct sums *sums, struct profile_range extent, struct profile_sample *ret);
