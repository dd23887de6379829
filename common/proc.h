/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* /proc/PID/status, which unlike stat and maps never waits for the process that it describes. */

#include <stdbool.h>

#include "common/array.h"

int proc_read_status(uint32_t tid, struct buffer *status);

/* What follows "NAME:" and a tab, up to a newline; "" if there is no such field. */
const char *proc_status_field(const struct buffer *status, const char *name);

/* The last number of a field, or 0. */
uint32_t proc_status_number(const struct buffer *status, const char *name);

/* Moves past the next number on this line. */
bool proc_take_number(const char **at, uint32_t *ret);
