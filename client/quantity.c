/* SPDX-License-Identifier: Apache-2.0 */
#include "client/quantity.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/macro.h"

struct quantity quantity_bytes(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	struct quantity quantity;
	double amount = (double)bytes;
	size_t unit = 0;

	for (; amount >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		amount /= 1024;
	(void)snprintf(quantity.text, sizeof(quantity.text), "%.*f %s", unit > 0 && amount < 100,
	               amount, units[unit]);
	return quantity;
}

struct quantity quantity_seconds(double seconds)
{
	static const struct {
		char name;
		uint64_t seconds;
	} units[] = { { 'd', 86400 }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };
	uint64_t whole = seconds > 0 ? (uint64_t)MIN(seconds, 1e15) : 0;
	struct quantity quantity;

	for (size_t i = 0; i + 1 < ARRAY_SIZE(units); i++) {
		if (whole < units[i].seconds)
			continue;
		(void)snprintf(quantity.text, sizeof(quantity.text), "%" PRIu64 "%c %" PRIu64 "%c",
		               whole / units[i].seconds, units[i].name,
		               whole % units[i].seconds / units[i + 1].seconds, units[i + 1].name);
		return quantity;
	}
	(void)snprintf(quantity.text, sizeof(quantity.text), "%.*fs", seconds < 10 ? 2 : 0,
	               seconds);
	return quantity;
}
