/* SPDX-License-Identifier: Apache-2.0 */
/* names US FIRST N: runs N processes named n<FIRST> and up, each for US microseconds of CPU. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	for (long i = atol(argv[2]); i < atol(argv[2]) + atol(argv[3]); i++) {
		pid_t pid = fork();
		char name[32];

		CHECK(pid >= 0);
		if (pid > 0) {
			CHECK(waitpid(pid, NULL, 0) == pid);
			continue;
		}
		snprintf(name, sizeof(name), "n%ld", i);
		CHECK(prctl(PR_SET_NAME, name) == 0);
		for (long long end_us = cpu_us() + atol(argv[1]); cpu_us() < end_us;)
			spin_rounds(10000);
		_exit(0);
	}
	return 0;
}
