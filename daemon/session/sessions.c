/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/session/sessions.h"

#include <inttypes.h>
#include <malloc.h>

#include "common/log.h"
#include "common/parse.h"
#include "common/text.h"
#include "common/varlink.h"
#include "daemon/session/host.h"

/* Chores follow a drain, of which there are four a second, so the tables lag by under a second. */
#define CHORES_PAUSE_NS (700 * NS_PER_MS)
#define IDLE_CHORES_PAUSE_NS (2 * NS_PER_SEC)
#define CLOSING_NS (3 * NS_PER_SEC)

/* For the unwinder's caches: modest while only `default` runs. */
#define ALWAYS_ON_CACHE_BYTES (4 * MIB)
#define CACHE_BYTES (64 * MIB)

static bool is_default(const struct session *session)
{
	return strcmp(session->name, STORE_DEFAULT_SESSION) == 0;
}

void sessions_save(struct sessions *sessions, const struct session *session)
{
	CLEANUP_JSON json_object *record = session_describe(session, sessions->store);
	struct error err;

	if (sessions->store && record &&
	    store_save(sessions->store, session->name, record, &err) < 0)
		log_warning("cannot save the session %s: %s", session->name, err.message);
}

static void finish(struct sessions *sessions, struct session *session)
{
	int r = run_close(session->run, &session->warnings, &session->failure_text);

	session->failure = r;
	json_object_put(session->record);
	session->record = session_describe(session, sessions->store);
	run_free(TAKE_PTR(session->run));
	sessions_save(sessions, session);
	(void)malloc_trim(0);
}

/* The timer stops sessions, which a drain's handler may not, and does the chores without drains. */
static void set_timer(struct sessions *sessions)
{
	uint64_t time_ns = sessions->next_chores_ns + IDLE_CHORES_PAUSE_NS;

	if (sessions->is_closing)
		return;
	ARRAY_FOREACH(item, &sessions->all) {
		const struct session *session = *item;

		if (session_is_sampling(session) && (session->stopped_ms || session->deadline_ns))
			time_ns = MIN(time_ns, session->stopped_ms ? 1 : session->deadline_ns);
	}
	(void)sd_event_source_set_time(sessions->timer, time_ns / NS_PER_US + 1);
	(void)sd_event_source_set_enabled(sessions->timer, SD_EVENT_ONESHOT);
}

static void publish(struct sessions *sessions, struct session *session, bool must_append)
{
	struct error err;

	session->is_behind = run_is_waiting(session->run);
	if (run_publish(session->run, must_append, &err) < 0) {
		session_mark_stopped(session, err.message);
		set_timer(sessions);
	}
}

/* Finishes the sessions whose last samples have arrived. */
static void on_progressed(void *context)
{
	struct sessions *sessions = context;
	bool is_any_left = false;

	ARRAY_FOREACH(item, &sessions->all) {
		struct session *session = *item;

		if (session->run && !session->run->is_sampling && !run_is_waiting(session->run))
			finish(sessions, session);
		if (session->run && session->is_behind && !run_is_waiting(session->run))
			publish(sessions, session, false);
		is_any_left |= session->run != NULL;
	}
	if (sessions->changed)
		sessions->changed(sessions->context);
	if (sessions->is_closing && !is_any_left)
		(void)sd_event_exit(sessions->loop, 0);
}

static void do_chores(struct sessions *sessions, uint64_t now_ns)
{
	size_t cache_bytes = ALWAYS_ON_CACHE_BYTES;

	sessions->next_chores_ns = now_ns + CHORES_PAUSE_NS;
	ARRAY_FOREACH(item, &sessions->all) {
		struct session *session = *item;

		if (!session->run)
			continue;
		run_account(session->run, sessions->drained_ns);
		publish(sessions, session, false);
		if (session_is_sampling(session) && run_has_lost_target(session->run))
			session_mark_stopped(session, "its processes have ended");
		if (!is_default(session))
			cache_bytes = CACHE_BYTES;
	}
	if (sessions->pipeline)
		unwinder_tidy(sessions->pipeline->unwinder, now_ns, cache_bytes);
	if (sessions->store)
		store_tick(sessions->store, store_time_now());
	set_timer(sessions);
}

static void on_drained(void *context, uint64_t until_ns)
{
	struct sessions *sessions = context;

	sessions->drained_ns = until_ns;
	if (until_ns >= sessions->next_chores_ns)
		do_chores(sessions, until_ns);
}

static int on_timer(sd_event_source *source, uint64_t time_us, void *userdata)
{
	struct sessions *sessions = userdata;
	uint64_t now_ns = clock_now();

	if (sessions->is_closing)
		return sd_event_exit(sessions->loop, 0);

	ARRAY_FOREACH(item, &sessions->all) {
		struct session *session = *item;

		if (session_is_sampling(session) && session->deadline_ns &&
		    now_ns >= session->deadline_ns)
			session_mark_stopped(session, "its duration has passed");
		if (session_is_sampling(session) && session->stopped_ms)
			run_stop(session->run, &session->warnings);
	}
	on_progressed(sessions);
	do_chores(sessions, now_ns);
	return 0;
}

int sessions_new(sd_event *loop, const struct config *config, struct store *store,
                 struct sessions **ret, struct error *err)
{
	CLEANUP(sessions_free) struct sessions *sessions = calloc(1, sizeof(*sessions));
	if (!sessions)
		return error_no_memory(err);
	*sessions = (struct sessions){ .loop = loop, .config = config, .store = store };

	int r = sd_event_add_time(loop, &sessions->timer, CLOCK_MONOTONIC, UINT64_MAX, 1000,
	                          on_timer, sessions);
	if (r < 0)
		return error_system(err, r, "cannot make a timer");
	*ret = TAKE_PTR(sessions);
	return 0;
}

void sessions_free(struct sessions *sessions)
{
	if (!sessions)
		return;
	sessions->is_closing = true;
	ARRAY_FOREACH(session, &sessions->all) {
		if ((*session)->run) {
			run_stop((*session)->run, &(*session)->warnings);
			finish(sessions, *session);
		}
	}
	ARRAY_FOREACH(session, &sessions->all)
		session_free(*session);
	array_deinit(&sessions->all);
	pipeline_free(sessions->pipeline);
	sd_event_source_disable_unref(sessions->timer);
	free(sessions);
}

int sessions_launch(struct sessions *sessions, struct session *session, struct run_options *options,
                    struct warnings *warnings, struct error *err)
{
	const struct pipeline_handlers handlers = { on_drained, on_progressed, sessions };
	uint32_t marks = 0, n_running = 0;

	ARRAY_FOREACH(other, &sessions->all) {
		n_running += (*other)->run != NULL;
		marks |= (*other)->run ? (*other)->run->target.mark : 0;
	}
	if (n_running >= SESSIONS_MAX_RUNNING)
		return error_set(err, -EUSERS,
		                 "%d sessions are running, which is the limit: stop one",
		                 SESSIONS_MAX_RUNNING);

	int r = sessions->pipeline
	                ? 0
	                : pipeline_new(sessions->loop, &handlers, &sessions->pipeline, err);
	if (r < 0)
		return r;

	options->name = session->name;
	options->origin.free_mark = ~marks & (marks + 1);
	options->max_frequency_hz = sessions->config->max_frequency_hz;
	options->is_always_on = is_default(session);
	options->store = sessions->store;
	struct host host;
	host_read(&host);
	options->host = &host.profile;
	r = run_new(sessions->pipeline, options, warnings, &session->run, err);
	if (r == 0)
		r = run_begin(session->run, options, clock_now(), err);
	if (r < 0) {
		run_free(TAKE_PTR(session->run));
		return r;
	}

	uint64_t now_ms = clock_read(CLOCK_REALTIME) / NS_PER_MS;
	uint64_t duration_ms = session->run->settings.duration_ms;
	if (options->origin.resumed_wall_ns == 0)
		session->started_ms = now_ms;

	uint64_t passed_ms = MIN(now_ms - MIN(now_ms, session->started_ms), duration_ms);
	session->deadline_ns =
		duration_ms ? clock_now() + (duration_ms - passed_ms) * NS_PER_MS : 0;
	session->stopped_ms = 0;
	free(TAKE_PTR(session->stop_reason));
	set_timer(sessions);
	return 0;
}

int sessions_find(const struct sessions *sessions, const char *name, struct session **ret,
                  struct error *err)
{
	struct text_nearest nearest = { .typed = name };

	ARRAY_FOREACH(session, &sessions->all) {
		if (strcmp((*session)->name, name) == 0) {
			*ret = *session;
			return 0;
		}
	}
	ARRAY_FOREACH(session, &sessions->all)
		text_nearest_offer(&nearest, (*session)->name);
	return error_set(err, VARLINK_NO_SUCH_SESSION, "there is no session '%.80s'%s%s", name,
	                 nearest.name[0] ? "; the nearest name is " : "", nearest.name);
}

static void choose_name(const struct sessions *sessions, char ret[static CATALOG_MAX_NAME_BYTES])
{
	struct session *taken;
	uint64_t highest = 0, number;

	ARRAY_FOREACH(session, &sessions->all) {
		if (!(*session)->is_named &&
		    parse_number((*session)->name + 1, 0, UINT32_MAX, &number, NULL) == 0)
			highest = MAX(highest, number);
	}
	do
		(void)snprintf(ret, CATALOG_MAX_NAME_BYTES, "s%" PRIu64, ++highest);
	while (sessions_find(sessions, ret, &taken, NULL) == 0);
}

static int make_session(struct sessions *sessions, const char *name, struct session **ret,
                        struct error *err)
{
	char chosen[CATALOG_MAX_NAME_BYTES];

	int r = name ? catalog_check_name(name, err) : 0;
	if (r < 0)
		return r;
	if (sessions->all.n >= SESSIONS_MAX)
		return error_set(err, -EUSERS,
		                 "there are %d sessions, which is the limit: remove some",
		                 SESSIONS_MAX);
	if (!name)
		choose_name(sessions, chosen);
	if (array_reserve(&sessions->all, 1) < 0 ||
	    !(*ret = session_new(name ? name : chosen, name, 0)))
		return error_no_memory(err);
	return 0;
}

int sessions_start(struct sessions *sessions, const struct sessions_request *request,
                   struct warnings *warnings, struct session **ret, struct error *err)
{
	CLEANUP(session_free) struct session *fresh = NULL;
	struct session *session = NULL;
	struct run_options options = {
		.sampling = request->sampling,
		.origin = { .caller = request->caller },
		.fd = request->fd,
	};

	if (sessions->is_closing)
		return error_set(err, -ESHUTDOWN, "profd is shutting down");
	/* `default` alone goes on where it stopped. */
	if (request->name && sessions_find(sessions, request->name, &session, NULL) == 0 &&
	    (session->run || !is_default(session)))
		return error_set(
			err, VARLINK_SESSION_EXISTS,
			"there is a session %s already: choose another name, or %sremove it",
			session->name, session->run ? "stop and " : "");

	int r = session ? 0 : make_session(sessions, request->name, &fresh, err);
	if (r < 0)
		return r;
	session = session ? session : fresh;
	r = sessions_launch(sessions, session, &options, warnings, err);
	if (r < 0)
		return r;

	if (fresh)
		sessions->all.items[sessions->all.n++] = TAKE_PTR(fresh);
	sessions_save(sessions, session);
	set_timer(sessions);
	*ret = session;
	return 0;
}

void sessions_stop(struct sessions *sessions, struct session *session, const char *reason)
{
	if (!session->run)
		return;
	run_stop(session->run, &session->warnings);
	session_mark_stopped(session, reason);
	if (!run_is_waiting(session->run))
		finish(sessions, session);
}

int sessions_reset(struct sessions *sessions, struct session *session, struct error *err)
{
	if (session->run)
		sampler_drain(sessions->pipeline->sampler);

	int r = store_reset(sessions->store, session->name, err);
	if (r < 0)
		return r;
	if (session->run)
		run_reset(session->run);
	else
		session_clear_counts(session);
	sessions_save(sessions, session);
	return 0;
}

int sessions_remove(struct sessions *sessions, struct session *session, struct error *err)
{
	size_t n_left = 0;

	if (session->run)
		return error_set(err, VARLINK_WRONG_STATE,
		                 "the session %s is running: stop it first", session->name);

	int r = store_remove(sessions->store, session->name, err);
	if (r < 0)
		return r;
	ARRAY_FOREACH(other, &sessions->all) {
		if (*other != session)
			sessions->all.items[n_left++] = *other;
	}
	sessions->all.n = n_left;
	session_free(session);
	return 0;
}

uint64_t sessions_collect(struct sessions *sessions)
{
	if (!sessions->pipeline)
		return 0;
	sampler_drain(sessions->pipeline->sampler);
	unwinder_urge(sessions->pipeline->unwinder);
	return unwinder_count(sessions->pipeline->unwinder);
}

bool sessions_have_collected(const struct sessions *sessions, uint64_t ticket)
{
	return !sessions->pipeline || unwinder_has_delivered(sessions->pipeline->unwinder, ticket);
}

void sessions_flush(struct sessions *sessions)
{
	ARRAY_FOREACH(session, &sessions->all) {
		if ((*session)->run) {
			run_account((*session)->run, sessions->drained_ns);
			publish(sessions, *session, true);
		}
	}
}

void sessions_close(struct sessions *sessions)
{
	if (sessions->is_closing)
		return;
	sessions->is_closing = true;
	ARRAY_FOREACH(session, &sessions->all) {
		if ((*session)->run)
			run_stop((*session)->run, &(*session)->warnings);
	}
	(void)sd_event_source_set_time(sessions->timer, (clock_now() + CLOSING_NS) / NS_PER_US);
	(void)sd_event_source_set_enabled(sessions->timer, SD_EVENT_ONESHOT);
	on_progressed(sessions);
}
