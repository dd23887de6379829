/* SPDX-License-Identifier: Apache-2.0 */
/* Three quarters of the time on one line, and a quarter in a call that is inlined. */

#include "workload.h"

/* clang-format off */
#define BURN(n) for (long i = 0, x = 3; i < (n); i++) { x = x * x + 1; __asm__ volatile("" : "+r"(x)); }

INLINE void inlined(void)
{
	BURN(250000) /* inner */
}

FRAME static void measured(void)
{
	BURN(750000) /* hot */
	inlined(); /* call */
}
/* clang-format on */

int main(int argc, char **argv)
{
	FOR_CPU_MS(ms_from(argc, argv))
		measured();
}
