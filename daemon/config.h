/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The settings of profd.conf. A new key is a member here and a row of the table in config.c. */

#include <stdio.h>

#include "daemon/sampler/counters.h"

#define CONFIG_USUAL_PATH "/etc/profd.conf"

/* The values of `stacks`, by enum stack_mode, and then NULL. */
extern const char *const config_stack_modes[];

struct config_session {
	char *events; /* as typed, and not yet checked against the machine */
	enum stack_mode stacks;
	uint32_t stack_bytes;
	uint32_t max_depth;

	char *events_origin; /* "FILE:LINE" for messages about `events`, or NULL if it is built in
	                      */
};

struct config {
	struct config_session default_session; /* [default] */
	uint64_t max_frequency_hz;             /* [daemon] */
	uint64_t retention_ns;                 /* [store] */
	uint64_t store_bytes;
};

/* Without a path, it reads the usual file if there is one. The caller owns *ret. */
int config_load(const char *path, struct config *ret, struct error *err);
void config_deinit(struct config *config);
DEFINE_DEINIT(struct config, config_deinit);

/* Prints every setting, as a file that gives the same settings. */
void config_print(const struct config *config, FILE *out);
