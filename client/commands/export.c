/* SPDX-License-Identifier: Apache-2.0 */
#include "client/export/export.h"
#include "client/commands/commands.h"
#include "client/reading.h"

struct export
{
	const struct exporter *exporter;
	struct export_settings settings;
};

static const struct usage usage = {
	.description = "Writes the selected samples, and nothing of any others, for another tool.",
	.examples = "profctl export --format folded --since 10m | flamegraph.pl > flame.svg\n"
		    "profctl export --since 03:10 --until 03:15 --unit redis -o spike.profd",
};

static const struct option_spec options[] = {
	{ "format", 'f', "FORMAT",
	  "folded: one line for each stack, of one event\n"
	  "json: the document of 'profctl snapshot'\n"
	  "profd: a profile, for --input on any machine\n"
	  "Without it, the ending of -o FILE chooses",
	  exporter_parse, offsetof(struct export, exporter) },
	{ "limit", 0, "N", "In json, fold all but N rows into [other]", option_count,
	  offsetof(struct export, settings.limit) },
	{ 0 },
};

static int answer(struct query *query, struct output *output, void *context, struct error *err)
{
	const struct export *export = context;

	return export->exporter->write(query, &export->settings, output, err);
}

int command_export(int argc, char **argv)
{
	CLEANUP(selection_deinit) struct selection selection = { 0 };
	struct output_settings output = { 0 };
	struct export export = { 0 };
	const struct option_group groups[] = {
		{ "Output", options, &export },
		{ "Output", output_file_options, &output },
		{ "Output", lines_options, &export.settings.lines },
		{ "Selection", selection_options, &selection },
		{ 0 },
	};

	int status = options_parse(&usage, groups, argc, argv, NULL);
	if (status != OPTIONS_PROCEED)
		return status;

	export.exporter = export.exporter ?: exporter_for_path(output.path ?: "");
	if (!export.exporter)
		return options_refuse(argv[0], "export needs a format, such as --format folded");
	if (lines_need_files(&export.settings.lines) && !export.exporter->has_frames)
		return options_refuse(argv[0], "--lines and --vmlinux add nothing to the format %s",
		                      export.exporter->name);
	if (export.settings.limit > 0 && !export.exporter->has_rows)
		return options_refuse(argv[0], "the format %s takes no --limit",
		                      export.exporter->name);

	return reading_run(&(struct reading){
		.command = argv[0],
		.selection = &selection,
		.output_path = output.path,
		.output_kind = export.exporter->kind,
		.answer = answer,
		.context = &export,
	});
}
