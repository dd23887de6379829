/* SPDX-License-Identifier: Apache-2.0 */
/*
 * watched N [held]: the main thread, another one and a child each write a variable N times, and ask
 * N times for their process group. Without N it prints the variable's address: build it -no-pie.
 */
#include <pthread.h>
#include <sys/wait.h>

#include "workload.h"

static volatile long variable;
static long n_times;

FRAME void *poke(void *unused)
{
	for (long i = 0; i < n_times; i++) {
		variable = i;
		CHECK(getpgid(0) >= 0);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 2)
		return printf("%p\n", (void *)&variable) < 0;
	n_times = atol(argv[1]);
	if (argc > 2)
		hold();

	poke(NULL);
	CHECK(pthread_create(&thread, NULL, poke, NULL) == 0 && pthread_join(thread, NULL) == 0);
	if (fork() == 0)
		_exit(poke(NULL) != NULL);
	CHECK(wait(NULL) > 0);
	return 0;
}
