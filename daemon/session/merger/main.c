/* SPDX-License-Identifier: Apache-2.0 */

/* profd-merger OUTPUT INPUT...: profd starts it with the session's folder and the output file. */

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "common/log.h"
#include "common/program.h"
#include "daemon/session/merger/merger.h"

/* The lowest share of the CPU that never starves. The disk's priority follows from it. */
#define NICENESS 19

int main(int argc, char *argv[])
{
	CLEANUP(warnings_deinit) struct warnings warnings = { 0 };
	struct error err = { 0 };

	if (argc < 3) {
		log_error("this program is started by profd, and has no use by itself");
		return 2;
	}
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	(void)setpriority(PRIO_PROCESS, 0, NICENESS);

	const struct merger_job job = {
		.folder_fd = PROGRAM_FIRST_FD,
		.output_fd = PROGRAM_FIRST_FD + 1,
		.output = argv[1],
		.inputs = (const char *const *)argv + 2,
		.n_inputs = (size_t)argc - 2,
	};
	int r = merger_run(&job, &warnings, &err);

	ARRAY_FOREACH(warning, &warnings)
		log_warning("%s", *warning);
	if (r < 0)
		log_error("%s", err.message);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
