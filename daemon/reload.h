/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Reads the configuration again on SIGHUP, and puts it in force unless it is wrong. */

#include "daemon/session/sessions.h"

struct reload;

/*
 * `config` is the one that the sessions use, and is changed in place. `path` is as for
 * config_load(). They outlive it, and SIGHUP is blocked.
 */
int reload_new(struct sessions *sessions, struct config *config, const char *path,
               struct reload **ret, struct error *err);
void reload_free(struct reload *reload);
DEFINE_CLEANUP(struct reload *, reload_free);
