/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Numbers, durations, sizes and rates as people type them: spaces around the value or before its
 * unit, and letter case, do not matter. Each fails with -EINVAL and a message that quotes the text.
 */

#include <stdint.h>

#include "common/error.h"

/* A whole number from `min` to `max`: decimal, or hexadecimal after 0x. */
int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *ret, struct error *err);

/* 500ms, 30s, 1.5h, 1h30m, 7 days. A bare number is seconds. */
int parse_duration(const char *text, uint64_t *ret_ns, struct error *err);

/* 4096, 64K, 1.5 GB, 1GiB. Every unit is a power of 1024. */
int parse_size(const char *text, uint64_t *ret_bytes, struct error *err);

/* 999, 99 Hz, 10k, 1.5kHz. */
int parse_frequency(const char *text, uint64_t *ret_hz, struct error *err);
