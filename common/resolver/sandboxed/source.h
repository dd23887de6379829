/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The requests about source lines: RESOLVER_SURVEY and RESOLVER_LINES. */

#include "common/resolver/sandboxed/binary.h"
#include "common/resolver/sandboxed/reply.h"

int source_survey(struct binary *binary, struct reply *reply, struct error *err);
int source_find_lines(struct binary *binary, struct request *request, struct reply *reply,
                      struct error *err);
