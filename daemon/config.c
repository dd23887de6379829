/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/config.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/io.h"
#include "common/parse.h"
#include "common/sampling.h"
#include "common/text.h"

#define MAX_FILE_BYTES MIB
#define MAX_LINE_BYTES 16384
#define DAY_NS (86400 * NS_PER_SEC)

const char *const config_stack_modes[] = {
	[STACKS_DWARF] = "dwarf",
	[STACKS_FP] = "fp",
	[STACKS_NONE] = "none",
	NULL,
};

enum value_type {
	VALUE_EVENTS, /* a whole struct config_session */
	VALUE_STACKS,
	VALUE_NUMBER,
	VALUE_SIZE,
	VALUE_DURATION,
	VALUE_FREQUENCY,
};

struct key {
	const char *section;
	const char *name;
	enum value_type type;
	size_t offset;
	size_t size;
	const char *usual; /* these three are as they would be typed */
	const char *min;
	const char *max;
};

#define MEMBER(member) offsetof(struct config, member), sizeof(((struct config *)0)->member)
#define QUOTED(number) #number
#define TYPED(number) QUOTED(number)

static const struct key keys[] = {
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

/* 10000, 10000 Hz, 10k or 10 kHz. */
static int parse_frequency(const char *text, uint64_t *ret_hz, struct error *err)
{
	static const char *const units[] = { "", "hz", "k", "khz" };
	char *unit;
	double number = strtod(text, &unit);

	unit += strspn(unit, " \t");
	for (size_t i = 0; i < ARRAY_SIZE(units) && isdigit((unsigned char)*text); i++) {
		double hz = MIN(number * (units[i][0] == 'k' ? 1000 : 1), 1e18);

		/* 10.000 may mean ten thousand, so only kilohertz may have a fraction. */
		if (strcasecmp(unit, units[i]) == 0 && (units[i][0] == 'k' || !strchr(text, '.'))) {
			*ret_hz = (uint64_t)(hz + 0.5);
			return 0;
		}
	}
	return error_set(err, -EINVAL, "'%.80s' is not a frequency such as 999 or 10kHz", text);
}

static int parse_amount(enum value_type type, const char *text, uint64_t *ret, struct error *err)
{
	switch (type) {
	case VALUE_SIZE:
		return parse_size(text, ret, err);
	case VALUE_DURATION:
		/* As seconds, "retention = 7" would delete the history. */
		if (text[strspn(text, "0123456789.")] == '\0')
			return error_set(err, -EINVAL, "'%.20s' needs a unit, as in 12h or 7d",
			                 text);
		return parse_duration(text, ret, err);
	case VALUE_FREQUENCY:
		return parse_frequency(text, ret, err);
	default:
		return parse_number(text, 0, UINT64_MAX, ret, err);
	}
}

static int set_amount(const struct key *key, const char *text, void *member, struct error *err)
{
	uint64_t value = 0, min = 0, max = 0;

	int r = parse_amount(key->type, text, &value, err);
	if (r < 0)
		return r;
	(void)parse_amount(key->type, key->min, &min, NULL);
	(void)parse_amount(key->type, key->max, &max, NULL);
	if (value < min || value > max)
		return error_set(err, -EINVAL, "'%.80s' is not between %s and %s", text, key->min,
		                 key->max);
	if (key->size == sizeof(uint32_t))
		*(uint32_t *)member = (uint32_t)value;
	else
		*(uint64_t *)member = value;
	return 0;
}

static int set_stacks(const char *text, enum stack_mode *ret, struct error *err)
{
	for (enum stack_mode mode = 0; config_stack_modes[mode]; mode++) {
		if (strcasecmp(text, config_stack_modes[mode]) == 0) {
			*ret = mode;
			return 0;
		}
	}
	return error_set(err, -EINVAL, "'%.80s' is not dwarf, fp or none", text);
}

static int set_events(const struct parser *parser, const char *text, struct config_session *session)
{
	char *origin = NULL;

	free(session->events);
	session->events = strdup(text);
	if (!session->events ||
	    (parser->line > 0 && asprintf(&origin, "%s:%u", parser->path, parser->line) < 0))
		return error_no_memory(parser->err);
	session->events_origin = origin;
	return 0;
}

static int set_value(const struct parser *parser, const struct key *key, const char *text)
{
	void *member = (char *)parser->config + key->offset;

	if (!*text)
		return error_set(parser->err, -EINVAL, "the value is missing; the usual one is %s",
		                 key->usual);
	if (key->type == VALUE_EVENTS)
		return set_events(parser, text, member);
	if (key->type == VALUE_STACKS)
		return set_stacks(text, member, parser->err);
	return set_amount(key, text, member, parser->err);
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t");
}

/* Drops a comment and quotes. inih would take the ';' between two events for a comment's start. */
static char *clean_value(const struct key *key, char *text)
{
	for (char *at = text; *at; at++) {
		bool starts_comment = *at == '#' || (*at == ';' && key->type != VALUE_EVENTS);

		if (starts_comment && (at == text || isspace((unsigned char)at[-1]))) {
			*at = '\0';
			break;
		}
	}
	text = trim(text);

	size_t length = strlen(text);
	if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return trim(text + 1);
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
	const struct key *meant = keys;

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

	CLEANUP_FREE char *copy = strdup(value);
	if (!copy)
		return error_no_memory(parser->err);

	int r = set_value(parser, &keys[i], clean_value(&keys[i], copy));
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

/* In the largest unit that loses nothing. */
static void print_amount(enum value_type type, uint64_t value, FILE *out)
{
	static const struct {
		enum value_type type;
		const char *name;
		uint64_t factor;
	} units[] = {
		{ VALUE_SIZE, "GiB", GIB },
		{ VALUE_SIZE, "MiB", MIB },
		{ VALUE_SIZE, "KiB", KIB },
		{ VALUE_DURATION, "d", DAY_NS },
		{ VALUE_DURATION, "h", 3600 * NS_PER_SEC },
		{ VALUE_DURATION, "s", NS_PER_SEC },
		{ VALUE_DURATION, "ns", 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (units[i].type == type && value % units[i].factor == 0) {
			(void)fprintf(out, "%" PRIu64 "%s\n", value / units[i].factor,
			              units[i].name);
			return;
		}
	}
	(void)fprintf(out, "%" PRIu64 "\n", value);
}

static void print_value(const struct key *key, const void *member, FILE *out)
{
	if (key->type == VALUE_EVENTS) {
		CLEANUP_FREE char *events =
			text_escape(((const struct config_session *)member)->events);

		(void)fprintf(out, "%s\n", events ?: "");
	} else if (key->type == VALUE_STACKS) {
		(void)fprintf(out, "%s\n", config_stack_modes[*(const enum stack_mode *)member]);
	} else if (key->size == sizeof(uint32_t)) {
		print_amount(key->type, *(const uint32_t *)member, out);
	} else {
		print_amount(key->type, *(const uint64_t *)member, out);
	}
}

void config_print(const struct config *config, FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (i == 0 || strcmp(keys[i].section, keys[i - 1].section) != 0)
			(void)fprintf(out, "%s[%s]\n", i > 0 ? "\n" : "", keys[i].section);
		(void)fprintf(out, "%s = ", keys[i].name);
		print_value(&keys[i], (const char *)config + keys[i].offset, out);
	}
}
