/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The events that have one name on every machine: hardware, cache, software and raw ones. */

#include "daemon/sampler/events/event.h"
#include "daemon/sampler/events/machine.h"

/*
 * Returns whether the name is one of them, and then sets the event's base and parts: one for each
 * kind of core, or just for `only` if that is not NULL.
 */
bool generic_resolve(struct machine *machine, const char *name, const struct pmu *only,
                     struct event *event);

/* The name of a hardware or software event, or NULL. */
const char *generic_name(uint32_t type, uint64_t config);

void generic_visit(const struct event_visitor *visitor);
