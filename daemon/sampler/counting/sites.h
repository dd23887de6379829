/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * A list of events, open for counting at a number of sites: a CPU, a thread, or a thread on a CPU.
 * Reading them adds what is new, scaled for multiplexing, to sums by event and CPU.
 */

#include "daemon/sampler/events/event.h"

struct total {
	uint64_t count;
	uint64_t enabled_ns; /* both are 0 if the event cannot be multiplexed */
	uint64_t running_ns;
};

/* On one CPU, or on SCOPE_ANY_CPU. */
struct totals_row {
	int cpu;
	struct total whole[PROFILE_MAX_EVENTS];
	struct total recent[PROFILE_MAX_EVENTS]; /* since sites_begin_interval() */
};

struct site;

/* The caller sets the first three members, and zeroes the rest. */
struct sites {
	struct event_list *events;
	bool is_scaled[PROFILE_MAX_EVENTS];
	bool is_per_cpu;

	ARRAY(struct site *) open;
	struct totals_row all;
	ARRAY(struct totals_row) by_cpu; /* sorted; empty unless `is_per_cpu` */
};

void sites_deinit(struct sites *sites);

/* The sites of one thread are added one after the other. They count once they are enabled. */
int sites_add(struct sites *sites, const struct scope *scope, int cpu, struct error *err);
void sites_enable(struct sites *sites);

/* Closes the sites on a CPU. What they have counted since they were last read is dropped. */
void sites_remove_cpu(struct sites *sites, int cpu);

void sites_read(struct sites *sites);
void sites_begin_interval(struct sites *sites);
