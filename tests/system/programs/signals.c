/* SPDX-License-Identifier: Apache-2.0 */
/* signals MS SCENE: works in signal handlers. */
#include <signal.h>

#include "workload.h"

#define STACK_BYTES (20 * 1024)

static long work_ms;

FRAME void leaf(long ms)
{
	spin(ms);
}

FRAME void handler(int number)
{
	leaf(work_ms);
	_exit(0);
}

FRAME void first_handler(int number)
{
	raise(SIGUSR2);
}

static void handle(int number, void (*function)(int), int flags, long ms)
{
	struct sigaction action = { .sa_handler = function, .sa_flags = flags };

	work_ms = ms;
	CHECK(sigaction(number, &action, NULL) == 0);
}

FRAME void interrupted(void)
{
	ualarm(1000, 0);
	for (;;)
		spin_rounds(1000);
}

FRAME void timer(long ms)
{
	handle(SIGALRM, handler, 0, ms);
	interrupted();
}

/* A 32-bit program's signal frame is another when the handler asks for details. */
FRAME void with_details(long ms)
{
	handle(SIGALRM, handler, SA_SIGINFO, ms);
	interrupted();
}

FRAME void nested(long ms)
{
	handle(SIGUSR2, handler, 0, ms);
	handle(SIGALRM, first_handler, 0, ms);
	interrupted();
}

FRAME void traps_at_once(void)
{
	__builtin_trap();
}

/* The interrupted address is a function's first, so the byte before it is another function's. */
FRAME void first_byte(long ms)
{
	handle(SIGILL, handler, 0, ms);
	handle(SIGTRAP, handler, 0, ms);
	traps_at_once();
}

static void handle_on(void *stack, long ms)
{
	stack_t alternate = { .ss_sp = memset(stack, 0, STACK_BYTES), .ss_size = STACK_BYTES };

	CHECK(sigaltstack(&alternate, NULL) == 0);
	handle(SIGALRM, handler, SA_ONSTACK, ms);
}

FRAME void alternate_stack(long ms)
{
	handle_on(malloc(STACK_BYTES), ms);
	interrupted();
}

/* The interrupted frames lie below the handler's, where no copy reaches; their callers above. */
FRAME void alternate_stack_in_frame(long ms)
{
	char stack[STACK_BYTES];

	handle_on(stack, ms);
	interrupted();
}

int main(int argc, char **argv)
{
	SCENE(timer);
	SCENE(with_details);
	SCENE(nested);
	SCENE(first_byte);
	SCENE(alternate_stack);
	SCENE(alternate_stack_in_frame);
	return 2;
}
