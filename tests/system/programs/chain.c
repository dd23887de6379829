/* SPDX-License-Identifier: Apache-2.0 */
/* chain MS: main;outer;middle;leaf, for every way to build a program. */
#include "workload.h"

FRAME void leaf(long ms)
{
	spin(ms);
}

FRAME static void middle(long ms)
{
	char local[200];

	KEEP(local);
	leaf(ms);
}

FRAME void outer(long ms)
{
	middle(ms);
}

int main(int argc, char **argv)
{
	outer(ms_from(argc, argv));
	return 0;
}
