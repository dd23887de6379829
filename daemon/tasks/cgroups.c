/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/tasks/cgroups.h"

#include <fcntl.h>
#include <fts.h>
#include <mntent.h>
#include <sys/stat.h>

#include "common/io.h"
#include "common/text.h"

/* No record tells of a cgroup's removal, so the cache starts afresh when it holds this many. */
#define MAX_CACHED 16384

DEFINE_CLEANUP(FILE *, endmntent);
DEFINE_CLEANUP(FTS *, fts_close);

static int find_root(char ret[static PATH_MAX], struct error *err)
{
	CLEANUP(endmntent) FILE *mounts = setmntent("/proc/self/mounts", "re");

	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		if (strcmp(mount->mnt_type, "cgroup2") == 0) {
			(void)snprintf(ret, PATH_MAX, "%s", mount->mnt_dir);
			return 0;
		}
	}
	return error_set(err, -ENOTSUP, "this machine has no cgroup v2 hierarchy mounted");
}

static struct cgroup *cgroup_new(const char *path, size_t length)
{
	struct cgroup *cgroup = calloc(1, sizeof(*cgroup) + length + 1);

	if (cgroup) {
		cgroup->n_refs = 1;
		memcpy(cgroup->path, path, length);
		owner_from_path(cgroup->path, &cgroup->owner);
	}
	return cgroup;
}

void cgroup_unref(struct cgroup *cgroup)
{
	if (cgroup && --cgroup->n_refs == 0)
		free(cgroup);
}

/* The path in /proc/TID/cgroup after `label`, which names a hierarchy. */
static struct cgroup *read_membership(uint32_t tid, const char *label)
{
	CLEANUP_ARRAY struct buffer text = { 0 };
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%u/cgroup", tid);
	if (buffer_append(&text, "\n", 1) < 0 || io_read_file(AT_FDCWD, path, MIB, &text) < 0)
		return NULL;

	const char *found = strstr((const char *)text.items, label);
	if (!found)
		return NULL;
	found += strlen(label);
	return cgroup_new(found, strcspn(found, "\n"));
}

struct cgroup *cgroup_of_thread(uint32_t tid)
{
	struct cgroup *cgroup = read_membership(tid, "\n0::");

	return cgroup ? cgroup : read_membership(tid, ":name=systemd:");
}

void cgroups_init(struct cgroups *cgroups, bool is_live)
{
	char root[PATH_MAX];

	*cgroups = (struct cgroups){ .root_fd = -1, .has_ids = !is_live };
	if (!is_live || find_root(root, NULL) < 0)
		return;
	cgroups->root_fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	struct cgroup *in_v1 = read_membership((uint32_t)getpid(), "perf_event:");
	cgroups->has_ids = !in_v1;
	cgroup_unref(in_v1);
}

static void forget_all(struct cgroups *cgroups)
{
	ARRAY_FOREACH(entry, &cgroups->by_id)
		cgroup_unref(entry->object);
	registry_deinit(&cgroups->by_id);
}

void cgroups_deinit(struct cgroups *cgroups)
{
	forget_all(cgroups);
	fd_close(&cgroups->root_fd);
}

/* Takes over the reference. */
static struct cgroup *remember(struct cgroups *cgroups, uint64_t id, struct cgroup *cgroup)
{
	if (cgroups->by_id.n >= MAX_CACHED)
		forget_all(cgroups);
	if (cgroup && registry_add(&cgroups->by_id, id, cgroup) == 0)
		return cgroup;
	cgroup_unref(cgroup);
	return NULL;
}

void cgroups_learn(struct cgroups *cgroups, uint64_t id, const char *path)
{
	if (!registry_get(&cgroups->by_id, id))
		(void)remember(cgroups, id, cgroup_new(path, strlen(path)));
}

static ssize_t read_fd_path(int fd, char ret[static PATH_MAX])
{
	char link[64];

	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, ret, PATH_MAX);
}

/* A cgroup's id is also its folder's file handle. This needs CAP_DAC_READ_SEARCH. */
static struct cgroup *open_by_id(int root_fd, uint64_t id)
{
	enum {
		FILEID_KERNFS = 0xfe
	};
	union {
		struct file_handle header;
		char room[sizeof(struct file_handle) + sizeof(id)];
	} handle = { .header = { .handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS } };
	char root[PATH_MAX], folder[PATH_MAX];

	memcpy(handle.room + sizeof(handle.header), &id, sizeof(id));
	CLEANUP_FD int fd = open_by_handle_at(root_fd, &handle.header, O_PATH | O_CLOEXEC);
	if (fd < 0)
		return NULL;

	ssize_t root_length = read_fd_path(root_fd, root), length = read_fd_path(fd, folder);
	if (root_length < 0 || length < root_length)
		return NULL;
	return length == root_length
	               ? cgroup_new("/", 1)
	               : cgroup_new(folder + root_length, (size_t)(length - root_length));
}

/* Right only if the thread has not moved since the sample, which the folder's inode tells. */
static struct cgroup *open_by_thread(int root_fd, uint64_t id, uint32_t tid)
{
	struct cgroup *cgroup = cgroup_of_thread(tid);
	struct stat status;

	if (cgroup && cgroup->path[0] == '/' &&
	    fstatat(root_fd, cgroup->path + 1, &status, AT_EMPTY_PATH) == 0 && status.st_ino == id)
		return cgroup;
	cgroup_unref(cgroup);
	return NULL;
}

struct cgroup *cgroups_find(struct cgroups *cgroups, uint64_t id, uint32_t tid)
{
	if (id == 0 || !cgroups->has_ids)
		return NULL;

	struct cgroup *cgroup = registry_get(&cgroups->by_id, id);
	if (!cgroup && cgroups->root_fd >= 0) {
		cgroup = open_by_thread(cgroups->root_fd, id, tid);
		if (!cgroup)
			cgroup = open_by_id(cgroups->root_fd, id);
		/* Remember a failure too, so that it is not repeated for each sample. */
		cgroup = remember(cgroups, id, cgroup ? cgroup : cgroup_new("", 0));
	}
	return cgroup && cgroup->path[0] ? cgroup : NULL;
}

static void place_set(struct cgroup_place *place, const char *folder, const char *root)
{
	(void)snprintf(place->folder, sizeof(place->folder), "%s", folder);
	place->path = folder[strlen(root)] ? place->folder + strlen(root) : "/";
}

int cgroups_locate_path(const char *typed, struct cgroup_place *ret, struct error *err)
{
	char root[PATH_MAX], joined[2 * PATH_MAX], folder[PATH_MAX];

	int r = find_root(root, err);
	if (r < 0)
		return r;

	/* "/." makes it fail on a file. */
	bool is_folder = owner_path_is_within(typed, root);
	(void)snprintf(joined, sizeof(joined), "%s/%s/.", is_folder ? "" : root, typed);
	if (!realpath(joined, folder) || !owner_path_is_within(folder, root)) {
		const char *path = is_folder ? typed + strlen(root) : typed;

		(void)snprintf(ret->folder, sizeof(ret->folder), "/%s", path + strspn(path, "/"));
		for (size_t n = strlen(ret->folder); n > 1 && ret->folder[n - 1] == '/'; n--)
			ret->folder[n - 1] = '\0';
		ret->path = ret->folder;
		return error_set(err, -ENOENT, "there is no cgroup %s under %s", typed, root);
	}
	place_set(ret, folder, root);
	return 0;
}

int cgroups_locate_unit(const char *typed, struct cgroup_place *ret, struct error *err)
{
	char root[PATH_MAX], unit[NAME_MAX + 1];
	struct text_nearest nearest = { .typed = unit };
	int best_level = INT_MAX;

	int r = find_root(root, err);
	if (r < 0)
		return r;
	owner_complete_unit(typed, unit);

	CLEANUP(fts_close)
	FTS *tree =
		fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info != FTS_D || entry->fts_level >= best_level)
			continue;
		if (owner_path_has_unit(entry->fts_path + strlen(root), unit)) {
			place_set(ret, entry->fts_path, root);
			best_level = entry->fts_level;
		} else if (strchr(entry->fts_name, '.')) {
			text_nearest_offer(&nearest, entry->fts_name);
		}
	}
	if (best_level < INT_MAX)
		return 0;
	return error_set(err, -ENOENT, "the unit %s is not running%s%s", unit,
	                 nearest.name[0] ? "; the nearest name is " : "", nearest.name);
}
