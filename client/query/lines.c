/* SPDX-License-Identifier: Apache-2.0 */
#include "client/query/lines.h"

const struct option_spec lines_options[] = {
	{ "lines", 0, NULL, "Look up source lines and inlined functions", option_flag,
	  offsetof(struct lines_settings, wants_lines) },
	{ "vmlinux", 'k', "FILE", "Take the kernel's names and lines from this image", option_text,
	  offsetof(struct lines_settings, vmlinux) },
	{ 0 },
};

int lines_load(struct calltree *tree, struct query *query, const struct calltree_settings *shape,
               const struct lines_settings *settings, struct error *err)
{
	if (lines_need_files(settings))
		return error_set(err, -ENOSYS, "source lines cannot be looked up yet");
	return calltree_load(tree, query, shape, err);
}
