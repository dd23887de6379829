/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* What the stack walk must know of an instruction set. Registers have their DWARF numbers. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct arch {
	uint16_t machine; /* EM_* */
	uint8_t word_bytes;
	uint8_t pc;
	uint8_t stack_pointer;
	uint8_t frame_pointer;

	/* A frame pointer leads to the saved pair; true if the caller's stack starts right above
	 * it. */
	bool frame_pair_is_topmost;

	/* The bits of a return address that are an address, and not a signature. */
	uint64_t address_mask;

	/* For each bit of perf's register mask: its DWARF number plus one, or 0. */
	uint8_t from_perf[64];
};

extern const struct arch arch_x86_64;
extern const struct arch arch_i386;
extern const struct arch arch_arm64;

/* The instruction sets of one kernel's processes. Either may be NULL: its stacks are not walked. */
struct arch_family {
	const struct arch *wide;
	const struct arch *narrow;
};

/* By the name that uname -m gives. */
struct arch_family arch_family_find(const char *name);
