/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The formats of `profctl export`. Each is one file here and one row in export.c. */

#include "client/output.h"
#include "client/query/lines.h"

struct export_settings {
	struct lines_settings lines;
	uint64_t limit; /* of rows, or 0 */
};

struct exporter {
	const char *name;
	const char *ending; /* of a file's name that stands for the format */
	enum output_kind kind;
	bool has_frames; /* so that source lines can go in */
	bool has_rows;   /* so that there can be a limit on them */
	/* Runs the query to its end. */
	int (*write)(struct query *query, const struct export_settings *settings,
	             struct output *output, struct error *err);
};

/* An option's parser, for a `const struct exporter *`. */
int exporter_parse(const char *text, void *field, struct error *err);

/* By the ending of a file's name, or NULL. */
const struct exporter *exporter_for_path(const char *path);

int folded_write(struct query *query, const struct export_settings *settings, struct output *output,
                 struct error *err);
int portable_write(struct query *query, const struct export_settings *settings,
                   struct output *output, struct error *err);
int snapshot_write(struct query *query, const struct export_settings *settings,
                   struct output *output, struct error *err);
