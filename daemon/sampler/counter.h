/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* One event of a session, on all of its CPUs: it weighs the samples and tallies the rest. */

#include "common/warnings.h"
#include "daemon/sampler/events/event.h"
#include "daemon/sampler/member.h"
#include "daemon/sampler/sizing.h"

struct counter_cpu {
	struct counter *counter;
	struct stream *stream;
	struct reading latest;
	struct reading interval; /* the last in which it ran, by which samples are scaled */
	uint64_t read_at_ns;
};

struct counter {
	const struct event *event;
	uint32_t index; /* in the session */
	struct sizing sizing;
	bool is_inherited;
	bool is_scaled;
	void (*sample)(void *context, const struct record *record);
	void *context;

	ARRAY(struct counter_cpu *) cpus;
	struct profile_tally tally; /* since it was last taken */

	/* Since the start. */
	uint64_t sampled; /* the sum of the samples' periods, before scaling */
	uint64_t n_samples;
	uint64_t n_lost;
};

/* Takes `fd`, also on failure. It sets the handler in `options` itself. */
int counter_add_cpu(struct counter *counter, struct sampler *sampler, int fd,
                    struct stream_options options, struct error *err);
void counter_remove_cpu(struct counter *counter, struct sampler *sampler, uint32_t cpu);

/* Ends an interval of multiplexing where one is due, or else everywhere if `is_last`. */
void counter_read_times(struct counter *counter, uint64_t now_ns, bool is_last);

/* After the last drain: warns if the samples do not stand for what was counted. */
void counter_review(struct counter *counter, struct warnings *warnings);
