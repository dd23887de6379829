/* SPDX-License-Identifier: Apache-2.0 */
#include "common/json_parse.h"

/*
 * When memory runs out, json-c before 0.17 empties strings, drops members and reports success. A
 * request could so lose its filter. Only errno tells, and json-c clears that for each number; so
 * it is given the text in pieces, each of which ends where a number begins.
 */

#include <json-c/json_tokener.h>
#include <string.h>

#include "common/json_write.h"

DEFINE_CLEANUP(json_tokener *, json_tokener_free);

/* The last piece includes the NUL. A cut inside a string does no harm. */
static size_t find_piece_end(const char *text, size_t start, size_t length)
{
	for (size_t at = start; text[at += strcspn(text + at, ":,[")] != '\0';) {
		at += 1 + strspn(text + at + 1, " \t\r\n");
		if (text[at] == '-' || (text[at] >= '0' && text[at] <= '9'))
			return at;
	}
	return length + 1;
}

static int parse_pieces(const char *text, size_t length, json_object **ret, struct error *err)
{
	CLEANUP(json_tokener_free) json_tokener *tokener = json_tokener_new_ex(JSON_MAX_DEPTH);
	CLEANUP_JSON json_object *root = NULL;
	enum json_tokener_error problem = json_tokener_continue;
	size_t start = 0;

	if (!tokener)
		return error_no_memory(err);
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);

	for (size_t end = 0; problem == json_tokener_continue && end <= length;) {
		start = end;
		end = find_piece_end(text, start, length);
		errno = 0;
		root = json_tokener_parse_ex(tokener, text + start, (int)(end - start));
		if (errno == ENOMEM)
			return error_no_memory(err);
		problem = json_tokener_get_error(tokener);
	}
	if (problem != json_tokener_success)
		return error_set(err, -EBADMSG, "a message is not JSON: %s at byte %zu",
		                 json_tokener_error_desc(problem),
		                 start + json_tokener_get_parse_end(tokener));
	if (!json_object_is_type(root, json_type_object))
		return error_set(err, -EBADMSG, "a message is not a JSON object");
	*ret = TAKE_PTR(root);
	return 0;
}

int json_parse_object(const char *text, size_t length, json_object **ret, struct error *err)
{
	int r = parse_pieces(text, length, ret, err);

	/* malloc() can set errno and still succeed; but then the heap has room for a second try. */
	return r == -ENOMEM ? parse_pieces(text, length, ret, err) : r;
}
