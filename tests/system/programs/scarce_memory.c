/* SPDX-License-Identifier: Apache-2.0 */
/*
 * For LD_PRELOAD. The file SCARCE_MEMORY holds two 32-bit numbers: N, by which the test makes one
 * allocation in N fail (none for 0), and how many have failed.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "workload.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t n, size_t size);
void *__libc_realloc(void *old, size_t size);

static volatile uint32_t *shared;
static __thread int is_spared;

__attribute__((constructor)) static void map_the_file(void)
{
	int fd = open(getenv("SCARCE_MEMORY"), O_RDWR);

	shared = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(shared != MAP_FAILED);
	close(fd);
}

static int fails(void)
{
	static __thread unsigned seed = 1;
	uint32_t one_in = shared && !is_spared ? shared[0] : 0;

	if (one_in == 0 || rand_r(&seed) % one_in != 0)
		return 0;
	shared[1]++;
	errno = ENOMEM;
	return 1;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t n, size_t size)
{
	return fails() ? NULL : __libc_calloc(n, size);
}

void *realloc(void *old, size_t size)
{
	return fails() ? NULL : __libc_realloc(old, size);
}

/* Before 0.17, json-c's parser does not check its own allocations. */
void *json_tokener_parse_ex(void *tokener, const char *text, int length)
{
	is_spared = 1;
	typeof(json_tokener_parse_ex) *parse = dlsym(RTLD_NEXT, "json_tokener_parse_ex");
	void *result = parse(tokener, text, length);
	is_spared = 0;
	return result;
}
