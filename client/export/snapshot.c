/* SPDX-License-Identifier: Apache-2.0 */
/* The document of `profctl snapshot`, as docs/snapshot.md promises it. */

#include "client/document.h"
#include "client/export/export.h"
#include "client/query/summary.h"

#define MAX_FUNCTIONS 100

struct snapshot;

/* One of the document's arrays. */
struct list {
	const struct snapshot *snapshot;
	const struct summary_table *table;
	int (*compare_keys)(const struct dictionary *dictionary, uint64_t a, uint64_t b);
	/* The key 0 is [other], and then `row` may mean nothing. */
	void (*describe)(json_object *object, const struct snapshot *snapshot, uint64_t key,
	                 uint32_t row);
	struct ids order;
	size_t n_shown; /* the rest goes into [other] */
};

struct snapshot {
	const struct summary *summary;
	const struct overview *overview;
	const struct dictionary *dictionary;
	size_t event; /* that ranks the rows */
	uint64_t limit;
};

static int compare_numbers(const struct dictionary *dictionary, uint64_t a, uint64_t b)
{
	return COMPARE(a, b);
}

static int compare_groups(const struct dictionary *dictionary, uint64_t a, uint64_t b)
{
	return group_compare(dictionary_group(dictionary, (uint32_t)a),
	                     dictionary_group(dictionary, (uint32_t)b));
}

static int compare_places(const struct dictionary *dictionary, uint64_t a, uint64_t b)
{
	return place_compare(dictionary_place(dictionary, (uint32_t)a),
	                     dictionary_place(dictionary, (uint32_t)b));
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct list *list = context;
	uint32_t row_a = *(const uint32_t *)a, row_b = *(const uint32_t *)b;
	const uint64_t *keys = list->table->keys.items;

	return counts_compare(&list->table->counts, list->snapshot->event, row_a, row_b)
	               ?: list->compare_keys(list->snapshot->dictionary, keys[row_a], keys[row_b]);
}

static void describe_cpu(json_object *object, const struct snapshot *snapshot, uint64_t key,
                         uint32_t row)
{
	if (key == PROFILE_NO_CPU)
		json_add_null(object, "cpu");
	else
		json_add_u64(object, "cpu", key);
}

static void describe_process(json_object *object, const struct snapshot *snapshot, uint64_t key,
                             uint32_t row)
{
	const struct summary_process other = { .exe = "" };
	const struct summary_process *details =
		key ? &snapshot->summary->details.items[row] : &other;
	const struct group *group = dictionary_group(snapshot->dictionary, details->group);

	if (key)
		json_add_u64(object, "pid", group->pid);
	else
		json_add_null(object, "pid");
	json_add_text(object, "comm", key ? group->comm : PROFILE_OTHER);
	document_add_known(object, "exe", details->exe);
	document_add_known(object, "unit", group->unit);
	document_add_known(object, "cgroup", group->cgroup);
	if (*group->container)
		json_add_text(object, "container", group->container);
	if (*group->pod)
		json_add_text(object, "pod", group->pod);
	if (key && snapshot->overview->hosts.n > 1)
		json_add_text(object, "host", group->host);
}

static void describe_dso(json_object *object, const struct snapshot *snapshot, uint64_t key,
                         uint32_t row)
{
	const struct place *place = dictionary_place(snapshot->dictionary, (uint32_t)key);

	json_add_text(object, "path", (uint32_t)key ? place->dso : PROFILE_OTHER);
	document_add_known(object, "build_id", place->build_id);
	if (place->is_gone)
		json_add_text(object, "status", "file-gone");
}

static void describe_function(json_object *object, const struct snapshot *snapshot, uint64_t key,
                              uint32_t row)
{
	const struct place *place = dictionary_place(snapshot->dictionary, (uint32_t)key);

	json_add_text(object, "name", place->function);
	json_add_text(object, "dso", place->dso);
}

/* Sorts the list's rows, and moves one that is already [other] behind those that are shown. */
static void list_rank(struct list *list, uint64_t limit)
{
	size_t n = list->order.n;

	ids_sort(&list->order, compare_rows, list);
	for (size_t i = 0; i < n; i++) {
		uint32_t *row = &list->order.items[i], moved = *row;

		if (list->describe == describe_cpu || (uint32_t)list->table->keys.items[*row] != 0)
			continue;
		memmove(row, row + 1, (--n - i) * sizeof(*row));
		list->order.items[n] = moved;
		break;
	}
	list->n_shown = limit ? MIN(n, limit) : n;
}

static int list_rank_all(struct list *list, uint64_t limit)
{
	if (ids_fill(&list->order, list->table->keys.n) < 0)
		return -ENOMEM;
	list_rank(list, limit);
	return 0;
}

static void list_deinit(struct list *list)
{
	array_deinit(&list->order);
}
DEFINE_DEINIT(struct list, list_deinit);

/* Returns the array. */
static json_object *list_add_shown(const struct list *list, json_object *parent, const char *key)
{
	json_object *array = json_add_array(parent, key);

	for (size_t i = 0; i < list->n_shown; i++) {
		json_object *object = json_add_object(array, NULL);
		uint32_t row = list->order.items[i];

		list->describe(object, list->snapshot, list->table->keys.items[row], row);
		document_add_counts(object, "", list->snapshot->overview, &list->table->counts,
		                    row);
	}
	return array;
}

static int list_add_whole(const struct list *list, json_object *parent, const char *key)
{
	CLEANUP(counts_deinit) struct counts rest = { 0 };
	json_object *array = list_add_shown(list, parent, key);

	if (list->n_shown == list->order.n)
		return 0;
	for (size_t i = list->n_shown; i < list->order.n; i++)
		counts_add_row(&rest, 0, &list->table->counts, list->order.items[i]);

	json_object *object = json_add_object(array, NULL);
	list->describe(object, list->snapshot, 0, 0);
	document_add_counts(object, "", list->snapshot->overview, &rest, 0);
	return rest.is_out_of_memory ? -ENOMEM : 0;
}

static int compare_owners(const void *a, const void *b, void *context)
{
	const uint64_t *keys = context;

	return COMPARE(keys[*(const uint32_t *)a] >> 32, keys[*(const uint32_t *)b] >> 32);
}

/*
 * Sums the DSOs of each process by its position in the document, which is the high half of the
 * new keys. All that are not shown share the last position.
 */
static int gather_process_dsos(const struct list *processes, struct summary_table *gathered)
{
	const struct summary_table *pairs = &processes->snapshot->summary->process_dsos;
	CLEANUP_ARRAY struct ids positions = { 0 };

	if (ids_fill(&positions, processes->order.n) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < positions.n; i++)
		positions.items[processes->order.items[i]] = (uint32_t)MIN(i, processes->n_shown);

	for (size_t i = 0; i < pairs->keys.n; i++) {
		uint64_t key = pairs->keys.items[i];
		uint32_t row = idmap_get(&processes->table->indexes, key >> 32) - 1;

		summary_table_add_row(gathered, idmap_pair(positions.items[row], (uint32_t)key),
		                      &pairs->counts, i);
	}
	return gathered->counts.is_out_of_memory ? -ENOMEM : 0;
}

static int add_process_dsos(json_object *array, const struct list *processes)
{
	CLEANUP(summary_table_deinit) struct summary_table gathered = { 0 };
	CLEANUP_ARRAY struct ids rows = { 0 };

	if (gather_process_dsos(processes, &gathered) < 0 || ids_fill(&rows, gathered.keys.n) < 0)
		return -ENOMEM;
	ids_sort(&rows, compare_owners, gathered.keys.items);

	for (size_t first = 0, end = 0; first < rows.n; first = end) {
		uint64_t position = gathered.keys.items[rows.items[first]] >> 32;

		while (end < rows.n && gathered.keys.items[rows.items[end]] >> 32 == position)
			end++;

		struct list dsos = {
			.snapshot = processes->snapshot,
			.table = &gathered,
			.compare_keys = compare_places,
			.describe = describe_dso,
			.order = { .items = rows.items + first, .n = end - first },
		};
		list_rank(&dsos, processes->snapshot->limit);
		if (list_add_whole(&dsos, json_item(array, position), "dsos") < 0)
			return -ENOMEM;
	}
	return 0;
}

#define LIST(member, compare, describer) \
	{ \
		.snapshot = snapshot, .table = &snapshot->summary->member, \
		.compare_keys = (compare), .describe = (describer) \
	}

static int add_tables(json_object *root, const struct snapshot *snapshot)
{
	CLEANUP(list_deinit) struct list cpus = LIST(cpus, compare_numbers, describe_cpu);
	CLEANUP(list_deinit) struct list dsos = LIST(dsos, compare_places, describe_dso);
	CLEANUP(list_deinit)
	struct list processes = LIST(processes, compare_groups, describe_process);
	CLEANUP(list_deinit)
	struct list functions = LIST(functions, compare_places, describe_function);

	if (list_rank_all(&cpus, 0) < 0 || list_rank_all(&processes, snapshot->limit) < 0 ||
	    list_rank_all(&dsos, snapshot->limit) < 0 ||
	    list_rank_all(&functions, MIN(snapshot->limit ?: MAX_FUNCTIONS, MAX_FUNCTIONS)) < 0)
		return -ENOMEM;

	list_add_shown(&cpus, root, "cpus");
	if (list_add_whole(&processes, root, "processes") < 0 ||
	    add_process_dsos(json_get(root, "processes"), &processes) < 0 ||
	    list_add_whole(&dsos, root, "dsos") < 0)
		return -ENOMEM;
	list_add_shown(&functions, root, "functions");
	return 0;
}

int snapshot_write(struct query *query, const struct export_settings *settings,
                   struct output *output, struct error *err)
{
	CLEANUP(summary_deinit) struct summary summary = { 0 };
	CLEANUP_JSON json_object *root = document_new("profd-snapshot");

	int r = summary_load(&summary, query, err);
	if (r < 0)
		return r;

	const struct snapshot snapshot = {
		.summary = &summary,
		.overview = &query->overview,
		.dictionary = &query->dictionary,
		.event = overview_first_event(&query->overview),
		.limit = settings->limit,
	};
	document_add_overview(root, &query->overview);
	if (add_tables(root, &snapshot) < 0)
		return error_no_memory(err);
	document_add_stacks(root, &query->overview);
	return output_json(output, root, err);
}
