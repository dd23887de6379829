/* SPDX-License-Identifier: Apache-2.0 */
/* coroutines MS: two coroutines take turns, each on a stack of its own. */
#include <ucontext.h>

#include "workload.h"

#define STACK_BYTES (64 * 1024)

static ucontext_t scheduler, contexts[2];

FRAME void leaf(void)
{
	spin(2);
}

FRAME void producer(void)
{
	for (;; swapcontext(&contexts[0], &scheduler))
		leaf();
}

FRAME void consumer(void)
{
	for (;; swapcontext(&contexts[1], &scheduler))
		leaf();
}

int main(int argc, char **argv)
{
	for (int i = 0; i < 2; i++) {
		CHECK(getcontext(&contexts[i]) == 0);
		contexts[i].uc_stack.ss_sp = malloc(STACK_BYTES);
		contexts[i].uc_stack.ss_size = STACK_BYTES;
		contexts[i].uc_link = &scheduler;
		makecontext(&contexts[i], i == 0 ? producer : consumer, 0);
	}
	FOR_CPU_MS(ms_from(argc, argv))
		CHECK(swapcontext(&scheduler, &contexts[random() % 2]) == 0);
	return 0;
}
