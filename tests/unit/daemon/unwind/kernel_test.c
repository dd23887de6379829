/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/unwind/kernel.h"

#include "tests/test.h"

#define FIRST_PROGRAM UINT64_C(0xffffffffc0000000)
#define PROGRAM_BYTES 64

struct rig {
	struct agents agents;
	struct kernel kernel;
};

static int set_up(void **state)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	rig->agents = (struct agents){ .mailbox_fds = { -1, -1 } };
	assert_int_equal(kernel_init(&rig->kernel, &rig->agents, false, NULL), 0);
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	kernel_deinit(&rig->kernel);
	agents_deinit(&rig->agents);
	free(rig);
	return 0;
}

/* Without a name, the program is removed. */
static void announce(struct rig *rig, uint64_t index, const char *name)
{
	const struct record record = {
		.type = RECORD_KSYMBOL,
		.ksymbol = { FIRST_PROGRAM + index * PROGRAM_BYTES, PROGRAM_BYTES, !name, name },
	};

	kernel_track(&rig->kernel, &record);
}

static struct site site_in(struct rig *rig, uint64_t index)
{
	return kernel_find(&rig->kernel, FIRST_PROGRAM + index * PROGRAM_BYTES + 8, 0);
}

static const char *name_in(struct rig *rig, uint64_t index)
{
	return site_in(rig, index).span->function->name;
}

static void test_programs_come_and_go(void **state)
{
	announce(*state, 0, "bpf_prog_first");
	announce(*state, 1, "ftrace_trampoline");

	struct site program = site_in(*state, 0), other = site_in(*state, 1);
	assert_string_equal(site_function(&program)->dso->file.path, "[bpf]");
	assert_int_equal(site_address(&program), 8);
	assert_string_equal(site_function(&other)->name, "ftrace_trampoline");
	assert_int_equal(site_address(&other), 0);

	announce(*state, 0, NULL);
	assert_string_equal(name_in(*state, 0), PROFILE_UNKNOWN);
	announce(*state, 0, "bpf_prog_second");
	assert_string_equal(name_in(*state, 0), "bpf_prog_second");
}

static void test_programs_past_the_limit_have_no_names(void **state)
{
	for (uint64_t i = 0; i <= 65536; i++)
		announce(*state, i, "bpf_prog_many");
	assert_string_equal(name_in(*state, 65535), "bpf_prog_many");
	assert_string_equal(name_in(*state, 65536), PROFILE_UNKNOWN);

	/* One that takes another's place needs no room, and one that goes leaves some. */
	announce(*state, 7, "bpf_prog_heir");
	assert_string_equal(name_in(*state, 7), "bpf_prog_heir");
	announce(*state, 8, NULL);
	announce(*state, 65536, "bpf_prog_late");
	assert_string_equal(name_in(*state, 65536), "bpf_prog_late");
}

static void test_addresses_in_a_module_count_from_its_start(void **state)
{
	const struct kernel_module module = { FIRST_PROGRAM, FIRST_PROGRAM + 4096, "[ext4]" };
	struct rig *rig = *state;

	assert_int_equal(array_push(&rig->kernel.kallsyms.modules, module), 0);
	struct site site = site_in(rig, 1);
	assert_string_equal(site_function(&site)->dso->file.path, "[ext4]");
	assert_int_equal(site_address(&site), PROGRAM_BYTES + 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_programs_come_and_go, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_programs_past_the_limit_have_no_names, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(test_addresses_in_a_module_count_from_its_start,
		                                set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
