/* SPDX-License-Identifier: Apache-2.0 */
/*
 * waits MS SCENE: threads that wait in known ways. A loaded machine stretches every wait, so each
 * scene prints what it has measured itself, as lines of NAME NANOSECONDS.
 */
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

#include "workload.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];
static long scene_ms;

INLINE long long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The time of the clock less this thread's CPU time: it advances only while the thread waits. */
INLINE long long waited_ns(void)
{
	long long cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	return clock_ns(CLOCK_MONOTONIC) - cpu_ns;
}

#define MEASURE(name, clock, statement) \
	do { \
		long long start_ns = clock; \
		statement; \
		printf("%s %lld\n", name, clock - start_ns); \
	} while (0)

#define WAITED(name, statement) MEASURE(name, waited_ns(), statement)
#define LIVED(name, statement) MEASURE(name, clock_ns(CLOCK_MONOTONIC), statement)

static pthread_t start(void *(*function)(void *), const char *name)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, function, (void *)name) == 0);
	return thread;
}

static void begin(long ms)
{
	scene_ms = ms;
	CHECK(pipe(there) == 0 && pipe(back) == 0);
}

static void stay_on_this_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
}

#define PUT(pipe) CHECK(write((pipe)[1], "", 1) == 1)
#define GET(pipe) CHECK(read((pipe)[0], &(char){ 0 }, 1) == 1)

FRAME static void in_sleep(long ms)
{
	usleep(1000 * ms);
}

FRAME static void in_mutex(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

FRAME static void in_pipe(void)
{
	GET(there);
}

static void *keep_waiting(void *name)
{
	pthread_mutex_lock(&lock);
	PUT(back);
	usleep(1000 * 2 * scene_ms);
	pthread_mutex_unlock(&lock);
	usleep(1000 * 3 * scene_ms);
	PUT(there);
	return NULL;
}

FRAME static void three_callers(long ms)
{
	begin(ms);
	WAITED("in_sleep", in_sleep(ms));

	pthread_t other = start(keep_waiting, NULL);
	GET(back);
	WAITED("in_mutex", in_mutex());
	WAITED("in_pipe", in_pipe());
	pthread_join(other, NULL);
}

static void *compute(void *name)
{
	prctl(PR_SET_NAME, name);
	WAITED((char *)name, spin(scene_ms));
	return NULL;
}

FRAME static void rivals(long ms)
{
	begin(ms);
	stay_on_this_cpu();

	pthread_t first = start(compute, "first"), second = start(compute, "second");
	pthread_join(first, NULL);
	pthread_join(second, NULL);
}

static void *live(void *name)
{
	prctl(PR_SET_NAME, name);
	LIVED((char *)name, for (long ms = 0; ms < scene_ms; ms += 20) {
		if (strcmp(name, "sleeper") == 0) {
			usleep(20000);
		} else if (strcmp(name, "worker") == 0) {
			spin(20);
		} else {
			pthread_mutex_lock(&lock);
			spin(5);
			pthread_mutex_unlock(&lock);
			usleep(7000);
		}
	});
	return NULL;
}

FRAME static void mixed(long ms)
{
	static const char *const names[] = { "sleeper", "worker", "locker1", "locker2" };
	pthread_t threads[4];

	begin(ms);
	for (int i = 0; i < 4; i++)
		threads[i] = start(live, names[i]);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

FRAME static void pong(void)
{
	for (char byte; read(there[0], &byte, 1) == 1;)
		PUT(back);
}

static void *answer(void *name)
{
	prctl(PR_SET_NAME, name);
	WAITED("pong", pong());
	return NULL;
}

FRAME static void ping(long n_rounds)
{
	for (long i = 0; i < n_rounds; i++) {
		PUT(there);
		GET(back);
	}
}

FRAME static void ping_for(long ms)
{
	for (long long end_ns = clock_ns(CLOCK_MONOTONIC) + ms * 1000000;
	     clock_ns(CLOCK_MONOTONIC) < end_ns;)
		ping(100);
}

static pthread_t begin_game(long ms, void *(*player)(void *))
{
	begin(ms);
	stay_on_this_cpu();
	return start(player, "pong");
}

static void end_game(pthread_t other)
{
	close(there[1]);
	pthread_join(other, NULL);
}

FRAME static void ping_pong(long ms)
{
	pthread_t other = begin_game(ms, answer);

	WAITED("ping", ping_for(ms));
	end_game(other);
}

/* For the benchmark: MS is a number of rounds. */
FRAME static void rounds(long n_rounds)
{
	pthread_t other = begin_game(0, answer);

	LIVED("rounds", ping(n_rounds));
	end_game(other);
}

FRAME static void rare_caller(long ms)
{
	in_sleep(ms);
}

FRAME static void one_long_wait(long ms)
{
	pthread_t other = begin_game(ms, answer);

	ping_for(ms);
	WAITED("rare_caller", rare_caller(ms));
	ping_for(ms);
	end_game(other);
}

/* Answers every thirteenth request late: with its own, a cycle of 26 switches. */
static void *answer_by_turns(void *name)
{
	prctl(PR_SET_NAME, name);
	for (long i = 0; read(there[0], &(char){ 0 }, 1) == 1; i++) {
		spin_rounds(i % 13 == 0 ? 300000 : 10000);
		PUT(back);
	}
	return NULL;
}

/* These two differ in nothing but their addresses. */
FRAME static void slow_turn(void)
{
	PUT(there);
	GET(back);
}

FRAME static void fast_turn(void)
{
	PUT(there);
	GET(back);
}

FRAME static void turns(long ms)
{
	pthread_t other = begin_game(ms, answer_by_turns);
	long long sums_ns[2] = { 0 }, end_ns = clock_ns(CLOCK_MONOTONIC) + ms * 1000000;

	while (clock_ns(CLOCK_MONOTONIC) < end_ns) {
		long long first_ns = waited_ns();

		slow_turn();

		long long second_ns = waited_ns();
		for (int i = 1; i < 13; i++)
			fast_turn();
		sums_ns[0] += second_ns - first_ns;
		sums_ns[1] += waited_ns() - second_ns;
	}
	printf("slow_turn %lld\nfast_turn %lld\n", sums_ns[0], sums_ns[1]);
	end_game(other);
}

FRAME static void first_hold(void)
{
	hold();
}

FRAME static void second_hold(void)
{
	hold();
}

FRAME static void held(long ms)
{
	first_hold();
	second_hold();
}

/* MS is a number of rounds. */
FRAME static void held_ping_pong(long ms)
{
	first_hold();

	pthread_t other = begin_game(ms, answer);
	ping(ms);
	end_game(other);
	second_hold();
}

int main(int argc, char **argv)
{
	SCENE(three_callers);
	SCENE(rivals);
	SCENE(mixed);
	SCENE(ping_pong);
	SCENE(rounds);
	SCENE(one_long_wait);
	SCENE(turns);
	SCENE(held);
	SCENE(held_ping_pong);
	return 2;
}
