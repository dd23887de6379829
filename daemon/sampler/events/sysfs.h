/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Events as a PMU describes them in sysfs. Its folder format/ says which bits each term sets, and
 * events/ gives names to lists of terms.
 */

#include "daemon/sampler/events/event.h"
#include "daemon/sampler/events/machine.h"

/* Resolves PMU/TERMS/. Fails with -EINVAL; a PMU that only other machines have is unsupported. */
int sysfs_resolve(struct machine *machine, const char *pmu_name, const char *terms,
                  struct event *event, struct error *err);

/* Resolves a name from any PMU's events/. Returns 1, or 0 if none has it, or -EINVAL. */
int sysfs_resolve_name(struct machine *machine, const char *name, struct event *event,
                       struct error *err);

/* Sets a term in each part of an event, as its PMU's format says. */
int sysfs_set_term(struct machine *machine, const char *term, uint64_t value, struct event *event,
                   struct error *err);

void sysfs_visit(struct machine *machine, const struct event_visitor *visitor);
