/* SPDX-License-Identifier: Apache-2.0 */
#include "client/query/walk.h"

struct sorting {
	const struct walk *walk;
	const struct dictionary *dictionary;
	enum walk_order order;
	size_t event;
};

void walk_deinit(struct walk *walk)
{
	counts_deinit(&walk->total);
	array_deinit(&walk->links);
}

static int compare_siblings(const void *a, const void *b, void *context)
{
	const struct sorting *sorting = context;
	const struct dictionary *dictionary = sorting->dictionary;
	uint32_t id_a = *(const uint32_t *)a, id_b = *(const uint32_t *)b;
	const struct calltree_node *nodes = sorting->walk->tree->nodes.items;
	uint32_t label_a = nodes[id_a].label, label_b = nodes[id_b].label;

	int order = sorting->order == WALK_BY_TOTAL
	                    ? counts_compare(&sorting->walk->total, sorting->event, id_a, id_b)
	                    : 0;
	if (order != 0)
		return order;
	if (nodes[id_a].parent == 0)
		return group_compare(dictionary_group(dictionary, label_a),
		                     dictionary_group(dictionary, label_b));
	return place_compare(dictionary_place(dictionary, label_a),
	                     dictionary_place(dictionary, label_b));
}

static int sort_children(struct walk *walk, const struct sorting *sorting)
{
	CLEANUP_ARRAY struct ids children = { 0 };
	struct walk_links *links = walk->links.items;

	ARRAY_FOREACH(parent, &walk->links) {
		children.n = 0;
		for (uint32_t child = parent->first_child; child; child = links[child].next_sibling)
			if (array_push(&children, child) < 0)
				return -ENOMEM;
		ids_sort(&children, compare_siblings, sorting);

		uint32_t *link = &parent->first_child;
		ARRAY_FOREACH(child, &children) {
			*link = *child;
			link = &links[*child].next_sibling;
		}
		*link = 0;
	}
	return 0;
}

int walk_init(struct walk *walk, const struct calltree *tree, const struct query *query,
              enum walk_order order)
{
	*walk = (struct walk){ .tree = tree };
	if (array_extend(&walk->links, MAX(tree->nodes.n, 1)) < 0)
		return -ENOMEM;

	for (uint32_t node = (uint32_t)walk->links.n - 1; node > 0; node--) {
		uint32_t parent = tree->nodes.items[node].parent;

		walk->links.items[node].next_sibling = walk->links.items[parent].first_child;
		walk->links.items[parent].first_child = node;
		counts_add_row(&walk->total, node, &tree->self, node);
		counts_add_row(&walk->total, parent, &walk->total, node);
	}
	if (walk->total.is_out_of_memory)
		return -ENOMEM;
	if (order == WALK_ANY_ORDER)
		return 0;

	return sort_children(walk, &(struct sorting){
					   .walk = walk,
					   .dictionary = &query->dictionary,
					   .order = order,
					   .event = overview_first_event(&query->overview),
				   });
}

bool walk_next(struct walk *walk)
{
	const struct walk_links *links = walk->links.items;
	bool descends = !walk->skips_children && links[walk->node].first_child;

	walk->skips_children = false;
	if (descends) {
		walk->depth += walk->node != 0;
		walk->node = links[walk->node].first_child;
		return true;
	}

	for (; walk->node && !links[walk->node].next_sibling; walk->depth--)
		walk->node = walk->tree->nodes.items[walk->node].parent;
	walk->node = links[walk->node].next_sibling;
	return walk->node != 0;
}
