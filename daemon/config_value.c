/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/config_value.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/parse.h"
#include "common/text.h"

#define DAY_NS (86400 * NS_PER_SEC)

const char *const config_stack_modes[] = {
	[STACKS_DWARF] = "dwarf",
	[STACKS_FP] = "fp",
	[STACKS_NONE] = "none",
	NULL,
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

static int set_amount(const struct config_key *key, const char *text, void *member,
                      struct error *err)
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

static int set_events(const char *text, const char *origin, struct config_session *session,
                      struct error *err)
{
	free(session->events);
	free(session->events_origin);
	session->events = strdup(text);
	session->events_origin = origin ? strdup(origin) : NULL;
	return !session->events || (origin && !session->events_origin) ? error_no_memory(err) : 0;
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t");
}

/* Drops a comment and quotes. inih would take the ';' between two events for a comment's start. */
static char *clean_value(const struct config_key *key, char *text)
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

int config_value_set(const struct config_key *key, const char *typed, const char *origin,
                     void *member, struct error *err)
{
	CLEANUP_FREE char *copy = strdup(typed);
	if (!copy)
		return error_no_memory(err);

	const char *text = clean_value(key, copy);
	if (!*text)
		return error_set(err, -EINVAL, "the value is missing; the usual one is %s",
		                 key->usual);
	if (key->type == VALUE_EVENTS)
		return set_events(text, origin, member, err);
	if (key->type == VALUE_STACKS)
		return set_stacks(text, member, err);
	return set_amount(key, text, member, err);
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

void config_value_print(const struct config_key *key, const void *member, FILE *out)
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
