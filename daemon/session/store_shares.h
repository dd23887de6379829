/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * How the sessions share the size limit. Those that a user started keep all that they stored, and
 * may fill half of it. The configured ones divide what those leave of that half, and `default` has
 * the rest; these two kinds lose their oldest samples instead of stopping.
 */

#include "daemon/session/store_merge.h"

/* The size of the sessions that keep all that they stored. */
uint64_t store_shares_kept_bytes(struct store_folder *const *folders, size_t n_folders);

/*
 * Deletes what has expired, and then the oldest until `extra_bytes` more of `growing`, which may be
 * NULL, would fit. It calls the merge off if that is in the way.
 */
void store_shares_trim(struct store_folder *const *folders, size_t n_folders,
                       const struct retention *retention, struct store_merge *merge,
                       const struct store_folder *growing, uint64_t extra_bytes);
