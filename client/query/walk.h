/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Visits a call tree from the top, each node before its children, without recursion.
 *
 *	while (walk_next(&walk))
 *		... walk.node, at walk.depth ...
 */

#include "client/query/calltree.h"

enum walk_order {
	WALK_ANY_ORDER,
	WALK_BY_NAME,
	WALK_BY_TOTAL, /* falling */
};

/* A zeroed one can be deinitialised. */
struct walk {
	uint32_t node;
	size_t depth;        /* 0 for a group */
	struct counts total; /* by node: its own samples and all below it */

	const struct calltree *tree;
	ARRAY(struct walk_links {
		uint32_t first_child;
		uint32_t next_sibling;
	}) links;
	bool skips_children;
};

/* Borrows the tree. Only WALK_ANY_ORDER does without the query. Returns 0 or -ENOMEM. */
int walk_init(struct walk *walk, const struct calltree *tree, const struct query *query,
              enum walk_order order);
void walk_deinit(struct walk *walk);
DEFINE_DEINIT(struct walk, walk_deinit);

bool walk_next(struct walk *walk);

/* Makes the next step pass over what is below the present node. */
static inline void walk_skip_children(struct walk *walk)
{
	walk->skips_children = true;
}

static inline uint32_t walk_label(const struct walk *walk)
{
	return walk->tree->nodes.items[walk->node].label;
}
