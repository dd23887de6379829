/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The kinds of value in profd.conf: how each is read, checked and printed. */

#include "daemon/config.h"

enum value_type {
	VALUE_EVENTS, /* a whole struct config_session */
	VALUE_STACKS,
	VALUE_NUMBER,
	VALUE_SIZE,
	VALUE_DURATION,
	VALUE_FREQUENCY,
};

struct config_key {
	const char *section;
	const char *name;
	enum value_type type;
	size_t offset;
	size_t size;
	const char *usual; /* these three are as they would be typed */
	const char *min;
	const char *max;
};

/* `typed` is all that follows the '='. `origin` is "FILE:LINE", or NULL for the usual value. */
int config_value_set(const struct config_key *key, const char *typed, const char *origin,
                     void *member, struct error *err);

/* With a newline. */
void config_value_print(const struct config_key *key, const void *member, FILE *out);
