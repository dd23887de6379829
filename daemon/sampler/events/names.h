/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Looks an event's name up in each of the places that may know it, the cheapest first. */

#include "daemon/sampler/events/event.h"
#include "daemon/sampler/events/machine.h"

/*
 * Sets the event's base and parts; or its base and EVENT_UNSUPPORTED, if the name is good only on
 * other machines. Fails with -EINVAL and suggests the nearest name. `unit_mask` is OProfile's, a
 * number or a name, or NULL.
 */
int names_resolve(struct machine *machine, const char *name, const char *unit_mask,
                  struct event *event, struct error *err);

/* Every name that this machine knows, whether it can count the event or not. */
void names_visit(struct machine *machine, const struct event_visitor *visitor);
