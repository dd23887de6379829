/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Gives a sample's thread and stack their ids in the segment that is being written. This is on the
 * sample path, so it remembers: each site its frame, and each thread its last stack, whose outer
 * part the next one usually shares.
 */

#include "daemon/session/sink.h"
#include "daemon/unwind/unwound.h"

#define SCRIBE_N_TRAILS 16
#define SCRIBE_TRAIL_DEPTH 128

/* A thread's last stack, from the root. */
struct trail {
	uint64_t thread_key;
	uint32_t thread;
	uint32_t depth;
	struct {
		uint32_t frame;
		uint32_t path;
	} steps[SCRIBE_TRAIL_DEPTH];
};

/* The first three members are the owner's to set; the rest start as zeroes. */
struct scribe {
	struct sink *sink;
	uint32_t *n_tokens; /* shared by all scribes that see the same sites */
	size_t memo;        /* which of a site's memos it uses */

	uint64_t generation;
	uint32_t token;
	struct trail trails[SCRIBE_N_TRAILS];
};

uint32_t scribe_frame(struct scribe *scribe, struct site *site);

/* The sample as a row of the profile. */
struct profile_sample scribe_sample(struct scribe *scribe, const struct unwound *sample);
