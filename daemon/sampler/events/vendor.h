/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * The names that CPU vendors give their events, from libpfm4. Its tables take megabytes, so it is
 * loaded only while a name needs it. This header stays clear of <linux/perf_event.h>, which
 * libpfm4's own copy of it clashes with.
 */

#include "daemon/sampler/events/machine.h"

enum vendor_answer {
	VENDOR_UNKNOWN,
	VENDOR_FOUND,
	VENDOR_OTHER_CPU, /* a real name, but not on this CPU */
	VENDOR_BAD_MASK,  /* the event is known, but not what follows it */
};

struct vendor_code {
	uint32_t type;
	uint64_t config[3];
	const char *complaint; /* with VENDOR_BAD_MASK; valid until the machine forgets its names */
};

/* Returns whether libpfm4 is there. */
bool vendor_load(struct machine *machine);
void vendor_free(struct vendor *vendor);

/* [PMU::]EVENT[:MASK]...[:MODIFIER=VALUE]... */
enum vendor_answer vendor_resolve(struct machine *machine, const char *name,
                                  struct vendor_code *ret);

/* Those of this CPU. */
void vendor_visit(struct machine *machine, const struct event_visitor *visitor);
