/* SPDX-License-Identifier: Apache-2.0 */
/* frames MS SCENE: the kinds of frame that a compiler makes. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>

#include "workload.h"

static long late_ms;
static jmp_buf landing;

FRAME void leaf(long ms)
{
	spin(ms);
}

FRAME void descend(long ms, int depth)
{
	if (depth > 1)
		descend(ms, depth - 1);
	else
		leaf(ms);
}

FRAME void deep(long ms)
{
	descend(ms, 700);
}

FRAME void too_deep(long ms)
{
	descend(ms, 1500);
}

/* A copy of the stack ends at the first page that was never touched, so these touch theirs. */
FRAME void large(long ms)
{
	char local[24 * 1024] = { 0 };

	KEEP(local);
	leaf(ms);
}

FRAME void huge(long ms)
{
	char local[200 * 1024] = { 0 };

	KEEP(local);
	leaf(ms);
}

FRAME void untouched(long ms)
{
	char local[20 * 1024];

	KEEP(local);
	leaf(ms);
}

FRAME void variable(long ms)
{
	KEEP(alloca(100 + ms % 1000));
	leaf(ms);
}

/* With both, gcc reaches the frame through a saved pointer, and the rule is an expression. */
FRAME void realigned(long ms)
{
	_Alignas(256) char aligned[256];

	KEEP(aligned);
	KEEP(alloca(100 + ms % 1000));
	leaf(ms);
}

FRAME __attribute__((noreturn)) void last_words(long ms)
{
	leaf(ms);
	exit(0);
}

/* The call is its last instruction, so it returns to whatever comes next. */
FRAME void never_returns(long ms)
{
	last_words(ms);
}

FRAME long tiny(long n)
{
	return n + 1;
}

FRAME long saves_registers(long a, long b, long c, long d, long e)
{
	if (a % 4 == 0)
		return b;
	return tiny(a) + tiny(b) * tiny(c) + tiny(d) * tiny(e) + a;
}

FRAME long realigns_briefly(long n)
{
	_Alignas(64) char aligned[64];

	KEEP(aligned);
	KEEP(alloca(n % 64));
	return tiny(n);
}

/* Nearly every sample lands in a prologue or an epilogue. */
FRAME void prologues(long ms)
{
	FOR_CPU_MS(ms)
		for (long i = 0; i < 50000; i++)
			realigns_briefly(saves_registers(i, i, i, i, i));
}

FRAME int compare(const void *a, const void *b)
{
	leaf(*(const long *)a);
	return 0;
}

FRAME void callback(long ms)
{
	long items[] = { ms, ms };

	qsort(items, 2, sizeof(items[0]), compare);
}

FRAME void jump_back(void)
{
	longjmp(landing, 1);
}

FRAME void after_longjmp(long ms)
{
	if (setjmp(landing) == 0)
		jump_back();
	leaf(ms);
}

FRAME void *thread_main(void *ms)
{
	leaf((long)ms);
	return NULL;
}

FRAME void thread(long ms)
{
	pthread_t id;

	CHECK(pthread_create(&id, NULL, thread_main, (void *)ms) == 0);
	CHECK(pthread_join(id, NULL) == 0);
}

FRAME void farewell(void)
{
	leaf(late_ms);
}

FRAME void at_exit(long ms)
{
	late_ms = ms;
	CHECK(atexit(farewell) == 0);
}

/* While vfork() runs, its return address is in a register. */
FRAME void vforks(long ms)
{
	FOR_CPU_MS(ms) {
		pid_t child = vfork();

		if (child == 0)
			_exit(0);
		CHECK(waitpid(child, NULL, 0) == child);
	}
}

FRAME void clocks(long ms)
{
	struct timespec now;

	FOR_CPU_MS(ms)
		for (int i = 0; i < 5000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void system_calls(long ms)
{
	static char bytes[1 << 20];
	FILE *zeros = fopen("/dev/zero", "r");

	FOR_CPU_MS(ms)
		for (int i = 0; i < 10; i++)
			CHECK(read(fileno(zeros), bytes, sizeof(bytes)) > 0);
}

int main(int argc, char **argv)
{
	SCENE(deep);
	SCENE(too_deep);
	SCENE(large);
	SCENE(huge);
	SCENE(untouched);
	SCENE(variable);
	SCENE(realigned);
	SCENE(never_returns);
	SCENE(prologues);
	SCENE(callback);
	SCENE(after_longjmp);
	SCENE(thread);
	SCENE(at_exit);
	SCENE(vforks);
	SCENE(clocks);
	SCENE(system_calls);
	return 2;
}
