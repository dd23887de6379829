/* SPDX-License-Identifier: Apache-2.0 */
/* pages N: after a hold, touch_pages() takes exactly N page faults. */
#include <sys/mman.h>

#include "workload.h"

FRAME void touch_pages(volatile char *pages, long n_pages, long page_bytes)
{
	for (long i = 0; i < n_pages; i++)
		pages[i * page_bytes] = 1;
}

int main(int argc, char **argv)
{
	long n_pages = atol(argv[1]);
	long page_bytes = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, n_pages * page_bytes, PROT_READ | PROT_WRITE,
	                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	madvise(pages, n_pages * page_bytes, MADV_NOHUGEPAGE);
	/* The function's own code is faulted in before the test begins to count. */
	touch_pages(pages, 0, page_bytes);
	hold();
	touch_pages(pages, n_pages, page_bytes);
	return 0;
}
