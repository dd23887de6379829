/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/tasks/cgroups.h"

#include <stdio.h>
#include <sys/stat.h>

#include "daemon/tasks/pods.h"
#include "tests/test.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "5f3c1b2a-9d8e-4c7b-a6f5-0e1d2c3b4a59"
#define OTHER_POD "00000000-9d8e-4c7b-a6f5-0e1d2c3b4a59"

static void test_the_hierarchy_that_tells_most_is_taken(void **state)
{
	static const char *const cases[][2] = {
		{ "0::/a b\n", "/a b" },
		{ "0::/a.scope (deleted)\n", "/a.scope" },
		{ "1:name=systemd:/a.service\n", "/a.service" },
		{ "1:name=systemd:/a.service\n0::/\n", "/a.service" },
		{ "1:name=systemd:/\n0::/mine\n", "/mine" },
		{ "1:name=systemd:/docker/" ID "\n0::/system.slice/containerd.service\n",
		  "/docker/" ID },
		{ "0::/a:name=systemd:/b.service\n", "/a:name=systemd:/b.service" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cgroup *cgroup = cgroup_from_memberships(cases[i][0]);

		assert_string_equal(cgroup->path, cases[i][1]);
		cgroup_unref(cgroup);
	}
	assert_null(cgroup_from_memberships("2:cpu:/a\n"));
}

static void test_more_cgroups_than_are_kept(void **state)
{
	const uint64_t limit = 16384;
	struct cgroups cgroups;

	cgroups_init(&cgroups, false);
	for (uint64_t id = 1; id <= limit; id++)
		cgroups_learn(&cgroups, id, "/old.service");

	struct cgroup *held = cgroup_ref(cgroups_find(&cgroups, 1, 0));
	assert_non_null(held);
	cgroups_learn(&cgroups, limit + 1, "/new.service");
	assert_null(cgroups_find(&cgroups, 1, 0));
	assert_string_equal(cgroups_find(&cgroups, limit + 1, 0)->path, "/new.service");
	assert_string_equal(held->path, "/old.service");
	cgroup_unref(held);
	cgroups_deinit(&cgroups);
}

static void expect_pod(const char *log_folder, const char *path, const char *expected)
{
	struct owner owner;

	owner_from_path(path, &owner);
	CLEANUP_FREE char *name = pods_find_name(log_folder, &owner);
	assert_string_equal(name ?: "none", expected);
}

static void test_pods_are_named_by_their_logs(void **state)
{
	static const char *const entries[] = {
		"pods",
		"pods/shop_web-7d4b.eu_" POD,
		"pods/nameless_" OTHER_POD,
		"containers",
		"containers/db-0_storage_postgres-" ID ".log",
	};
	char folder[] = "/tmp/profd-pods-XXXXXX", path[PATH_MAX];

	assert_non_null(mkdtemp(folder));
	expect_pod(folder, "/kubepods/pod" POD "/" ID, "none");
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		(void)snprintf(path, sizeof(path), "%s/%s", folder, entries[i]);
		assert_int_equal(mkdir(path, 0700), 0);
	}

	expect_pod(folder, "/kubepods/pod" POD "/" ID, "shop/web-7d4b.eu");
	expect_pod(folder, "/kubepods/pod" OTHER_POD "/" ID, "storage/db-0");
	expect_pod(folder, "/kubepods/pod" OTHER_POD, "none");
	expect_pod(folder, "/docker/" ID, "none");

	for (size_t i = ARRAY_SIZE(entries); i-- > 0;) {
		(void)snprintf(path, sizeof(path), "%s/%s", folder, entries[i]);
		assert_int_equal(rmdir(path), 0);
	}
	assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_hierarchy_that_tells_most_is_taken),
		cmocka_unit_test(test_more_cgroups_than_are_kept),
		cmocka_unit_test(test_pods_are_named_by_their_logs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
