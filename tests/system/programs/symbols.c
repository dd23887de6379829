/* SPDX-License-Identifier: Apache-2.0 */
/* symbols MS SCENE: functions whose names are not simply their symbols. */
#include "workload.h"

FRAME void public_name(long ms)
{
	spin(ms);
}

void __internal_name(long ms) __attribute__((alias("public_name")));
void a_weak_name(long ms) __attribute__((weak, alias("public_name")));
static void a_local_name(long ms) __attribute__((used, alias("public_name")));

FRAME void aliased(long ms)
{
	a_weak_name(ms);
}

/* In a stripped program, this one has no symbol and lies between two that have. */
FRAME void before(long ms)
{
	spin(ms);
}

FRAME static void hidden(long ms)
{
	spin(ms / 2);
	spin(ms / 2);
}

FRAME void after(long ms)
{
	hidden(ms);
}

FRAME static void chosen(long ms)
{
	spin(ms);
}

static void (*choose(void))(long)
{
	return chosen;
}

void dispatched(long ms) __attribute__((ifunc("choose")));

FRAME void indirect(long ms)
{
	dispatched(ms);
}

int main(int argc, char **argv)
{
	SCENE(aliased);
	SCENE(after);
	SCENE(indirect);
	return 2;
}
