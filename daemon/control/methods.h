/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The methods of io.profd.Control. */

#include "daemon/control/server.h"
#include "daemon/session/sessions.h"

struct methods;

/* Adds the interface to the server. The sessions outlive the methods. */
int methods_new(struct server *server, struct sessions *sessions, struct methods **ret,
                struct error *err);

/* The calls that still wait fail. */
void methods_free(struct methods *methods);
DEFINE_CLEANUP(struct methods *, methods_free);
