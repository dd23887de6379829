/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Sizes and lengths of time, rounded for people. Returned by value, so that a call can be an
 * argument. */

#include <stdint.h>

struct quantity {
	char text[40];
};

/* 512 B, 1.5 MiB */
struct quantity quantity_bytes(uint64_t bytes);

/* 0.25s, 42s, 5m 3s, 2h 10m, 7d 1h */
struct quantity quantity_seconds(double seconds);
