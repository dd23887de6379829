/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Decodes a chunk's rows, and keeps those that belong to a range of time, for the reader. */

#include "common/profile/dictionaries.h"

/* Set `range`, and zero the rest. */
struct excerpt {
	struct profile_range range;
	struct profile_range extent;
	ARRAY(struct profile_sample) samples;
	ARRAY(struct profile_call) calls;
	ARRAY(struct profile_branch) branches;
	ARRAY(struct profile_interval) intervals;
	ARRAY(struct profile_tally) tallies;
};

void excerpt_deinit(struct excerpt *excerpt);
void excerpt_clear(struct excerpt *excerpt);

/* Fills a cleared excerpt. Fails with -EBADMSG or -ENOMEM, and leaves it clear. */
int excerpt_fill(struct excerpt *excerpt, const struct dictionaries *dictionaries,
                 const Profd__PackedRows *rows);
