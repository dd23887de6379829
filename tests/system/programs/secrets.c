/* SPDX-License-Identifier: Apache-2.0 */
/*
 * secrets MS MARKER: with the marker all over its stack and heap, runs in its own code, the C
 * library, the vDSO, the kernel and, on x86-64, code of its own making. It holds before and after.
 */
#include <sys/mman.h>

#include "workload.h"

static void fill(char *bytes, size_t size, const char *marker)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = marker[i % strlen(marker)];
	KEEP(bytes);
}

FRAME void go_everywhere(long ms, const char *marker)
{
	char on_stack[2000];

	fill(on_stack, sizeof(on_stack), marker);
	spin(ms);
	FOR_CPU_MS(ms) {
		struct timespec now;
		char *on_heap = malloc(1 << 20);

		fill(on_heap, 1 << 14, marker);
		free(on_heap);
		for (int i = 0; i < 5000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
		for (int i = 0; i < 1000; i++)
			getppid();
	}
	usleep(50000);
#ifdef __x86_64__
	/* mov $100000,%ecx; 1: dec %ecx; jnz 1b; ret */
	static const char bytes[] = "\xb9\xa0\x86\x01\x00\xff\xc9\x75\xfc\xc3";
	void (*code)(void) = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC,
	                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, bytes, sizeof(bytes));
	FOR_CPU_MS(ms)
		code();
#endif
}

int main(int argc, char **argv)
{
	hold();
	go_everywhere(ms_from(argc, argv), argv[2]);
	hold();
	return 0;
}
