/* SPDX-License-Identifier: Apache-2.0 */
#include "client/export/pprof_header.h"

#include "client/export/export.h"
#include "client/report/heading.h"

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
static void add_types(struct pprof_stream *stream, const struct overview *overview)
{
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
static int add_description(struct pprof_stream *stream, const struct overview *overview)
{
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	CLEANUP_FREE char *text = NULL;
	size_t size;

	piece.time_ns = (int64_t)overview->range.since_ns;
	piece.duration_ns = (int64_t)(overview->range.until_ns - overview->range.since_ns);
	pprof_stream_add(stream, &piece);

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
		int64_t comment = pprof_stream_string(stream, line + strspn(line, "# "));

		pprof__profile__init(&piece);
		piece.n_comments = 1;
		piece.comments = &comment;
		pprof_stream_add(stream, &piece);
	}
	return 0;
}

int pprof_header_add(struct pprof_stream *stream, const struct overview *overview)
{
	add_types(stream, overview);
	return add_description(stream, overview);
}
