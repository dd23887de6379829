/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/session/store_shares.h"

static bool is_default(const struct store_folder *folder)
{
	return strcmp(folder->name, STORE_DEFAULT_SESSION) == 0;
}

static bool is_configured(const struct store_folder *folder)
{
	return folder->is_configured && !is_default(folder);
}

uint64_t store_shares_kept_bytes(struct store_folder *const *folders, size_t n_folders)
{
	uint64_t size_bytes = 0;

	for (size_t i = 0; i < n_folders; i++)
		if (!is_default(folders[i]) && !is_configured(folders[i]))
			size_bytes += folders[i]->size_bytes;
	return size_bytes;
}

static void trim_folder(struct store_folder *folder, const struct retention *retention,
                        struct store_merge *merge, uint64_t extra_bytes, uint64_t max_bytes)
{
	retention_find_leaps(retention, &folder->segments);
	for (size_t i = 0; i < folder->segments.n;) {
		const struct layout_segment *segment = &folder->segments.items[i];
		bool pays_merge = merge->folder == folder || (merge->folder && is_default(folder));
		uint64_t merging_bytes = pays_merge ? merge->output.size_bytes : 0;
		bool must_go = folder->size_bytes + merging_bytes + extra_bytes > max_bytes ||
		               retention_is_expired(retention, segment);

		if (must_go && merge->folder == folder && segment->last >= merge->output.first &&
		    segment->first <= merge->output.last) {
			store_merge_cancel(merge);
			retention_find_leaps(retention, &folder->segments);
			i = 0;
		} else if (!must_go || store_folder_delete_segment(folder, i) < 0) {
			i++; /* one that cannot be deleted must not keep all that follow it */
		}
	}
}

void store_shares_trim(struct store_folder *const *folders, size_t n_folders,
                       const struct retention *retention, struct store_merge *merge,
                       const struct store_folder *growing, uint64_t extra_bytes)
{
	uint64_t named_bytes = store_shares_kept_bytes(folders, n_folders);
	uint64_t half_bytes = retention_named_bytes(retention);
	uint64_t left_bytes = half_bytes - MIN(named_bytes, half_bytes);
	size_t n_configured = 0;

	for (size_t i = 0; i < n_folders; i++)
		n_configured += is_configured(folders[i]);

	for (size_t i = 0; n_configured > 0 && i < n_folders; i++) {
		if (!is_configured(folders[i]))
			continue;
		trim_folder(folders[i], retention, merge, folders[i] == growing ? extra_bytes : 0,
		            left_bytes / n_configured);
		named_bytes += folders[i]->size_bytes;
	}
	for (size_t i = 0; i < n_folders; i++)
		if (is_default(folders[i]))
			trim_folder(folders[i], retention, merge, extra_bytes,
			            retention_default_bytes(retention, named_bytes));
}
