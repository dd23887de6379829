/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Tracepoints, as SUBSYSTEM:NAME. Their numbers are in tracefs, which as a rule only root reads. */

#include "daemon/sampler/events/event.h"
#include "daemon/sampler/events/machine.h"

/* Returns 0, or why tracefs cannot be read. */
int tracepoint_load(struct machine *machine);

/* Returns whether there is such a tracepoint, and then sets the event's base and part. */
bool tracepoint_resolve(struct machine *machine, const char *name, struct event *event);

void tracepoint_visit(struct machine *machine, const struct event_visitor *visitor);
