/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* RESOLVER_MATCH: the functions that can be traced, by a glob over their names. */

#include "common/resolver/sandboxed/binary.h"
#include "common/resolver/sandboxed/reply.h"

int match_functions(struct binary *binary, struct request *request, struct reply *reply,
                    struct error *err);
