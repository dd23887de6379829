/* SPDX-License-Identifier: Apache-2.0 */
/* A pprof profile: one sample for each distinct stack, with two values for each event. */

#include <json-c/linkhash.h>

#include "client/export/export.h"
#include "client/export/pprof_stream.h"
#include "client/report/fields.h"
#include "client/report/heading.h"

#define MAX_LABELS (2 * KEY_N_KEYS)
#define STACKS_PER_UPDATE 1024

struct encoder {
	const struct overview *overview;
	struct keys keys;
	struct calltree tree;
	struct line_table lines;
	struct pprof_stream stream;
	struct ids stacks; /* the nodes that have samples */
	ARRAY(uint64_t) locations;

	/* Those of the latest group, which the next stack often shares. */
	uint32_t group;
	Pprof__Label labels[MAX_LABELS];
	Pprof__Label *label_pointers[MAX_LABELS];
	size_t n_labels;
};

static void encoder_deinit(struct encoder *encoder)
{
	calltree_deinit(&encoder->tree);
	line_table_deinit(&encoder->lines);
	pprof_stream_deinit(&encoder->stream);
	array_deinit(&encoder->stacks);
	array_deinit(&encoder->locations);
}
DEFINE_DEINIT(struct encoder, encoder_deinit);

static Pprof__Type make_type(struct pprof_stream *stream, const char *name, enum event_unit unit)
{
	Pprof__Type type = PPROF__TYPE__INIT;

	type.name = pprof_stream_string(stream, name);
	type.unit = pprof_stream_string(stream, export_unit_name(unit));
	return type;
}

/* Pyroscope takes any type with "cpu" in its name for CPU time, so off-cpu becomes off-CPU. */
static Pprof__Type make_event_type(struct pprof_stream *stream, const char *event,
                                   const char *suffix, enum event_unit unit)
{
	char name[TEXT_ESCAPED_SIZE(PROFILE_MAX_STRING_BYTES) + sizeof("_samples")];

	(void)snprintf(name, sizeof(name), "%s%s", event, suffix);
	for (char *at = name; (at = strstr(at, "cpu"));)
		at = mempcpy(at, "CPU", strlen("CPU"));
	return make_type(stream, name, unit);
}

/* A profile without data has the types of a clock, since readers refuse one that has none. */
static void add_types(struct encoder *encoder)
{
	const struct overview *overview = encoder->overview;
	struct pprof_stream *stream = &encoder->stream;
	size_t clock = export_cpu_event(overview), first = overview_first_event(overview);
	size_t principal = overview_runs(overview, clock) ? clock : first;

	for (size_t i = 0; i < MAX(overview->n_events, 1); i++) {
		const struct profile_event *event = &overview->events[i].event;
		Pprof__Profile piece = PPROF__PROFILE__INIT;

		if (overview->n_events > 0 && !overview_runs(overview, i))
			continue;

		Pprof__Type samples = i == principal ? make_type(stream, "samples", EVENT_COUNT)
		                                     : make_event_type(stream, event->name,
		                                                       "_samples", EVENT_COUNT);
		Pprof__Type value = i == clock
		                            ? make_type(stream, "cpu", EVENT_NANOSECONDS)
		                            : make_event_type(stream, event->name, "", event->unit);
		Pprof__Type *types[] = { &samples, &value };
		struct count total = overview->events[i].total;

		piece.n_sample_types = ARRAY_SIZE(types);
		piece.sample_types = types;
		piece.default_sample_type = i == first ? value.name : 0;
		if (i == principal) {
			piece.period_type = &value;
			if (event->period)
				piece.period = (int64_t)event->period;
			else if (i == clock && event->frequency_hz)
				piece.period = (int64_t)(NS_PER_SEC / event->frequency_hz);
			else
				piece.period = (int64_t)(total.value / MAX(total.n_samples, 1));
		}
		pprof_stream_add(stream, &piece);
	}
}

/* The comments are the heading of `report`, and the hosts' labels. */
static int add_description(struct encoder *encoder)
{
	const struct overview *overview = encoder->overview;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	CLEANUP_FREE char *text = NULL;
	size_t size;

	piece.time_ns = (int64_t)overview->range.since_ns;
	piece.duration_ns = (int64_t)(overview->range.until_ns - overview->range.since_ns);
	pprof_stream_add(&encoder->stream, &piece);

	FILE *file = open_memstream(&text, &size);
	if (!file)
		return -ENOMEM;
	heading_print(overview, file);
	ARRAY_FOREACH(host, &overview->hosts)
		for (size_t i = 0; i < host->n_labels; i++)
			(void)fprintf(file, "# Label    %s=%s on %s\n", host->labels[i].name,
			              host->labels[i].value, host->name);
	if (fclose(file) != 0)
		return -ENOMEM;

	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		int64_t comment = pprof_stream_string(&encoder->stream, line + strspn(line, "# "));

		pprof__profile__init(&piece);
		piece.n_comments = 1;
		piece.comments = &comment;
		pprof_stream_add(&encoder->stream, &piece);
	}
	return 0;
}

static int set_labels(struct encoder *encoder, uint32_t group)
{
	const struct dictionary *dictionary = encoder->stream.dictionary;

	if (group == encoder->group)
		return 0;
	encoder->group = group;
	encoder->n_labels = 0;
	if (group == 0)
		return 0;

	CLEANUP_JSON json_object *members = json_object_new_object();
	if (!members)
		return -ENOMEM;
	fields_add_members(members, &encoder->keys, dictionary_group(dictionary, group),
	                   dictionary_place(dictionary, 0));

	json_object_object_foreach(members, key, value) {
		Pprof__Label *label = &encoder->labels[encoder->n_labels];

		if (!value)
			continue;
		pprof__label__init(label);
		label->key = pprof_stream_string(&encoder->stream, key);
		label->text = pprof_stream_string(&encoder->stream, json_object_get_string(value));
		encoder->label_pointers[encoder->n_labels++] = label;
	}
	return 0;
}

static int add_sample(struct encoder *encoder, uint32_t stack)
{
	const struct calltree_node *nodes = encoder->tree.nodes.items;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	Pprof__Sample sample = PPROF__SAMPLE__INIT, *only = &sample;
	int64_t values[2 * PROFILE_MAX_EVENTS];
	uint32_t node = stack;

	for (encoder->locations.n = 0; nodes[node].parent; node = nodes[node].parent)
		if (array_push(&encoder->locations,
		               pprof_stream_location(&encoder->stream, nodes[node].label)) < 0)
			return -ENOMEM;
	if (set_labels(encoder, nodes[node].label) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < encoder->overview->n_events; i++) {
		struct count count = counts_get(&encoder->tree.self, stack, i);

		if (!overview_runs(encoder->overview, i))
			continue;
		values[sample.n_values++] = (int64_t)count.n_samples;
		values[sample.n_values++] = (int64_t)count.value;
	}
	sample.values = values;
	sample.n_locations = encoder->locations.n;
	sample.locations = encoder->locations.items;
	sample.n_labels = encoder->n_labels;
	sample.labels = encoder->label_pointers;
	piece.n_samples = 1;
	piece.samples = &only;
	pprof_stream_add(&encoder->stream, &piece);
	return 0;
}

static int compare_weights(const void *a, const void *b, void *context)
{
	const struct encoder *encoder = context;
	uint32_t node_a = *(const uint32_t *)a, node_b = *(const uint32_t *)b;

	return counts_compare(&encoder->tree.self, overview_first_event(encoder->overview), node_a,
	                      node_b)
	               ?: COMPARE(node_a, node_b);
}

/* Leaves `limit` stacks, of which the last is [other] and holds all the lightest. */
static int fold_stacks(struct encoder *encoder, struct dictionary *dictionary, uint64_t limit)
{
	struct calltree *tree = &encoder->tree;
	struct ids *stacks = &encoder->stacks;
	uint32_t place = dictionary_add_place(
		dictionary, (struct place){ .function = PROFILE_OTHER }, PLACE_NAME);
	uint32_t other = calltree_child(tree, calltree_child(tree, 0, 0), place);

	ids_sort(stacks, compare_weights, encoder);
	while (stacks->n >= limit)
		counts_add_row(&tree->self, other, &tree->self, stacks->items[--stacks->n]);
	stacks->items[stacks->n++] = other;
	return tree->self.is_out_of_memory || dictionary->is_out_of_memory ? -ENOMEM : 0;
}

static int encode(struct encoder *encoder, struct query *query,
                  const struct export_settings *settings, struct output *output)
{
	CLEANUP(progress_clear) struct progress progress = { .activity = "Writing" };
	const struct line_table *lines =
		lines_need_files(&settings->lines) ? &encoder->lines : NULL;

	for (uint32_t node = 1; node < encoder->tree.nodes.n; node++)
		if (!counts_row_is_zero(&encoder->tree.self, node) &&
		    array_push(&encoder->stacks, node) < 0)
			return -ENOMEM;
	if (settings->limit > 0 && encoder->stacks.n > settings->limit &&
	    fold_stacks(encoder, &query->dictionary, settings->limit) < 0)
		return -ENOMEM;

	if (pprof_stream_init(&encoder->stream, output->file, &query->dictionary, lines) < 0 ||
	    add_description(encoder) < 0)
		return -ENOMEM;
	add_types(encoder);

	for (size_t i = 0; i < encoder->stacks.n && output->failure == 0; i++) {
		if (query->progress && i % STACKS_PER_UPDATE == 0)
			progress_update(&progress, i, encoder->stacks.n);
		if (add_sample(encoder, encoder->stacks.items[i]) < 0)
			return -ENOMEM;
	}
	return pprof_stream_finish(&encoder->stream);
}

int pprof_write(struct query *query, const struct export_settings *settings, struct output *output,
                struct error *err)
{
	CLEANUP(encoder_deinit) struct encoder encoder = { .overview = &query->overview };
	const struct keys usual = { { KEY_COMM, KEY_UNIT }, 2 };

	encoder.keys = settings->keys.n > 0 ? settings->keys : usual;

	const struct calltree_settings shape = {
		.keys = encoder.keys,
		.level = PLACE_ADDRESS,
		.marks_truncated = true,
	};
	int r = calltree_load(&encoder.tree, query, &shape, err);
	if (r >= 0)
		r = query_single_event(query, err);
	if (r >= 0 && lines_need_files(&settings->lines))
		r = lines_look_up(&encoder.lines, &encoder.tree, query, &settings->lines, err);
	if (r < 0)
		return r;
	return encode(&encoder, query, settings, output) < 0 ? error_no_memory(err) : 0;
}
