/* SPDX-License-Identifier: Apache-2.0 */
#include "common/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"

struct unit {
	const char *names[6];
	uint64_t factor;
};

static const struct unit time_units[] = {
	{ { "ns", "nsec" }, 1 },
	{ { "us", "usec" }, NS_PER_US },
	{ { "ms", "msec" }, NS_PER_MS },
	{ { "", "s", "sec", "secs", "second", "seconds" }, NS_PER_SEC },
	{ { "m", "min", "mins", "minute", "minutes" }, 60 * NS_PER_SEC },
	{ { "h", "hr", "hrs", "hour", "hours" }, 3600 * NS_PER_SEC },
	{ { "d", "day", "days" }, 86400 * NS_PER_SEC },
	{ { "w", "week", "weeks" }, 604800 * NS_PER_SEC },
	{ { NULL }, 0 },
};

static const struct unit size_units[] = {
	{ { "", "b", "byte", "bytes" }, 1 },  { { "k", "kb", "kib" }, KIB },
	{ { "m", "mb", "mib" }, MIB },        { { "g", "gb", "gib" }, GIB },
	{ { "t", "tb", "tib" }, 1024 * GIB }, { { NULL }, 0 },
};

static const struct unit frequency_units[] = {
	{ { "", "hz" }, 1 },
	{ { "k", "khz" }, 1000 },
	{ { NULL }, 0 },
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *ret, struct error *err)
{
	const char *digits = skip_spaces(text);
	char *end;

	errno = 0;
	uint64_t value = strtoull(digits, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
	if (!isdigit((unsigned char)*digits) || *skip_spaces(end))
		return error_set(err, -EINVAL, "'%.80s' is not a whole number", text);
	if (errno != 0 || value < min || value > max)
		return error_set(err, -EINVAL, "'%.80s' is not between %" PRIu64 " and %" PRIu64,
		                 text, min, max);
	*ret = value;
	return 0;
}

static uint64_t unit_factor(const struct unit *unit, const char *name, size_t length)
{
	for (; unit->factor != 0; unit++)
		for (size_t i = 0; i < ARRAY_SIZE(unit->names) && unit->names[i]; i++)
			if (strlen(unit->names[i]) == length &&
			    strncasecmp(unit->names[i], name, length) == 0)
				return unit->factor;
	return 0;
}

/*
 * Adds one "NUMBER[.FRACTION] UNIT" to *total and moves past it. Only the first term may go
 * without a unit, and then it must be the last: "1h30" and "1 000" are not guessed at.
 */
static bool add_term(const char **text, const struct unit *units, bool is_first, uint64_t *total)
{
	const char *at = *text;
	unsigned __int128 digits = 0, divisor = 1;
	unsigned n_digits = 0, n_points = 0;

	for (; isdigit((unsigned char)*at) || *at == '.'; at++) {
		if (*at == '.') {
			n_points++;
			continue;
		}
		digits = digits * 10 + (unsigned)(*at - '0');
		divisor *= n_points ? 10 : 1;
		n_digits++;
	}
	if (n_digits == 0 || n_digits > 19 || n_points > 1)
		return false;

	size_t length = 0;
	at = skip_spaces(at);
	while (isalpha((unsigned char)at[length]))
		length++;
	*text = skip_spaces(at + length);

	uint64_t factor = unit_factor(units, at, length);
	unsigned __int128 sum = *total + digits * factor / divisor;
	*total = (uint64_t)sum;
	return factor != 0 && sum <= INT64_MAX && (length > 0 || (is_first && !**text));
}

static bool parse_terms(const char *text, const struct unit *units, uint64_t *ret)
{
	const char *first = skip_spaces(text), *at = first;
	uint64_t total = 0;

	do {
		if (!add_term(&at, units, at == first, &total))
			return false;
	} while (*at);
	*ret = total;
	return true;
}

int parse_duration(const char *text, uint64_t *ret_ns, struct error *err)
{
	if (parse_terms(text, time_units, ret_ns))
		return 0;
	return error_set(err, -EINVAL, "'%.80s' is not a duration such as 500ms, 30s, 5m, 2h or 1d",
	                 text);
}

int parse_size(const char *text, uint64_t *ret_bytes, struct error *err)
{
	if (parse_terms(text, size_units, ret_bytes))
		return 0;
	return error_set(err, -EINVAL, "'%.80s' is not a size such as 4096, 64K, 512MiB or 1G",
	                 text);
}

int parse_frequency(const char *text, uint64_t *ret_hz, struct error *err)
{
	/* 10.000 may mean ten thousand, so only kilohertz may have a fraction. */
	bool is_doubtful = strchr(text, '.') && !strpbrk(text, "kK");
	const char *at = skip_spaces(text);
	uint64_t hz = 0;

	if (is_doubtful || !add_term(&at, frequency_units, true, &hz) || *at)
		return error_set(err, -EINVAL, "'%.80s' is not a frequency such as 999 or 10kHz",
		                 text);
	*ret_hz = hz;
	return 0;
}
