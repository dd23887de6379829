/* SPDX-License-Identifier: Apache-2.0 */
/* stubs MS: calls plugin.c's empty function, so that many samples land in the PLT. */
#include "workload.h"

void nothing(void);

FRAME void caller(long ms)
{
	FOR_CPU_MS(ms)
		for (int i = 0; i < 100000; i++)
			nothing();
}

int main(int argc, char **argv)
{
	caller(ms_from(argc, argv));
	return 0;
}
