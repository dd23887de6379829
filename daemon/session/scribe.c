/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/session/scribe.h"

#include <xxhash.h>

static void follow_segment(struct scribe *scribe)
{
	if (scribe->generation == sink_generation(scribe->sink))
		return;
	scribe->generation = sink_generation(scribe->sink);
	scribe->token = ++*scribe->n_tokens;
	for (size_t i = 0; i < SCRIBE_N_TRAILS; i++)
		scribe->trails[i].thread = scribe->trails[i].depth = 0;
}

static uint32_t intern_frame(struct profile_writer *writer, const struct site *site)
{
	const struct function *function = site->function;
	uint32_t file = profile_writer_file(writer, &function->dso->file);

	return profile_writer_frame(writer, profile_writer_function(writer, file, function->name),
	                            site->address);
}

static inline uint32_t frame_of(const struct scribe *scribe, struct site *site)
{
	struct site_memo *memo = &site->memos[scribe->memo];

	if (memo->token != scribe->token)
		*memo = (struct site_memo){ scribe->token,
			                    intern_frame(sink_writer(scribe->sink), site) };
	return memo->frame;
}

uint32_t scribe_frame(struct scribe *scribe, struct site *site)
{
	follow_segment(scribe);
	return frame_of(scribe, site);
}

static uint32_t thread_of(struct profile_writer *writer, struct trail *trail,
                          const struct unwound *sample)
{
	uint64_t key = XXH3_64bits_withSeed(sample->thread_name, sizeof(sample->thread_name),
	                                    sample->persona->key + sample->tid);

	if (trail->thread == 0 || trail->thread_key != key) {
		uint32_t process = profile_writer_process(writer, &sample->persona->process);

		trail->thread =
			profile_writer_thread(writer, process, sample->tid, sample->thread_name);
		trail->thread_key = key;
	}
	return trail->thread;
}

static uint32_t path_of(const struct scribe *scribe, struct trail *trail,
                        const struct unwound *sample)
{
	struct profile_writer *writer = sink_writer(scribe->sink);
	uint32_t path = 0;

	for (uint32_t depth = 0; depth < sample->n_sites; depth++) {
		uint32_t frame = frame_of(scribe, sample->sites[sample->n_sites - 1 - depth]);

		if (depth < trail->depth && trail->steps[depth].frame == frame) {
			path = trail->steps[depth].path;
			continue;
		}
		path = profile_writer_path(writer, path, frame);
		if (depth < SCRIBE_TRAIL_DEPTH) {
			trail->steps[depth].frame = frame;
			trail->steps[depth].path = path;
			trail->depth = depth + 1;
		}
	}
	return path;
}

struct profile_sample scribe_sample(struct scribe *scribe, const struct unwound *sample)
{
	struct trail *trail = &scribe->trails[sample->tid % SCRIBE_N_TRAILS];

	follow_segment(scribe);
	return (struct profile_sample){
		.time_ns = sample->time_ns,
		.count = 1,
		.value = sample->value,
		.thread = thread_of(sink_writer(scribe->sink), trail, sample),
		.cpu = sample->cpu,
		.event = sample->event,
		.path = path_of(scribe, trail, sample),
		.state = sample->state,
	};
}
