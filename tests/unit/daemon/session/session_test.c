/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/session/session.h"
#include "tests/test.h"

static void test_a_record_made_without_memory_spoils_no_later_reply(void **state)
{
	struct session *session = session_new("web", true, 1);

	assert_non_null(session);
	session_mark_stopped(session, NULL);
	session->record = json_object_new_object();
	json_add_u64(json_add_object(session->record, "sampling"), "period", 7);
	json_add(json_add_object(json_add_array(session->record, "events"), NULL), "name", NULL);
	assert_false(json_is_complete(session->record));

	CLEANUP_JSON json_object *described = session_describe(session, NULL);
	assert_non_null(json_serialize(described, JSON_COMPACT));
	assert_int_equal(json_get_u64(json_get(described, "sampling"), "period"), 7);
	assert_int_equal(json_length(json_get(described, "events")), 0);
	session_free(session);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_record_made_without_memory_spoils_no_later_reply),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
