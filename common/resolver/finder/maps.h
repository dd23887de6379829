/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Reads /proc/PID/maps, which waits for the process's memory lock. */

#include "common/resolver/finder/protocol.h"

struct maps_line {
	struct finder_mapping mapping;
	bool is_executable;
	const char *path; /* valid until the next line */
};

struct maps {
	FILE *file;
	char *line;
	size_t capacity;
};

int maps_open(struct maps *maps, uint32_t tid);
void maps_close(struct maps *maps);
DEFINE_DEINIT(struct maps, maps_close);

bool maps_next(struct maps *maps, struct maps_line *ret);

/* Answers FINDER_PROCESS. */
int maps_describe_process(const struct finder_request *request, struct buffer *reply);
