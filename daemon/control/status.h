/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The reply to Status. */

#include "daemon/session/sessions.h"

void status_describe(const struct sessions *sessions, uint64_t started_ns, json_object *reply);
