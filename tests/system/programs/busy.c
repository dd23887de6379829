/* SPDX-License-Identifier: Apache-2.0 */
/* busy MS [held]: spins in main;WORK, after a hold if asked. -DWORK=NAME names the function. */
#include "workload.h"

#ifndef WORK
#define WORK work
#endif

FRAME void WORK(long ms)
{
	spin(ms);
}

int main(int argc, char **argv)
{
	if (argc > 2)
		hold();
	WORK(ms_from(argc, argv));
	return 0;
}
