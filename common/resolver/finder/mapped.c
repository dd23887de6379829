/* SPDX-License-Identifier: Apache-2.0 */
#include "common/resolver/finder/mapped.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "common/clock.h"
#include "common/resolver/finder/handle.h"
#include "common/resolver/finder/maps.h"

#define MAX_VDSO_BYTES (256 * KIB)

static bool is_wanted(const struct finder_request *request, uint64_t device, uint64_t inode)
{
	return device == request->mapping.device && inode == request->mapping.inode;
}

static bool find_own_mapping(uint64_t start, struct finder_mapping *ret)
{
	CLEANUP(maps_close) struct maps maps = { 0 };

	if (maps_open(&maps, (uint32_t)getpid()) < 0)
		return false;
	for (struct maps_line line; maps_next(&maps, &line);) {
		if (line.mapping.start == start) {
			*ret = line.mapping;
			return true;
		}
	}
	return false;
}

/*
 * On overlayfs and btrfs, stat() and a mapping give different numbers for one file. So map it, and
 * see what the kernel calls it then.
 */
static bool maps_as_wanted(const struct finder_request *request, const struct handle *handle)
{
	struct finder_mapping own;
	struct statfs system;

	if (fstatfs(handle->fd, &system) < 0 ||
	    (system.f_type != OVERLAYFS_SUPER_MAGIC && system.f_type != BTRFS_SUPER_MAGIC))
		return false;

	CLEANUP_FD int fd = handle_read(handle);
	void *page = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	if (page == MAP_FAILED)
		return false;

	bool is_found = find_own_mapping((uintptr_t)page, &own);
	(void)munmap(page, 1);
	return is_found && is_wanted(request, own.device, own.inode);
}

static bool is_the_file(const struct finder_request *request, const struct handle *handle)
{
	return request->mapping.inode == 0 ||
	       is_wanted(request, handle->status.st_dev, handle->status.st_ino) ||
	       maps_as_wanted(request, handle);
}

static bool reach_by_path(const struct finder_request *request, uint32_t tid, const char *path,
                          struct handle *handle)
{
	CLEANUP_FD int root_fd = handle_open_root(tid);

	/* The kernel's path has no links in it, so one that is there now was put in the way. */
	return root_fd >= 0 && handle_resolve(handle, root_fd, path, RESOLVE_NO_SYMLINKS) == 0 &&
	       is_the_file(request, handle);
}

static int follow_mapping(uint32_t tid, uint64_t start, uint64_t end, struct handle *handle)
{
	return handle_follow(handle, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, start, end);
}

static bool reach_by_mapping(const struct finder_request *request, uint32_t tid,
                             struct handle *handle)
{
	CLEANUP(maps_close) struct maps maps = { 0 };

	if (follow_mapping(tid, request->mapping.start, request->mapping.end, handle) == 0 &&
	    is_the_file(request, handle))
		return true;

	/* Unlike map_files, this link needs no privilege. */
	if (handle_follow(handle, "/proc/%u/exe", tid) == 0 && is_the_file(request, handle))
		return true;

	/* map_files goes by exact bounds, and mappings are split and joined without a record. */
	if (maps_open(&maps, tid) < 0)
		return false;
	for (struct maps_line line; maps_next(&maps, &line);)
		if (is_wanted(request, line.mapping.device, line.mapping.inode))
			return follow_mapping(tid, line.mapping.start, line.mapping.end, handle) ==
			               0 &&
			       is_the_file(request, handle);
	return false;
}

/*
 * The latest monotonic time at which a file can have been given this time stamp. Stamps come from
 * a clock that lags by up to a tick. One from the future was set by hand, and says nothing.
 */
static uint64_t latest_time_of(struct timespec stamp)
{
	uint64_t wall_ns = clock_read(CLOCK_REALTIME), now_ns = clock_now();
	uint64_t age_ns = wall_ns - clock_from_timespec(stamp);
	struct timespec tick = { 0 };

	(void)clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return age_ns > now_ns ? 0 : now_ns - age_ns + clock_from_timespec(tick);
}

/* Reaches the file, and says since when it has certainly held what it holds now. */
static bool reach(const struct finder_request *request, const char *path, struct handle *handle,
                  uint64_t *ret_since_ns)
{
	const uint32_t *witnesses = request->witnesses.ids;
	uint64_t mapped_ns = request->mapping.time_ns;

	/* Most files are where they were, and have not changed for a long time. */
	if (reach_by_path(request, 0, path, handle)) {
		*ret_since_ns = latest_time_of(handle->status.st_ctim);
		if (*ret_since_ns <= mapped_ns)
			return true;
	}

	/*
	 * Only ctime cannot be set back, but unlink(), rename() and chmod() move it too. That was
	 * what happened if the sampled process still runs the file, and its mtime is older.
	 */
	for (size_t i = 0; i < FINDER_N_WITNESSES && witnesses[i] != 0; i++) {
		if (!reach_by_mapping(request, witnesses[i], handle))
			continue;

		uint64_t changed_ns = latest_time_of(handle->status.st_ctim);
		uint64_t modified_ns = latest_time_of(handle->status.st_mtim);
		bool is_sampled_process = i < 2;
		*ret_since_ns = is_sampled_process ? MAX(modified_ns, MIN(changed_ns, mapped_ns))
		                                   : changed_ns;
		return true;
	}

	/* A short process in a container is gone, but its ancestors share its root. */
	for (size_t i = 0; i <= FINDER_N_WITNESSES; i++) {
		if (reach_by_path(request, i < FINDER_N_WITNESSES ? witnesses[i] : 0, path,
		                  handle)) {
			*ret_since_ns = latest_time_of(handle->status.st_ctim);
			return true;
		}
	}
	return false;
}

int mapped_find_file(const struct finder_request *request, const char *path,
                     struct finder_found *found)
{
	CLEANUP(handle_close) struct handle handle = HANDLE_NONE;

	if (!reach(request, path, &handle, &found->valid_since_ns))
		return -ENOENT;
	return handle_deliver(&handle, request, found);
}

/* A process with 32-bit addresses has another vDSO than the finder, and must lend its own. */
static int read_vdso(const struct finder_request *request, struct buffer *image)
{
	struct finder_mapping vdso = { .start = request->mapping.start,
		                       .end = request->mapping.end };
	char path[64];

	if (vdso.start > UINT32_MAX) {
		if (!find_own_mapping(getauxval(AT_SYSINFO_EHDR), &vdso))
			return -ENOENT;
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		return buffer_append(image, (const void *)vdso.start, vdso.end - vdso.start);
	}

	size_t size = MIN(vdso.end - vdso.start, MAX_VDSO_BYTES);
	if (array_reserve(image, size) < 0)
		return -ENOMEM;
	(void)snprintf(path, sizeof(path), "/proc/%u/mem", request->witnesses.ids[0]);

	CLEANUP_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || pread(fd, image->items, size, (off_t)vdso.start) != (ssize_t)size)
		return -ENOENT;
	image->n = size;
	return 0;
}

int mapped_find_vdso(const struct finder_request *request, struct finder_found *found)
{
	CLEANUP(handle_close) struct handle handle = HANDLE_NONE;
	CLEANUP_ARRAY struct buffer image = { 0 };

	int r = read_vdso(request, &image);
	if (r < 0)
		return r;

	handle.fd = memfd_create("vdso", MFD_CLOEXEC);
	if (handle.fd < 0)
		return error_last();
	r = io_write_all(handle.fd, image.items, image.n);
	if (r < 0)
		return r;

	/* It never changes, so every copy gets the same stamp. */
	handle.status.st_size = (off_t)image.n;
	return handle_deliver(&handle, request, found);
}
