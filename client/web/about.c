/* SPDX-License-Identifier: Apache-2.0 */
#include "client/web/about.h"

#include <inttypes.h>
#include <stdarg.h>

#include "client/figure.h"
#include "client/query/calltree.h"
#include "common/clock.h"

/* JavaScript's numbers are too short for nanoseconds since 1970. */
static void add_time(json_object *parent, const char *key, uint64_t wall_ns)
{
	json_add_double(parent, key, (double)wall_ns / (double)NS_PER_MS);
}

static void add_event(json_object *events, const struct overview_event *totals)
{
	json_object *event = json_add_object(events, NULL);

	json_add_text(event, "name", totals->event.name);
	json_add_bool(event, "is_time", totals->event.unit == EVENT_NANOSECONDS);
	json_add_text(event, "rate_unit", overview_rate_unit(totals));

	json_object *coverage = json_add_array(event, "coverage");
	ARRAY_FOREACH(range, &totals->coverage) {
		json_object *ends = json_add_array(coverage, NULL);

		add_time(ends, NULL, range->since_ns);
		add_time(ends, NULL, range->until_ns);
	}
}

static PRINTF(2, 3) void add_note(json_object *notes, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	json_add_text(notes, NULL, text);
}

static void add_event_notes(json_object *notes, const struct overview_event *totals)
{
	const struct profile_event *event = &totals->event;
	double fraction = overview_running_fraction(totals);

	if (event->status == EVENT_UNSUPPORTED)
		add_note(notes, "%s is unsupported: %s", event->name, event->reason);
	if (event->status == EVENT_FALLBACK)
		add_note(notes, "%s ran instead of %s: %s", event->name, event->requested,
		         event->reason);
	if (totals->tally.n_lost > 0)
		add_note(notes, "%s: %" PRIu64 " lost", event->name, totals->tally.n_lost);
	if (totals->tally.n_throttled > 0)
		add_note(notes, "%s: %" PRIu64 " times throttled", event->name,
		         totals->tally.n_throttled);
	if (fraction < 1)
		add_note(notes, "%s is scaled, as it ran %s of the time", event->name,
		         figure_share(fraction, 1).text);
}

static void add_notes(json_object *notes, const struct overview *overview)
{
	for (size_t i = 0; i < overview->n_events; i++)
		add_event_notes(notes, &overview->events[i]);
	for (enum stack_state state = 0; state < STACK_N_STATES; state++)
		if (stack_is_truncated(state) && overview->stacks[state] > 0)
			add_note(notes, "%" PRIu64 " truncated (%s)", overview->stacks[state],
			         stack_state_name(state));
}

static const char *kind_name(const struct place *place)
{
	if (place->kind == FILE_KERNEL)
		return "kernel";
	if (place->kind == FILE_GENERATED)
		return "generated";
	return !*place->dso && strcmp(place->function, CALLTREE_TRUNCATED) == 0 ? "truncated"
	                                                                        : "user";
}

static void add_places(json_object *about, const struct dictionary *dictionary,
                       const struct ids *ids)
{
	CLEANUP(interner_deinit) struct interner paths = { 0 };
	json_object *files = json_add_array(about, "files");
	json_object *places = json_add_array(about, "places");

	ARRAY_FOREACH(id, ids) {
		const struct place *place = dictionary_place(dictionary, *id);
		size_t n_files = interner_count(&paths);
		uint32_t file = interner_add_text(&paths, place->dso);
		json_object *row =
			file ? json_add_array(places, NULL) : json_add(places, NULL, NULL);

		if (file > n_files)
			json_add_text(files, NULL, place->dso);
		json_add_text(row, NULL, *place->function ? place->function : PROFILE_UNKNOWN);
		json_add_u64(row, NULL, file - 1);
		json_add_text(row, NULL, kind_name(place));
	}
}

static void add_group(json_object *groups, const struct group *group)
{
	json_object *row = json_add_object(groups, NULL);

	json_add_text(row, "process", *group->comm ? group->comm : PROFILE_UNKNOWN);
	json_add_u64(row, "pid", group->pid);
	json_add_text(row, "unit", group->unit);
}

json_object *about_new(const struct query *query, const struct ids *groups,
                       const struct ids *places)
{
	const struct overview *overview = &query->overview;
	json_object *about = json_object_new_object();

	json_add_text(about, "session", overview->session);
	json_object *list = json_add_array(about, "hosts");
	ARRAY_FOREACH(host, &overview->hosts)
		json_add_text(list, NULL, host->name);
	add_time(about, "since_ms", overview->range.since_ns);
	add_time(about, "until_ms", overview->range.until_ns);

	list = json_add_array(about, "events");
	for (size_t i = 0; i < overview->n_events; i++)
		if (about_has_event(overview, i))
			add_event(list, &overview->events[i]);
	add_notes(json_add_array(about, "notes"), overview);

	list = json_add_array(about, "groups");
	ARRAY_FOREACH(id, groups)
		add_group(list, dictionary_group(&query->dictionary, *id));
	add_places(about, &query->dictionary, places);
	return about;
}
