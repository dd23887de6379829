/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* What workloads are made of. They run for a given CPU time, however busy the machine is. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its own name and its own frame. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

#define INLINE static inline __attribute__((always_inline))

/* Makes the compiler keep an array that nothing uses. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#define CHECK(condition) \
	do { \
		if (!(condition)) { \
			perror(#condition); \
			exit(1); \
		} \
	} while (0)

INLINE long long cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* About a nanosecond for each round, and no call. */
INLINE void spin_rounds(long n_rounds)
{
	unsigned long value = 3;

	for (long i = 0; i < n_rounds; i++) {
		value = value * value + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

/* Repeats the next statement until the thread has used this much more CPU time. */
#define FOR_CPU_MS(ms) for (long long end_us = cpu_us() + (ms)*1000LL; cpu_us() < end_us;)

/* Uses CPU time in the calling function itself; less than 1% of it goes to reading the clock. */
INLINE void spin(long ms)
{
	FOR_CPU_MS(ms)
		spin_rounds(500000);
}

/* The first argument, which is how long to run. */
INLINE long ms_from(int argc, char **argv)
{
	return argc > 1 ? atol(argv[1]) : 300;
}

/* Waits for the test, which sends a byte or closes the input. See workspace.py. */
INLINE void hold(void)
{
	char byte;

	CHECK(write(STDOUT_FILENO, "held\n", 5) == 5);
	CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
}

/* For a program with several scenes: `PROGRAM MS SCENE` runs SCENE(MS), called from main. */
#define SCENE(function) \
	if (argc > 2 && strcmp(argv[2], #function) == 0) \
	return function(ms_from(argc, argv)), 0
