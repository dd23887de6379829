/* SPDX-License-Identifier: Apache-2.0 */
/* Counters in Prometheus's text format, without the timestamps that node_exporter refuses. */

#include <inttypes.h>

#include "client/export/export.h"
#include "client/query/calltree.h"
#include "client/query/summary.h"

#define NS_PER_DAY (NS_PER_SEC * 24 * 60 * 60)

/* What an event's values are. All events of one measure share a metric. */
enum measure {
	MEASURE_CPU_TIME,
	MEASURE_OTHER_TIME,
	MEASURE_COUNT,
	N_MEASURES
};

static const struct {
	const char *name;
	const char *help;
} measures[N_MEASURES] = {
	[MEASURE_CPU_TIME] = { "cpu_seconds_total", "CPU time" },
	[MEASURE_OTHER_TIME] = { "event_seconds_total", "Time of other events, such as waits" },
	[MEASURE_COUNT] = { "events_total", "Events" },
};

struct page {
	FILE *file;
	const struct overview *overview;
	const struct dictionary *dictionary;

	/* The metric that is being written. Its first series brings the lines that describe it. */
	char name[64];
	char help[128];
	const char *type;
	bool is_described;
	size_t n_labels;
};

static void begin_metric(struct page *page, const char *name, const char *type, const char *help)
{
	(void)snprintf(page->name, sizeof(page->name), "profd_%s", name);
	(void)snprintf(page->help, sizeof(page->help), "%s", help);
	page->type = type;
	page->is_described = false;
}

static void begin_series(struct page *page)
{
	if (!page->is_described)
		(void)fprintf(page->file, "# HELP %s %s.\n# TYPE %s %s\n", page->name, page->help,
		              page->name, page->type);
	page->is_described = true;
	page->n_labels = 0;
	(void)fputs(page->name, page->file);
}

/* The value has been escaped, so it holds no line break. */
static void add_label(struct page *page, const char *name, const char *value)
{
	(void)fprintf(page->file, "%c%s=\"", page->n_labels++ ? ',' : '{', name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			(void)fputc('\\', page->file);
		(void)fputc(*value, page->file);
	}
	(void)fputc('"', page->file);
}

static void end_series(struct page *page, uint64_t value, enum event_unit unit)
{
	(void)fputs(page->n_labels ? "} " : " ", page->file);
	if (unit == EVENT_NANOSECONDS)
		(void)fprintf(page->file, "%" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_SEC,
		              value % NS_PER_SEC);
	else
		(void)fprintf(page->file, "%" PRIu64 "\n", value);
}

static enum measure measure_of(const struct overview *overview, size_t event)
{
	if (event == export_cpu_event(overview))
		return MEASURE_CPU_TIME;
	return overview->events[event].event.unit == EVENT_COUNT ? MEASURE_COUNT
	                                                         : MEASURE_OTHER_TIME;
}

static void write_series(struct page *page, const struct summary_table *table, bool is_by_dso,
                         size_t index)
{
	const struct profile_event *event = &page->overview->events[index].event;

	for (size_t row = 0; row < table->keys.n; row++) {
		struct count count = counts_get(&table->counts, row, index);
		uint32_t id = (uint32_t)table->keys.items[row];

		if (count_is_zero(count))
			continue;
		begin_series(page);
		if (measure_of(page->overview, index) != MEASURE_CPU_TIME)
			add_label(page, "event", event->name);
		if (is_by_dso) {
			add_label(page, "dso", dictionary_place(page->dictionary, id)->dso);
		} else {
			add_label(page, "comm", dictionary_group(page->dictionary, id)->comm);
			add_label(page, "unit", dictionary_group(page->dictionary, id)->unit);
		}
		end_series(page, count.value, event->unit);
	}
}

static void write_table(struct page *page, const struct summary_table *table, bool is_by_dso)
{
	for (enum measure measure = 0; measure < N_MEASURES; measure++) {
		char name[48], help[96];

		(void)snprintf(name, sizeof(name), "%s%s", is_by_dso ? "dso_" : "",
		               measures[measure].name);
		(void)snprintf(help, sizeof(help), "%s, estimated from samples, by %s",
		               measures[measure].help,
		               is_by_dso ? "file of code" : "process name and unit");
		begin_metric(page, name, "counter", help);
		for (size_t i = 0; i < page->overview->n_events; i++)
			if (measure_of(page->overview, i) == measure)
				write_series(page, table, is_by_dso, i);
	}
}

static void write_tallies(struct page *page)
{
	static const struct {
		const char *name;
		const char *help;
		size_t offset;
	} tallies[] = {
		{ "samples_total", "Samples, without those of idle CPUs",
		  offsetof(struct overview_event, total.n_samples) },
		{ "samples_idle_total", "Samples of idle CPUs",
		  offsetof(struct overview_event, tally.n_idle) },
		{ "samples_lost_total", "Samples that were lost before profd could read them",
		  offsetof(struct overview_event, tally.n_lost) },
		{ "sampling_throttled_total", "Times that the kernel paused sampling",
		  offsetof(struct overview_event, tally.n_throttled) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(tallies); i++) {
		begin_metric(page, tallies[i].name, "counter", tallies[i].help);
		for (size_t index = 0; index < page->overview->n_events; index++) {
			const struct overview_event *event = &page->overview->events[index];
			uint64_t n;

			if (!overview_runs(page->overview, index))
				continue;
			memcpy(&n, (const char *)event + tallies[i].offset, sizeof(n));
			begin_series(page);
			add_label(page, "event", event->event.name);
			end_series(page, n, EVENT_COUNT);
		}
	}
}

static void write_health(struct page *page)
{
	const struct overview *overview = page->overview;

	write_tallies(page);

	begin_metric(page, "stacks_total", "counter", "Stacks: complete, or why they were cut");
	for (enum stack_state state = STACK_COMPLETE; state < STACK_N_STATES; state++) {
		if (state != STACK_COMPLETE && overview->stacks[state] == 0)
			continue;
		begin_series(page);
		add_label(page, "state", stack_state_name(state));
		end_series(page, overview->stacks[state], EVENT_COUNT);
	}

	begin_metric(page, "sampled_seconds_total", "counter", "Time during which profd sampled");
	begin_series(page);
	end_series(page, overview->covered_ns, EVENT_NANOSECONDS);

	begin_metric(page, "range_end_timestamp_seconds", "gauge", "Where the counted time ends");
	begin_series(page);
	end_series(page, overview->range.until_ns, EVENT_NANOSECONDS);
}

int prometheus_write(struct query *query, const struct export_settings *settings,
                     struct output *output, struct error *err)
{
	CLEANUP(calltree_deinit) struct calltree tree = { 0 };
	CLEANUP(summary_table_deinit) struct summary_table groups = { 0 };
	CLEANUP(summary_table_deinit) struct summary_table dsos = { 0 };
	struct page page = { .file = output->file,
		             .overview = &query->overview,
		             .dictionary = &query->dictionary };
	const struct calltree_settings shape = {
		.keys = { { KEY_COMM, KEY_UNIT }, 2 },
		.level = PLACE_DSO,
		.is_leaf_only = true,
	};

	/*
	 * Sums over a rolling window, or over a history that retention shortens, would fall, and
	 * rate() takes each fall for a restart from 0. So they really restart, once a day.
	 */
	if (source_is_window(&query->source, query->selection))
		query->range.since_ns = query->range.until_ns / NS_PER_DAY * NS_PER_DAY;

	int r = calltree_load(&tree, query, &shape, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < tree.nodes.n; i++) {
		const struct calltree_node *node = &tree.nodes.items[i];

		if (node->parent == 0)
			continue;

		/* Without its kind: no two series may have the same labels. */
		struct place dso = { .dso = dictionary_place(page.dictionary, node->label)->dso };
		summary_table_add_row(&dsos,
		                      dictionary_add_place(&query->dictionary, dso, PLACE_DSO),
		                      &tree.self, i);
		summary_table_add_row(&groups, tree.nodes.items[node->parent].label, &tree.self, i);
	}
	if (groups.counts.is_out_of_memory || dsos.counts.is_out_of_memory ||
	    query->dictionary.is_out_of_memory)
		return error_no_memory(err);

	write_table(&page, &groups, false);
	write_table(&page, &dsos, true);
	write_health(&page);
	return 0;
}
