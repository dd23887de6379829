/* SPDX-License-Identifier: Apache-2.0 */
/*
 * generated MS SCENE: runs x86-64 code that it wrote itself, which keeps a frame pointer and calls
 * leaf(). The scenes hold at their end, and the test removes the perf map.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

typedef void code(long ms, void (*callee)(long));

/* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
static const char bytes[] = "\x55\x48\x89\xe5\xff\xd6\x5d\xc3";

FRAME void leaf(long ms)
{
	spin(ms);
}

static code *generate(void)
{
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED);
	memcpy(page, bytes, sizeof(bytes));
	CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
	return page;
}

static void announce(code *function, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "a");
	CHECK(map);
	fprintf(map, "%lx %zx %s\n", (unsigned long)function, sizeof(bytes), name);
	CHECK(fclose(map) == 0);
}

FRAME void unnamed(long ms)
{
	code *function = generate();

	hold();
	function(ms, leaf);
	hold();
}

FRAME void named(long ms)
{
	code *function = generate();

	announce(function, "script:hot; loop");
	function(ms, leaf);
	hold();
}

FRAME void second_leaf(long ms)
{
	spin(ms);
}

FRAME void renamed(long ms)
{
	code *function = generate();

	announce(function, "old_code");
	function(ms, leaf);
	hold();
	announce(function, "new_code");
	function(ms, second_leaf);
	hold();
}

/* The same code, from a file that is not ELF. */
FRAME void from_plain_file(long ms)
{
	int fd = open("plain", O_RDWR | O_CREAT, 0600);

	CHECK(write(fd, bytes, sizeof(bytes)) > 0);
	/* Time stamps lag by up to a tick, so until then nothing proves what the file holds. */
	usleep(30000);
	for (int i = 0; i < 50; i++) {
		code *function = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

		CHECK(function != MAP_FAILED);
		function(ms / 50, leaf);
	}
}

int main(int argc, char **argv)
{
	SCENE(unnamed);
	SCENE(named);
	SCENE(renamed);
	SCENE(from_plain_file);
	return 2;
}
