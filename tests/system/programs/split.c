/* SPDX-License-Identifier: Apache-2.0 */
/* split MS: spends 70, 20 and 10% of its time in three functions; prints its CPU time in µs. */
#include <sys/resource.h>

#include "workload.h"

FRAME void seventy(long ms)
{
	spin(ms * 7 / 10);
}

FRAME void twenty(long ms)
{
	spin(ms * 2 / 10);
}

FRAME void ten(long ms)
{
	spin(ms / 10);
}

int main(int argc, char **argv)
{
	long ms = ms_from(argc, argv);
	struct rusage usage;

	seventy(ms);
	twenty(ms);
	ten(ms);
	CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
	printf("%ld\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000L +
	                        usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
	return 0;
}
