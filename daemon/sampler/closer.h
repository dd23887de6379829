/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Closes descriptors on a thread of their own. The kernel removes uprobes one at a time, and waits
 * for an RCU grace period with each, so a session's can take far longer than the loop may stop.
 */

#include "common/array.h"

struct closer_fds {
	ARRAY_MEMBERS(int);
};

/* Takes the descriptors, and leaves `fds` empty. Without a thread, it closes them itself. */
void closer_start(struct closer_fds *fds);
