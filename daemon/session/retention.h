/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The store's policy: how large a segment grows, and when it is merged or deleted. No I/O. */

#include "common/profile/layout.h"
#include "daemon/session/store.h"

#define RETENTION_MAX_MERGED 256 /* segments in one merge */

/* Set the first two members, and zero the rest. */
struct retention {
	struct store_limits limits;
	struct store_time time;

	/* Setting the clock forward makes nothing older. */
	int64_t stepped_ns;
	uint64_t stepped_to_wall_ns;

	/* Until then, this much of each age may be the clock's mistake. */
	uint64_t doubted_until_ns;
	uint64_t doubted_ns;
};

/*
 * Only the clock says how long profd was down, and at a boot it may not have been set yet. So for
 * a while the time since `stored_wall_ns`, the end of the history that was found, expires nothing.
 */
void retention_doubt_downtime(struct retention *retention, uint64_t stored_wall_ns);

void retention_set_time(struct retention *retention, struct store_time time);

/*
 * A clock that is wrong when profd starts shows only as a leap between the dates of two segments,
 * or from the last to now. That counts as no time. Call this before asking what is expired or due.
 */
void retention_find_leaps(const struct retention *retention, struct layout_segments *segments);

/* Both are a small part of the limits, since a segment is deleted as a whole. */
uint64_t retention_segment_ns(const struct retention *retention);
uint64_t retention_segment_bytes(const struct retention *retention);

bool retention_is_expired(const struct retention *retention, const struct layout_segment *segment);

/* What the named sessions may use together. */
uint64_t retention_named_bytes(const struct retention *retention);

/* What the default session may use beside named sessions of this size. */
uint64_t retention_default_bytes(const struct retention *retention, uint64_t named_bytes);

struct retention_merge {
	size_t index; /* of the first input; the others follow it */
	size_t n_inputs;
	struct layout_segment output; /* its size is that of the inputs */
};

/* Finds the oldest merge that is due among the segments numbered `first` or above. */
bool retention_plan_merge(const struct retention *retention, const struct layout_segments *segments,
                          uint64_t first, struct retention_merge *ret);
