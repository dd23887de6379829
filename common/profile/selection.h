/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Decodes a chunk's rows, and keeps those that belong to a range of time, for the reader. */

#include "common/profile/dictionaries.h"

/* Set `range`, and zero the rest. */
struct selection {
	struct profile_range range;
	struct profile_range extent;
	ARRAY(struct profile_sample) samples;
	ARRAY(struct profile_call) calls;
	ARRAY(struct profile_branch) branches;
	ARRAY(struct profile_interval) intervals;
	ARRAY(struct profile_tally) tallies;
};

void selection_deinit(struct selection *selection);
void selection_clear(struct selection *selection);

/* Fills a cleared selection. Fails with -EBADMSG or -ENOMEM, and leaves it clear. */
int selection_fill(struct selection *selection, const struct dictionaries *dictionaries,
                   const Profd__PackedRows *rows);
