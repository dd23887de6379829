/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/sampler/closer.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>

#include "tests/test.h"

static _Atomic int watched_fd = -1;
static _Atomic bool were_signals_blocked;

/* Takes the C library's place, to see the thread that closes. */
int close(int fd)
{
	sigset_t blocked;

	if (fd == watched_fd && pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0)
		were_signals_blocked = sigismember(&blocked, SIGTERM) == 1;
	return (int)syscall(SYS_close, fd);
}

static void test_the_last_close_is_on_a_thread_without_signals(void **state)
{
	struct closer_fds fds = { 0 };
	int ends[2];
	char byte;

	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	closer_add_copy(&fds, ends[1]);
	fd_close(&ends[1]);
	assert_int_equal(fds.n, 1);
	watched_fd = fds.items[0];

	closer_start(&fds);
	assert_int_equal(fds.n, 0);
	assert_int_equal(read(ends[0], &byte, 1), 0);
	assert_true(were_signals_blocked);
	fd_close(&ends[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_last_close_is_on_a_thread_without_signals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
