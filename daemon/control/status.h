/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The replies that describe profd and its sessions. */

#include "daemon/session/sessions.h"

void status_describe(const struct sessions *sessions, uint64_t started_ns, json_object *reply);

void status_describe_session(const struct sessions *sessions, const struct session *session,
                             const struct warnings *warnings, json_object *reply);
