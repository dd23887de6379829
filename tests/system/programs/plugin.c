/* SPDX-License-Identifier: Apache-2.0 */
/* A library: enter;WORK. -DFRAME_BYTES=N gives the same addresses other unwind rules. */
#include "workload.h"

#ifndef WORK
#define WORK work
#endif
#ifndef FRAME_BYTES
#define FRAME_BYTES 200
#endif

FRAME static void WORK(long ms)
{
	char local[FRAME_BYTES];

	KEEP(local);
	spin(ms);
}

FRAME void enter(long ms)
{
	WORK(ms);
}

FRAME void nothing(void)
{
}

/* The dynamic loader calls this, from its own entry point if the library is needed at start. */
#ifdef CONSTRUCTOR
FRAME __attribute__((constructor)) static void construct(int argc, char **argv)
{
	WORK(ms_from(argc, argv));
}
#endif
