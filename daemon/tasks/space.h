/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * A process's executable mappings. A space is shared, by forks and by waiting samples, and is
 * copied before a shared one changes, so each holder keeps the mappings of its own time.
 */

#include "daemon/sampler/record.h"
#include "daemon/tasks/files.h"

#define SPACE_MAX_MAPPINGS 16384

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t time_ns;
	struct file *file; /* NULL if there was no room to remember it */
};

enum origin_state {
	ORIGIN_UNREAD,
	ORIGIN_READING,
	ORIGIN_ARRIVED, /* read, but the records up to `read_ns` may yet show an exec before it */
	ORIGIN_READ,
	ORIGIN_FAILED,
};

/* What a process had mapped before its records were followed. It is read from /proc. */
struct origin {
	uint32_t n_refs;
	uint32_t pid;
	enum origin_state state;
	uint64_t read_ns;
	uint64_t start_boot_ns;
	struct space *space;
};

struct space {
	uint32_t n_refs;
	ARRAY(struct mapping) mappings; /* in order, and apart */
	struct origin *origin;          /* what lies beneath them, or NULL */
	struct file *exe;               /* NULL until the first mapping, and with an origin */
};

/* These return NULL without memory, and everything else here takes NULL for an empty space. */
struct space *space_new(void);
struct space *space_new_unread(uint32_t pid);

void space_unref(struct space *space);
void origin_unref(struct origin *origin);

static inline struct space *space_ref(struct space *space)
{
	if (space)
		space->n_refs++;
	return space;
}

/*
 * Lays a mapping over what was there, in *space or in a copy that replaces it. If it is full,
 * or all spaces together are, it forgets its other mappings first. One that cannot be changed
 * becomes NULL: an outdated mapping would give wrong names.
 */
void space_map(struct space **space, struct files *files, const struct record_mmap *mmap,
               uint64_t time_ns);

struct space_range {
	uint64_t start;
	uint64_t end;
};

/*
 * Valid as long as the reference to the space. `ret_range` may be NULL; it gets the addresses
 * around this one that give the same mapping, of which later ones may cover parts.
 */
const struct mapping *space_find(const struct space *space, uint64_t address,
                                 struct space_range *ret_range);

/* Or NULL. */
struct file *space_exe(const struct space *space);

static inline bool origin_is_pending(const struct origin *origin)
{
	return origin && origin->state < ORIGIN_READ;
}
