/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Looking up one address of one sample, in whatever holds the code. */

#include "daemon/tasks/tasks.h"
#include "daemon/unwind/atlas.h"

struct seeker {
	const struct tasks *tasks;
	const struct profile_process *process;
	uint32_t tid;
	uint16_t machine; /* EM_* */
	uint64_t time_ns;
	enum stack_state impatience; /* STACK_NONE while it can wait; else why it cannot */
};

/*
 * With a site and no cause, all is well. With a cause, the walk cannot go on, and the site, if
 * there is one, says no more than which file it is. With neither, the answer has been asked for.
 */
struct spot {
	struct site *site;
	enum stack_state cause;
};

static inline bool spot_is_awaited(struct spot spot)
{
	return !spot.site && spot.cause == STACK_NONE;
}
