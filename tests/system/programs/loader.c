/* SPDX-License-Identifier: Apache-2.0 */
/*
 * loader MS STEP...: does as it is told with libraries built from plugin.c.
 *
 *	PATH	loads a library		first, second	calls the last one from that function
 *	close	unloads it		where		prints where it is
 *	hold	waits for the test	fork		goes on in a child, which it waits for
 *	unlink	removes its file	memfd		loads a copy of it, from memory
 *	pin	locks all into memory
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "workload.h"

static void *library;
static void (*enter)(long ms);

FRAME void first(long ms)
{
	enter(ms);
}

FRAME void second(long ms)
{
	enter(ms);
}

static void load(const char *path)
{
	CHECK(library = dlopen(path, RTLD_NOW));
	CHECK(enter = dlsym(library, "enter"));
}

static void load_from_memory(const char *path)
{
	int fd = memfd_create("plugin", 0);
	char link[64];

	CHECK(sendfile(fd, open(path, O_RDONLY), NULL, 1 << 30) > 0);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	load(link);
	close(fd);
}

static void go_on_in_child(void)
{
	int status;

	if (fork() == 0)
		return;
	CHECK(wait(&status) > 0);
	_exit(status != 0);
}

int main(int argc, char **argv)
{
	const char *path = "";

	for (char **step = argv + 2; *step; step++) {
		if (strcmp(*step, "first") == 0)
			first(ms_from(argc, argv));
		else if (strcmp(*step, "second") == 0)
			second(ms_from(argc, argv));
		else if (strcmp(*step, "close") == 0)
			CHECK(dlclose(library) == 0);
		else if (strcmp(*step, "where") == 0)
			dprintf(STDOUT_FILENO, "%p\n", (void *)enter);
		else if (strcmp(*step, "hold") == 0)
			hold();
		else if (strcmp(*step, "fork") == 0)
			go_on_in_child();
		else if (strcmp(*step, "unlink") == 0)
			CHECK(unlink(path) == 0);
		else if (strcmp(*step, "pin") == 0)
			CHECK(mlockall(MCL_CURRENT) == 0);
		else if (strcmp(*step, "memfd") == 0)
			load_from_memory(path);
		else
			load(path = *step);
	}
	/* A library's destructors cannot run once the test has cut its file short. */
	_exit(0);
}
