/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/config.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>

#include "common/io.h"
#include "common/sampling.h"
#include "common/text.h"
#include "daemon/config_value.h"

#define MAX_FILE_BYTES MIB
#define MAX_LINE_BYTES 16384

#define MEMBER(member) offsetof(struct config, member), sizeof(((struct config *)0)->member)
#define QUOTED(number) #number
#define TYPED(number) QUOTED(number)

static const struct config_key keys[] = {
	{ "default", "events", VALUE_EVENTS, MEMBER(default_session), "cpu-clock@f49", "", "" },
	{ "default", "stacks", VALUE_STACKS, MEMBER(default_session.stacks), "dwarf", "", "" },
	{ "default", "stack-bytes", VALUE_SIZE, MEMBER(default_session.stack_bytes),
	  TYPED(SAMPLING_USUAL_STACK_BYTES), TYPED(SAMPLING_MIN_STACK_BYTES),
	  TYPED(SAMPLING_MAX_STACK_BYTES) },
	{ "default", "max-depth", VALUE_NUMBER, MEMBER(default_session.max_depth),
	  TYPED(SAMPLING_USUAL_DEPTH), "1", TYPED(SAMPLING_MAX_DEPTH) },
	{ "daemon", "max-frequency", VALUE_FREQUENCY, MEMBER(max_frequency_hz), "10000", "1",
	  "1000000" },
	{ "store", "retention", VALUE_DURATION, MEMBER(retention_ns), "7d", "1s", "36500d" },
	{ "store", "size", VALUE_SIZE, MEMBER(store_bytes), "1GiB", "1MiB", "1024TiB" },
};

struct parser {
	struct config *config;
	const char *path;
	const char *rest; /* of the file */
	unsigned line;
	unsigned set_at[ARRAY_SIZE(keys)];
	int status;
	struct error *err;
};

static int set_value(const struct parser *parser, const struct config_key *key, const char *text)
{
	char origin[PATH_MAX + 16];

	(void)snprintf(origin, sizeof(origin), "%s:%u", parser->path, parser->line);
	return config_value_set(key, text, parser->line > 0 ? origin : NULL,
	                        (char *)parser->config + key->offset, parser->err);
}

/* Letter case and the marks between words do not matter: max_depth and MaxDepth are max-depth. */
static bool is_same_name(const char *typed, const char *name)
{
	for (;; typed++, name++) {
		typed += strspn(typed, "-_ \t");
		name += strspn(name, "-");
		if (tolower((unsigned char)*typed) != *name)
			return false;
		if (!*name)
			return true;
	}
}

static int explain_unknown(const char *section, const char *name, struct error *err)
{
	struct text_nearest nearest = { .typed = name };
	const struct config_key *meant = keys;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (is_same_name(name, keys[i].name) && !*section)
			return error_set(err, -EINVAL, "%s belongs below a line [%s]", keys[i].name,
			                 keys[i].section);
		if (is_same_name(name, keys[i].name))
			return error_set(err, -EINVAL, "%s belongs in [%s], not in [%.80s]",
			                 keys[i].name, keys[i].section, section);
		text_nearest_offer(&nearest, keys[i].name);
		if (strcmp(nearest.name, keys[i].name) == 0)
			meant = &keys[i];
	}
	return error_set(err, -EINVAL, "unknown key '%.80s'; did you mean %s in [%s]?", name,
	                 meant->name, meant->section);
}

static int parse_setting(struct parser *parser, const char *section, const char *name,
                         const char *value)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(keys) &&
	       !(is_same_name(section, keys[i].section) && is_same_name(name, keys[i].name)))
		i++;
	if (i == ARRAY_SIZE(keys))
		return explain_unknown(section, name, parser->err);
	if (parser->set_at[i] > 0)
		return error_set(parser->err, -EINVAL, "%s is already set in line %u", keys[i].name,
		                 parser->set_at[i]);
	parser->set_at[i] = parser->line;

	int r = set_value(parser, &keys[i], value);
	return r < 0 ? error_wrap(parser->err, r, "%s", keys[i].name) : 0;
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
	struct parser *parser = context;

	parser->status = parse_setting(parser, section, name, value);
	return parser->status == 0;
}

/* inih's source of lines. It counts them, and refuses one that inih would split in two. */
static char *next_line(char *line, int size, void *context)
{
	struct parser *parser = context;
	size_t length = strcspn(parser->rest, "\r\n");

	if (!*parser->rest)
		return NULL;
	parser->line++;
	if (length >= (size_t)size) {
		parser->status = error_set(parser->err, -EINVAL, "the line is longer than %d bytes",
		                           size - 1);
		return NULL;
	}
	memcpy(line, parser->rest, length);
	line[length] = '\0';
	/* No-break spaces come with text that is copied from a web page. */
	for (char *at = line; (at = strstr(at, "\xc2\xa0"));)
		at[0] = at[1] = ' ';
	parser->rest += length;
	parser->rest += *parser->rest == '\r';
	parser->rest += *parser->rest == '\n';
	return line;
}

static int parse_file(struct parser *parser, const struct buffer *file)
{
	parser->rest = (const char *)file->items;
	if (strlen(parser->rest) != file->n)
		return error_set(parser->err, -EINVAL, "%s has NUL bytes; save it as UTF-8 text",
		                 parser->path);

	ini_allow_multiline = false; /* so that lines may be indented */
	ini_allow_inline_comments = false;
	ini_stop_on_first_error = true;
	ini_max_line = MAX_LINE_BYTES + 1;
	if (ini_parse_stream(next_line, parser, on_setting, parser) != 0 && parser->status == 0)
		parser->status = error_set(parser->err, -EINVAL,
		                           "expected [section], key = value, or a comment after #");
	if (parser->status < 0)
		return error_wrap(parser->err, parser->status, "%s:%u", parser->path, parser->line);
	return 0;
}

int config_load(const char *path, struct config *ret, struct error *err)
{
	CLEANUP(config_deinit) struct config config = { 0 };
	CLEANUP_ARRAY struct buffer file = { 0 };
	struct parser parser = { .config = &config, .path = path ?: CONFIG_USUAL_PATH, .err = err };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		int r = set_value(&parser, &keys[i], keys[i].usual);
		if (r < 0)
			return r;
	}

	int r = io_read_file(AT_FDCWD, parser.path, MAX_FILE_BYTES, &file);
	if (r < 0 && (path || r != -ENOENT))
		return error_system(err, r, "cannot read %s", parser.path);
	r = r < 0 ? 0 : parse_file(&parser, &file);
	if (r < 0)
		return r;

	*ret = config;
	config = (struct config){ 0 };
	return 0;
}

void config_deinit(struct config *config)
{
	free(config->default_session.events);
	free(config->default_session.events_origin);
	*config = (struct config){ 0 };
}

void config_print(const struct config *config, FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (i == 0 || strcmp(keys[i].section, keys[i - 1].section) != 0)
			(void)fprintf(out, "%s[%s]\n", i > 0 ? "\n" : "", keys[i].section);
		(void)fprintf(out, "%s = ", keys[i].name);
		config_value_print(&keys[i], (const char *)config + keys[i].offset, out);
	}
}
