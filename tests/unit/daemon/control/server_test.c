/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/control/server.h"

#include "tests/test.h"

/* A private server, and its owner's end of the socket. */
struct rig {
	sd_event *loop;
	struct server *server;
	struct varlink client;
	struct call *kept;
	int n_calls;
	bool is_gone;
};

static int handle_count(void *context, struct call *call, struct error *err)
{
	struct rig *rig = context;

	json_add_u64(call_reply(call), "n", ++rig->n_calls);
	return CALL_DONE;
}

static int handle_keep(void *context, struct call *call, struct error *err)
{
	struct rig *rig = context;

	rig->kept = call;
	handle_count(context, call, err);
	return json_get_bool(call_parameters(call), "yield") ? CALL_UNTIL_NEXT : CALL_LATER;
}

static int handle_finish(void *context, struct call *call, struct error *err)
{
	call_finish(call, handle_count(context, call, err), err);
	return CALL_LATER;
}

static int handle_fail(void *context, struct call *call, struct error *err)
{
	handle_count(context, call, err);
	return error_set(err, VARLINK_WRONG_STATE, "not now");
}

static void on_gone(void *context)
{
	((struct rig *)context)->is_gone = true;
}

static int set_up(void **state)
{
	static const struct method methods[] = {
		{ "Count", ACCESS_READ, handle_count },
		{ "Keep", ACCESS_PRIVATE, handle_keep },
		{ "Finish", ACCESS_READ, handle_finish },
		{ "Fail", ACCESS_READ, handle_fail },
	};
	static const struct interface interface = { "a.b", "", methods, ARRAY_SIZE(methods) };
	struct rig *rig = calloc(1, sizeof(*rig));
	int fds[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds),
	                 0);
	varlink_init(&rig->client, fds[0], MIB, true);
	assert_true(sd_event_new(&rig->loop) >= 0);
	assert_int_equal(server_new(rig->loop, &rig->server, NULL), 0);
	assert_int_equal(server_add_interface(rig->server, &interface, rig, NULL), 0);
	assert_int_equal(server_adopt(rig->server, fds[1], on_gone, rig, NULL), 0);
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	server_free(rig->server);
	varlink_deinit(&rig->client);
	sd_event_unref(rig->loop);
	free(rig);
	return 0;
}

/* Runs the loop until it has nothing to do, which a source that spins would never allow. */
static void settle(struct rig *rig)
{
	for (int i = 0; sd_event_run(rig->loop, 0) > 0; i++)
		assert_true(i < 10000);
}

static bool send_call(struct rig *rig, const char *method, const char *more)
{
	char text[256];
	int length = snprintf(text, sizeof(text), "{\"method\": \"%s\"%s}", method, more);

	return io_send(rig->client.fd, text, length + 1, NULL) == length + 1;
}

/* NULL stands for no reply. */
static void expect_reply(struct rig *rig, const char *expected)
{
	CLEANUP_JSON json_object *reply = NULL;
	struct io_fds fds;

	settle(rig);
	assert_int_equal(varlink_receive(&rig->client, &reply, &fds, NULL), expected ? 0 : -EAGAIN);
	if (expected)
		assert_non_null(strstr(json_serialize(reply, JSON_COMPACT), expected));
}

static void test_replies_keep_the_order_of_the_calls(void **state)
{
	struct rig *rig = *state;

	send_call(rig, "a.b.Keep", "");
	send_call(rig, "a.b.Count", ", \"oneway\": true");
	send_call(rig, "a.b.Finish", "");
	expect_reply(rig, NULL);
	assert_int_equal(rig->n_calls, 1);

	call_finish(rig->kept, 0, NULL);
	assert_int_equal(rig->n_calls, 1);
	expect_reply(rig, "{\"parameters\":{\"n\":1}}");
	expect_reply(rig, "{\"parameters\":{\"n\":3}}");
	expect_reply(rig, NULL);
}

static void test_the_next_call_can_end_a_wait(void **state)
{
	struct rig *rig = *state;

	send_call(rig, "a.b.Keep", ", \"parameters\": {\"yield\": true}");
	expect_reply(rig, NULL);
	send_call(rig, "a.b.Count", "");
	expect_reply(rig, "\"n\":1");
	expect_reply(rig, "\"n\":2");
	call_finish(rig->kept, -EIO, NULL);
	expect_reply(rig, NULL);
}

static void test_a_kept_call_outlives_its_client(void **state)
{
	struct rig *rig = *state;

	send_call(rig, "a.b.Keep", "");
	settle(rig);
	assert_false(rig->is_gone);
	fd_close(&rig->client.fd);
	settle(rig);
	assert_true(rig->is_gone);
	assert_int_equal(call_peer_pid(rig->kept), getpid());
	call_finish(rig->kept, 0, NULL);
}

static void test_a_client_that_only_stops_writing_is_answered(void **state)
{
	struct rig *rig = *state;

	send_call(rig, "a.b.Keep", "");
	assert_int_equal(shutdown(rig->client.fd, SHUT_WR), 0);
	settle(rig);
	call_finish(rig->kept, 0, NULL);
	expect_reply(rig, "\"n\":1");
	assert_true(rig->is_gone);
}

static void test_errors_leave_the_connection_usable(void **state)
{
	static const char *const cases[][3] = {
		{ "a.b.Fail", "",
		  "{\"parameters\":{\"message\":\"not "
		  "now\"},\"error\":\"io.profd.Control.WrongState\"}" },
		{ "a.b.Nothing", "", "org.varlink.service.MethodNotFound" },
		{ "a.Count", "", "org.varlink.service.InterfaceNotFound" },
		{ "Count", "", "org.varlink.service.InvalidParameter" },
		{ "a.b.Count", ", \"parameters\": 1", "'parameters' must be an object" },
		{ "a.b.Count", ", \"parameter\": {}", "did you mean 'parameters'?" },
		{ "a.b.Count", ", \"upgrade\": true", "no method upgrades" },
		{ "a.b.Count", ", \"more\": true, \"parameters\": null", "\"n\":2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		send_call(*state, cases[i][0], cases[i][1]);
		expect_reply(*state, cases[i][2]);
	}
}

static void test_a_client_that_does_not_read_is_not_served(void **state)
{
	struct rig *rig = *state;
	int n_sent = 0;

	for (; send_call(rig, "a.b.Count", ""); n_sent++)
		settle(rig);
	assert_true(rig->n_calls < n_sent);

	for (int i = 1; i <= n_sent; i++) {
		char expected[32];

		(void)snprintf(expected, sizeof(expected), "\"n\":%d}", i);
		expect_reply(rig, expected);
	}
}

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_replies_keep_the_order_of_the_calls),
		RIG_TEST(test_the_next_call_can_end_a_wait),
		RIG_TEST(test_a_kept_call_outlives_its_client),
		RIG_TEST(test_a_client_that_only_stops_writing_is_answered),
		RIG_TEST(test_errors_leave_the_connection_usable),
		RIG_TEST(test_a_client_that_does_not_read_is_not_served),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
