/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/session/run.h"

#include "daemon/session/host.h"

static void on_sample(void *context, const struct record *record)
{
	struct run *run = context;
	struct pipeline *pipeline = run->pipeline;
	enum stand_in who;
	struct task task;

	if (!run->is_sampling || record->time_ns < run->recorder.since_ns)
		return;
	if (record->pid != 0) {
		if (!target_admits(&run->target, pipeline->tasks, record, &task))
			return;
	} else if (!target_is_machine(&run->target)) {
		return;
	} else if (unwinder_explain_pid_zero(pipeline->unwinder, record, &who)) {
		tasks_stand_in(pipeline->tasks, who, &task);
	} else {
		run->recorder.fresh[record->sample.event].n_idle++;
		return;
	}
	if (record->sample.in_kernel && record->sample.stack_bytes == 0)
		task.exec_call = execs_find(run->execs, record);
	unwinder_submit(pipeline->unwinder, &run->recorder.client, record, &task);
}

static int open_counters(struct run *run, const struct run_options *options,
                         struct warnings *warnings, struct error *err)
{
	struct counters_options counters = run->settings.counters;

	counters.max_frequency_hz = options->max_frequency_hz;
	counters.always_on = options->is_default;
	counters.command_of = run->settings.is_command ? options->origin.caller : 0;
	counters.sample = on_sample;
	counters.context = run;

	/* Opening can take a while, so give the other sessions' rings all their room. */
	sampler_drain(run->pipeline->sampler);
	int r = counters_open(run->pipeline->sampler, &counters, warnings, &run->counters, err);
	if (r < 0)
		return r;
	/* Too much for a session that is always on: it would wake profd for every few execs. */
	if (counters.stacks == STACKS_DWARF && !options->is_default &&
	    unwinder_has_kernel_symbols(run->pipeline->unwinder))
		run->execs = execs_new(run->pipeline, &counters);
	if (!unwinder_has_kernel_symbols(run->pipeline->unwinder) && geteuid() == 0)
		warnings_add(warnings,
		             "the kernel hides its addresses (kernel.kptr_restrict), so its "
		             "frames have no names");
	return 0;
}

static int open_recorder(struct run *run, const struct run_options *options, struct error *err)
{
	struct recorder *recorder = &run->recorder;
	struct store_time time = store_time_now();
	struct host host;

	host_read(&host);
	recorder->events = counters_events(run->counters, &recorder->n_events);
	recorder->client.wants_stacks = run->settings.counters.stacks != STACKS_NONE;
	recorder->client.wants_order = run->settings.counters.trace_path;
	recorder->client.is_patient = options->is_default;
	recorder->client.max_depth = run->settings.max_depth;
	recorder_begin(recorder, time.now_ns);

	const struct profile_header header = {
		.session = options->name,
		.host = host.profile,
		.events = recorder->events,
		.n_events = recorder->n_events,
	};
	if (!options->store)
		return sink_new_fd(options->fd, SINK_LIVE, &header, time, &recorder->sink, err);

	const struct tables_settings tables = {
		.session = options->name,
		.host = &host.profile,
		.events = recorder->events,
		.n_events = recorder->n_events,
		.start_ns = time.now_ns,
		.start_wall_ns = time.wall_ns,
	};
	int r = tables_writer_new(&tables, &recorder->tables, err);
	return r < 0 ? r : sink_new_stored(options->store, &header, time, &recorder->sink, err);
}

int run_new(struct pipeline *pipeline, const struct run_options *options, struct warnings *warnings,
            struct run **ret, struct error *err)
{
	CLEANUP(run_free) struct run *run = calloc(1, sizeof(*run));
	if (!run)
		return error_no_memory(err);
	run->pipeline = pipeline;

	int r = settings_init(&run->settings, options->sampling, err);
	if (r >= 0)
		r = open_counters(run, options, warnings, err);
	if (r < 0)
		return r;

	/* Forks are being followed now, so no process can slip between the records and /proc. */
	sampler_drain(pipeline->sampler);
	r = target_init(&run->target, pipeline->tasks, &run->settings, &options->origin, err);
	if (r < 0)
		return r;
	if (!run->settings.is_command)
		unwinder_prepare(pipeline->unwinder, run->target.mark);

	r = open_recorder(run, options, err);
	if (r < 0)
		return r;
	run->is_sampling = true;
	*ret = TAKE_PTR(run);
	return 0;
}

void run_free(struct run *run)
{
	if (!run)
		return;
	run->is_sampling = false;
	unwinder_hurry(run->pipeline->unwinder, &run->recorder.client);
	recorder_deinit(&run->recorder);
	if (run->counters) {
		/* Closing can take a while too. */
		sampler_drain(run->pipeline->sampler);
		counters_free(run->counters);
	}
	execs_free(run->execs);
	target_deinit(&run->target, run->pipeline->tasks);
	settings_deinit(&run->settings);
	free(run);
}

void run_account(struct run *run, uint64_t until_ns)
{
	if (!run->is_sampling)
		return;
	counters_tally(run->counters, run->recorder.fresh);
	recorder_cover(&run->recorder, until_ns);
}

int run_publish(struct run *run, bool must_append, struct error *err)
{
	struct recorder *recorder = &run->recorder;
	struct store_time time = store_time_now();

	if (recorder->tables)
		tables_writer_publish(recorder->tables, recorder->covered_ns,
		                      time.wall_ns - (time.now_ns - recorder->covered_ns));
	return (must_append ? sink_flush : sink_tick)(recorder->sink, time, err);
}

void run_reset(struct run *run)
{
	counters_tally(run->counters, run->recorder.fresh);

	struct store_time time = store_time_now();
	recorder_begin(&run->recorder, time.now_ns);
	if (run->recorder.tables)
		tables_writer_reset(run->recorder.tables, time.now_ns, time.wall_ns);
}

bool run_has_lost_target(const struct run *run)
{
	return run->settings.pids.n > 0 && !tasks_have_mark(run->pipeline->tasks, run->target.mark);
}

void run_stop(struct run *run, struct warnings *warnings)
{
	if (!run->is_sampling)
		return;
	counters_disable(run->counters, warnings);
	sampler_drain(run->pipeline->sampler);
	unwinder_urge(run->pipeline->unwinder);
	run_account(run, clock_now());
	run->is_sampling = false;
}

int run_close(struct run *run, struct warnings *warnings, struct error *err)
{
	unwinder_hurry(run->pipeline->unwinder, &run->recorder.client);
	recorder_end(&run->recorder);
	/* Whatever fails here fails again below. */
	(void)run_publish(run, false, NULL);
	return sink_close(run->recorder.sink, warnings, err);
}
