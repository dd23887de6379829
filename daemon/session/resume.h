/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* What the service does with its state folder when it starts. */

#include "daemon/session/sessions.h"

/* Starts the configured sessions, and the sessions that were running when profd last was. */
int resume_sessions(struct sessions *sessions, struct error *err);
