/* SPDX-License-Identifier: Apache-2.0 */
#include "client/export/export.h"

static const struct exporter exporters[] = {
	{ .name = "folded", .ending = ".folded", .has_frames = true, .write = folded_write },
	{ .name = "json", .ending = ".json", .has_rows = true, .write = snapshot_write },
	{ .name = "profd", .ending = ".profd", .kind = OUTPUT_BINARY, .write = portable_write },
};

int exporter_parse(const char *text, void *field, struct error *err)
{
	const char *names[ARRAY_SIZE(exporters) + 1] = { NULL };

	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++)
		names[i] = exporters[i].name;

	int index = option_choose(text, names, err);
	if (index < 0)
		return index;
	*(const struct exporter **)field = &exporters[index];
	return 0;
}

const struct exporter *exporter_for_path(const char *path)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++) {
		size_t ending = strlen(exporters[i].ending);

		if (length >= ending &&
		    strcasecmp(path + length - ending, exporters[i].ending) == 0)
			return &exporters[i];
	}
	return NULL;
}
