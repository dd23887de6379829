/* SPDX-License-Identifier: Apache-2.0 */
/* calls CASE: makes a known number of calls to the functions traced_*. */
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

static jmp_buf escape;

FRAME void traced_leaf(void)
{
	spin_rounds(20000);
}

FRAME void traced_sleep(void)
{
	usleep(20000);
}

FRAME void traced_down(int depth)
{
	if (depth > 1)
		traced_down(depth - 1);
}

FRAME void traced_jump(void)
{
	longjmp(escape, 1);
}

FRAME void traced_catch(void)
{
	if (setjmp(escape) == 0)
		traced_jump();
}

FRAME void traced_exit(void)
{
	exit(0);
}

FRAME void *quarter(void *unused)
{
	for (int i = 0; i < 250; i++)
		traced_leaf();
	return NULL;
}

/* 1,000 calls, from two threads in each of two processes. */
static void spread(void)
{
	pid_t child = fork();
	pthread_t thread;

	CHECK(child >= 0 && pthread_create(&thread, NULL, quarter, NULL) == 0);
	quarter(NULL);
	CHECK(pthread_join(thread, NULL) == 0);
	CHECK(child == 0 || waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "spread") == 0) {
		spread();
		return 0;
	}
	traced_sleep();
	traced_down(100);
	for (int i = 0; i < 10; i++)
		traced_catch();
	traced_exit();
}
