/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Finds the form in which the kernel takes one event, by opening it. The kernel's codes say little,
 * so a cause is found by asking for less until it is content.
 */

#include "daemon/sampler/events/event.h"
#include "daemon/sampler/events/machine.h"

struct trial {
	struct machine *machine;
	struct scope scope;
	const struct cpuset *cpus;   /* those that are online and wanted */
	struct perf_event_attr base; /* as for event_attr() */
	bool wants_branches;
	bool has_fallback; /* from cycles to cpu-clock */

	/* scope_open(), or a test's kernel. */
	int (*open)(const struct scope *scope, const struct perf_event_attr *attr, int cpu,
	            int group_fd);
};

/*
 * Changes the event into what is granted, and its status with it. It stays open as `trial_fd`, so
 * that later trials find taken what it takes. `leader` is the first of its group that runs, or
 * NULL. Fails only for lack of descriptors or memory.
 */
int trial_run(const struct trial *trial, struct event *event, const struct event *leader);
