/* SPDX-License-Identifier: Apache-2.0 */
/* bpf MS NAME: loads a BPF program, attached to nothing, holds, and has the kernel run it. */
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "workload.h"

#define N_INSTRUCTIONS 3000

static struct bpf_insn code[N_INSTRUCTIONS];

FRAME void run_in_kernel(int fd, long ms)
{
	char packet[64] = { 0 };

	FOR_CPU_MS(ms) {
		union bpf_attr run = { .test = { .prog_fd = fd,
			                         .data_in = (unsigned long)packet,
			                         .data_size_in = sizeof(packet),
			                         .repeat = 1000 } };

		CHECK(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) == 0);
	}
}

int main(int argc, char **argv)
{
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		                       .insn_cnt = N_INSTRUCTIONS };

	code[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	for (int i = 1; i < N_INSTRUCTIONS - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 7 };
	code[N_INSTRUCTIONS - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	load.insns = (unsigned long)code;
	load.license = (unsigned long)"Apache-2.0";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", argv[2]);

	int fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	hold();
	if (fd >= 0)
		run_in_kernel(fd, ms_from(argc, argv));
	return 0;
}
