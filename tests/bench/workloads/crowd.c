/* SPDX-License-Identifier: Apache-2.0 */
/*
 * crowd MS KIND N: spreads MS of CPU time over N processes, threads, mappings (the libraries 0.so,
 * 1.so, ...) or distinct stacks of one depth. It does so twice, and holds after each round.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

#include "workload.h"

#define DEPTH 16

static long n;
static long total_ms;

FRAME static void right(long path, int depth);

FRAME static void left(long path, int depth)
{
	if (depth == 0)
		spin_rounds(100000);
	else
		(path % 2 ? left : right)(path / 2, depth - 1);
}

FRAME static void right(long path, int depth)
{
	if (depth == 0)
		spin_rounds(100001);
	else
		(path % 2 ? left : right)(path / 2, depth - 1);
}

static void stacks(void)
{
	FOR_CPU_MS(total_ms)
		left(random() % n, DEPTH);
}

static void *take_a_share(void *unused)
{
	FOR_CPU_MS(total_ms / n)
		left(0, DEPTH);
	return NULL;
}

static void processes(void)
{
	for (long i = 0; i < n; i++)
		if (fork() == 0)
			_exit(take_a_share(NULL) != NULL);
	while (wait(NULL) > 0)
		continue;
}

static void threads(void)
{
	pthread_t *ids = calloc(n, sizeof(*ids));

	for (long i = 0; i < n; i++)
		CHECK(pthread_create(&ids[i], NULL, take_a_share, NULL) == 0);
	for (long i = 0; i < n; i++)
		CHECK(pthread_join(ids[i], NULL) == 0);
	free(ids);
}

static void mappings(void)
{
	for (long i = 0; i < n; i++) {
		char path[32];

		snprintf(path, sizeof(path), "./%ld.so", i);
		void (*enter)(long) = dlsym(dlopen(path, RTLD_NOW), "enter");
		CHECK(enter);
		enter(total_ms / n);
	}
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	total_ms = atol(argv[1]);
	n = atol(argv[3]);
	for (int round = 0; round < 2; round++) {
		if (strcmp(argv[2], "processes") == 0)
			processes();
		else if (strcmp(argv[2], "threads") == 0)
			threads();
		else if (strcmp(argv[2], "mappings") == 0)
			mappings();
		else
			stacks();
		hold();
	}
	return 0;
}
