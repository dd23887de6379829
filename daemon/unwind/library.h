/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Says which content a mapped file had when a sample was taken, and what is at an offset of it.
 *
 * A mapping names a device and an inode, but inodes are reused and files are rewritten in place.
 * So each file has a shelf of images, and each image has a time for which it is vouched: from the
 * file's last change until the finder last looked. A mapping that is newer sends the finder to
 * look again, once for all the samples of a drain. A sample that no image vouches for gets no name.
 */

#include "daemon/unwind/image.h"
#include "daemon/unwind/lookup.h"

enum library_source {
	LIBRARY_LIVE,
	LIBRARY_RECORDED_HERE,      /* inodes mean something, where there is no build ID */
	LIBRARY_RECORDED_ELSEWHERE, /* only a build ID can vouch for a file */
};

struct library {
	struct agents *agents;
	enum library_source source;
	struct registry shelves;
	struct idmap failures; /* the mappings whose files were lately not to be found, and why */
	struct idmap stalled;  /* the second until which a device or a file is left alone */
	uint64_t next_pardon_ns;
};

/* The agents have been dismissed. */
void library_deinit(struct library *library);

/* The cause is STACK_NO_RULE if the file is not ELF. */
struct spot library_find(struct library *library, const struct seeker *seeker,
                         const struct mapping *mapping, uint64_t address);

/*
 * Lets go of the files that are not in use, so that they can be unmounted, and forgets what was
 * used longest ago until the atlases fit the budget. Nothing is left to images_ask().
 */
void library_tidy(struct library *library, uint64_t now_ns, size_t budget_bytes);
