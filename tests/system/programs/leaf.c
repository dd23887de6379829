/* SPDX-License-Identifier: Apache-2.0 */
/* leaf MS: spins in main;caller;leaf. On arm64, leaf() keeps its return address in a register. */
#include "workload.h"

FRAME void leaf(void)
{
	spin_rounds(500000);
}

FRAME void caller(long ms)
{
	FOR_CPU_MS(ms)
		leaf();
}

int main(int argc, char **argv)
{
	caller(ms_from(argc, argv));
	return 0;
}
