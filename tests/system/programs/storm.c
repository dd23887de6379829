/* SPDX-License-Identifier: Apache-2.0 */
/* storm N SCENE: makes N of something, and holds while it still has what can be kept. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define PER_PROCESS 14000
#define STRIDE (2 * (size_t)getpagesize())

static int gate[2];

/* Slow enough that profd sees most of the records, rather than a loss. */
static void pace(long i)
{
	if (i % 500 == 0)
		usleep(10000);
}

static void *wait_at_the_gate(void *unused)
{
	char byte;

	CHECK(read(gate[0], &byte, 1) == 0);
	return NULL;
}

/* Returns when the child has done its job. The child lives until this process ends. */
static void in_a_lasting_child(void (*job)(long), long n)
{
	int done[2];
	char byte;

	CHECK(pipe(done) == 0);
	pid_t child = fork();
	CHECK(child >= 0);
	if (child == 0) {
		close(gate[1]);
		job(n);
		CHECK(write(done[1], "", 1) == 1);
		_exit(wait_at_the_gate(NULL) != NULL);
	}
	close(done[1]);
	CHECK(read(done[0], &byte, 1) == 1);
	close(done[0]);
}

static int new_file(void)
{
	int fd = memfd_create("storm", 0);

	CHECK(fd >= 0);
	return fd;
}

/* Apart from each other, and unmapped again, of which the kernel tells nobody. */
static void map_apart(long n, int fd)
{
	char *room = mmap(NULL, n * STRIDE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (long i = 0; i < n; i++) {
		int its_fd = fd >= 0 ? fd : new_file();

		CHECK(mmap(room + i * STRIDE, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
		           its_fd, 0) != MAP_FAILED);
		CHECK(mmap(room + i * STRIDE, 1, PROT_NONE, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS,
		           -1, 0) != MAP_FAILED);
		if (fd < 0)
			close(its_fd);
		pace(i);
	}
}

static void map_one_file(long n)
{
	map_apart(n, new_file());
}

static void map_new_files(long n)
{
	map_apart(n, -1);
}

static void forks(long n)
{
	for (long i = 0; i < n; i++) {
		pid_t child = fork();

		if (child == 0)
			_exit(0);
		CHECK(child > 0 && waitpid(child, NULL, 0) == child);
	}
	hold();
}

static void *end_at_once(void *unused)
{
	return NULL;
}

/* One in twenty lives on. */
static void threads(long n)
{
	pthread_attr_t small;
	pthread_t id;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (long i = 0; i < n; i++) {
		CHECK(pthread_create(&id, &small, i % 20 ? end_at_once : wait_at_the_gate, NULL) ==
		      0);
		if (i % 20)
			CHECK(pthread_join(id, NULL) == 0);
	}
	hold();
}

static void mappings(long n)
{
	map_one_file(n);
	hold();
}

static void files(long n)
{
	for (; n > 0; n -= PER_PROCESS)
		in_a_lasting_child(map_new_files, n < PER_PROCESS ? n : PER_PROCESS);
	hold();
}

/* Each child costs the kernel little, and profd a copy of all that the parent seems to map. */
static void heirs(long n)
{
	map_one_file(PER_PROCESS);
	for (long i = 0; i < n; i++)
		in_a_lasting_child(map_one_file, 1);
	hold();
}

static void run_generated_code(long ms)
{
	/* mov $100000,%ecx; 1: dec %ecx; jnz 1b; ret */
	static const char bytes[] = "\xb9\xa0\x86\x01\x00\xff\xc9\x75\xfc\xc3";
	void (*code)(void) = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC,
	                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(code != MAP_FAILED);
	memcpy(code, bytes, sizeof(bytes));
	FOR_CPU_MS(ms)
		code();
}

/* For x86-64. */
static void compilers(long n)
{
	for (long i = 0; i < n; i++)
		in_a_lasting_child(run_generated_code, 2);
	hold();
}

int main(int argc, char **argv)
{
	CHECK(pipe(gate) == 0);
	SCENE(forks);
	SCENE(threads);
	SCENE(mappings);
	SCENE(files);
	SCENE(heirs);
	SCENE(compilers);
	return 2;
}
