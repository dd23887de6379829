/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/config.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "common/io.h"
#include "tests/test.h"

static const char usual[] = "[default]\nevents = cpu-clock@f49\nstacks = dwarf\n"
			    "stack-bytes = 32KiB\nmax-depth = 1024\n\n"
			    "[daemon]\nmax-frequency = 10000\n\n"
			    "[store]\nretention = 7d\nsize = 1GiB\n";

/* The settings as they are printed, or the error from its line number on. The caller frees it. */
static char *load(const char *text)
{
	CLEANUP(config_deinit) struct config config = { 0 };
	CLEANUP_FD int fd = memfd_create("config", MFD_CLOEXEC);
	struct error err;
	char path[32], *printed;
	size_t size;

	assert_int_equal(io_write_all(fd, text, strlen(text)), 0);
	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (config_load(path, &config, &err) < 0) {
		assert_memory_equal(err.message, path, strlen(path));
		return strdup(err.message + strlen(path) + 1);
	}

	FILE *out = open_memstream(&printed, &size);
	config_print(&config, out);
	assert_int_equal(fclose(out), 0);
	return printed;
}

static void expect(const char *text, const char *expected)
{
	CLEANUP_FREE char *result = load(text);

	assert_string_equal(result, expected);
}

static void test_the_usual_settings(void **state)
{
	expect("", usual);
	expect(usual, usual);
}

static void test_the_sample_shows_every_key_with_its_usual_value(void **state)
{
	CLEANUP_ARRAY struct buffer sample = { 0 };
	size_t n_keys = 0;

	assert_int_equal(
		io_read_file(AT_FDCWD, TEST_SOURCE_DIR "/systemd/profd.conf", MIB, &sample), 0);
	for (char *at = (char *)sample.items; (at = strstr(at, "\n#")); at++) {
		if (at[2] >= 'a' && at[2] <= 'z') {
			at[1] = ' ';
			n_keys++;
		}
	}
	expect((char *)sample.items, usual);
	for (const char *at = usual; (at = strchr(at, '=')); at++)
		n_keys--;
	assert_int_equal(n_keys, 0);
}

static void test_files_as_people_save_them(void **state)
{
	static const char clean[] = "[default]\nevents = cycles ; faults@1\nstacks = fp\n"
				    "stack-bytes = 8KiB\nmax-depth = 64\n\n"
				    "[daemon]\nmax-frequency = 2500\n\n"
				    "[store]\nretention = 36h\nsize = 1536MiB\n";

	expect(clean, clean);
	expect("\xef\xbb\xbf[ Store ] # disk\r\n"
	       "\tSIZE=1.5 gb ; enough\r\n"
	       "  Retention : '1d 12h'\r\n"
	       "; a comment\r"
	       "[DEFAULT]\r"
	       "Events = \"cycles ; faults@1\"  # two\n"
	       "    stacks = FP\n"
	       "stack_bytes = 8192\n"
	       "MaxDepth\xc2\xa0= 64\n"
	       "[daemon]\n"
	       "max frequency = 2.5 kHz",
	       clean);
}

static void test_errors_name_the_line_and_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "\n[store]\r\nretension = 1d",
		  "3: unknown key 'retension'; did you mean retention in [store]?" },
		{ "events = cs", "1: events belongs below a line [default]" },
		{ "[defaults]\nevents = cs", "2: events belongs in [default], not in [defaults]" },
		{ "[store]\nsize = 1G\nsize = 2G", "3: size is already set in line 2" },
		{ "[store]\nsize 1G\nx = 1",
		  "2: expected [section], key = value, or a comment after #" },
		{ "[store]\nsize = 100", "2: size: '100' is not between 1MiB and 1024TiB" },
		{ "[store]\nretention = 7", "2: retention: '7' needs a unit, as in 12h or 7d" },
		{ "[default]\nstacks = lbr", "2: stacks: 'lbr' is not dwarf, fp or none" },
		{ "[default]\nevents = # none",
		  "2: events: the value is missing; the usual one is cpu-clock@f49" },
		{ "[daemon]\nmax-frequency = 10.000",
		  "2: max-frequency: '10.000' is not a frequency such as 999 or 10kHz" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect(cases[i][0], cases[i][1]);
}

static void test_long_lines_are_read_whole_or_refused(void **state)
{
	static char text[20100];

	(void)snprintf(text, sizeof(text), "[store]\nsize = %10000s\n", "1G");
	expect(text, usual);
	(void)snprintf(text, sizeof(text), "[store]\nsize = %20000s\n", "1G");
	expect(text, "2: the line is longer than 16384 bytes");
}

static void test_a_named_file_must_exist(void **state)
{
	struct config config;

	assert_int_equal(config_load(TEST_SOURCE_DIR "/no such file", &config, NULL), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_usual_settings),
		cmocka_unit_test(test_the_sample_shows_every_key_with_its_usual_value),
		cmocka_unit_test(test_files_as_people_save_them),
		cmocka_unit_test(test_errors_name_the_line_and_the_cause),
		cmocka_unit_test(test_long_lines_are_read_whole_or_refused),
		cmocka_unit_test(test_a_named_file_must_exist),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
