/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Names kernel addresses: the kernel's own, those of modules, and those of BPF programs and other
 * code that it generates. The lists come from the kernel, so they are read here and not in the
 * resolver. Stored addresses count from _stext, a module's start or a program's, and so say
 * nothing of where the kernel is.
 */

#include "daemon/sampler/record.h"
#include "daemon/unwind/agents.h"
#include "daemon/unwind/kallsyms.h"

/* What a frame in this function says about the whole sample. */
enum kernel_trait {
	KERNEL_INTERRUPT = 1,
	KERNEL_IDLE = 2,
	KERNEL_EXEC = 4,
	KERNEL_EXIT = 8,
};

struct kernel_program {
	uint64_t start;
	uint64_t end; /* `start` for one that was removed: it hides what kallsyms had there */
	char *name;
};

struct kernel {
	struct agents *agents;
	bool is_live;
	struct kallsyms kallsyms;
	ARRAY(struct kernel_program) programs; /* as records announced them, in order of address */
	struct atlas *atlas;
	struct atlas *extra_atlas; /* outside the kernel's own text, where code comes and goes */
	uint64_t next_module_check_ns;
	uint64_t shift;          /* from a recording's addresses to those of the running kernel */
	uint64_t recorded_start; /* of a recorded kernel that is not the running one */
	uint64_t recorded_end;
};

/* A live kernel's symbols are read now, which takes some 70 ms. */
int kernel_init(struct kernel *kernel, struct agents *agents, bool is_live, struct error *err);
void kernel_deinit(struct kernel *kernel);

static inline bool kernel_has_symbols(const struct kernel *kernel)
{
	return kernel->kallsyms.symbols.n > 0;
}

/* Follows RECORD_KSYMBOL, and a recording's RECORD_MMAP of the kernel. */
void kernel_track(struct kernel *kernel, const struct record *record);

struct site kernel_find(struct kernel *kernel, uint64_t address, uint64_t time_ns);

void kernel_tidy(struct kernel *kernel, size_t budget_bytes);
