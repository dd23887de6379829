/* SPDX-License-Identifier: Apache-2.0 */
#include "common/resolver/finder/maps.h"

#include <sys/sysmacros.h>

#include "common/proc.h"

int maps_open(struct maps *maps, uint32_t tid)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%u/maps", tid);
	*maps = (struct maps){ .file = fopen(path, "re") };
	return maps->file ? 0 : error_last();
}

void maps_close(struct maps *maps)
{
	if (maps->file)
		(void)fclose(maps->file);
	free(maps->line);
	*maps = (struct maps){ 0 };
}

/* A number, and the separator after it. */
static uint64_t take_number(char **at, int base)
{
	uint64_t value = strtoull(*at, at, base);

	*at += **at != '\0';
	return value;
}

/* The kernel writes a newline in a path as \012, and escapes nothing else. */
static void restore_newlines(char *path)
{
	path[strcspn(path, "\n")] = '\0';
	for (char *at = path; (at = strstr(at, "\\012")); at++) {
		*at = '\n';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
}

bool maps_next(struct maps *maps, struct maps_line *ret)
{
	if (getline(&maps->line, &maps->capacity, maps->file) < 0)
		return false;

	char *at = maps->line;
	ret->mapping.start = take_number(&at, 16);
	ret->mapping.end = take_number(&at, 16);
	if (strnlen(at, sizeof("rwxp")) < sizeof("rwxp"))
		return false;
	ret->is_executable = at[2] == 'x';
	at += sizeof("rwxp");
	ret->mapping.offset = take_number(&at, 16);

	unsigned device_major = (unsigned)take_number(&at, 16);
	ret->mapping.device = makedev(device_major, (unsigned)take_number(&at, 16));
	ret->mapping.inode = take_number(&at, 10);
	at += strspn(at, " ");
	restore_newlines(at);
	ret->path = at;
	return true;
}

static bool read_exe(uint32_t tid, char ret[static PATH_MAX])
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%u/exe", tid);
	ssize_t length = readlink(path, ret, PATH_MAX - 1);
	ret[MAX(length, 0)] = '\0';
	return length > 0;
}

/* A thread that still has the address space, since the leader may have ended; else the leader. */
static uint32_t choose_thread(uint32_t pid, char ret_exe[static PATH_MAX])
{
	if (read_exe(pid, ret_exe))
		return pid;

	CLEANUP(closedir) DIR *folder = proc_open_threads(pid);
	for (uint32_t tid; folder && (tid = proc_next_id(folder)) != 0;)
		if (tid != pid && read_exe(tid, ret_exe))
			return tid;
	return pid;
}

int maps_describe_process(const struct finder_request *request, struct buffer *reply)
{
	CLEANUP(maps_close) struct maps maps = { 0 };
	struct finder_process process = { 0 };
	uint32_t pid = request->witnesses.ids[0];
	size_t header_at = reply->n;
	char exe[PATH_MAX];

	int r = proc_read_start_time(pid, &process.start_boot_ns);
	if (r < 0)
		return r;
	r = maps_open(&maps, choose_thread(pid, exe));
	if (r < 0)
		return r;
	if (buffer_append(reply, &process, sizeof(process)) < 0 ||
	    buffer_append(reply, exe, strlen(exe) + 1) < 0)
		return -ENOMEM;

	for (struct maps_line line; maps_next(&maps, &line);) {
		size_t length = strnlen(line.path, PATH_MAX);

		if (!line.is_executable || line.mapping.end <= request->process.from_address)
			continue;
		if (reply->n + sizeof(line.mapping) + length + 1 > FINDER_MAX_PACKET_BYTES) {
			process.next_address = line.mapping.start;
			break;
		}
		if (buffer_append(reply, &line.mapping, sizeof(line.mapping)) < 0 ||
		    buffer_append(reply, line.path, length) < 0 || buffer_append(reply, "", 1) < 0)
			return -ENOMEM;
	}
	memcpy(reply->items + header_at, &process, sizeof(process));
	return 0;
}
