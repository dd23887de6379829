/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Call trees with what only the files themselves can tell: source lines, inlined calls, and names.
 */

#include "client/query/calltree.h"

struct lines_settings {
	bool wants_lines; /* and inlined functions, as frames of their own */
	const char *vmlinux;
};

/* --lines and --vmlinux. */
extern const struct option_spec lines_options[];

static inline bool lines_need_files(const struct lines_settings *settings)
{
	return settings->wants_lines || settings->vmlinux;
}

/* Like calltree_load(), which is all it does unless files are needed. Then the tree never spills.
 */
int lines_load(struct calltree *tree, struct query *query, const struct calltree_settings *shape,
               const struct lines_settings *settings, struct error *err);
