/* SPDX-License-Identifier: Apache-2.0 */
#include "common/folders.h"

#include <stdlib.h>

static const char *folder_from(const char *variable, const char *usual)
{
	const char *path = getenv(variable);

	return path && *path ? path : usual;
}

const char *folders_runtime(void)
{
	return folder_from("PROFD_RUNTIME_DIR", "/run/profd");
}

const char *folders_state(void)
{
	return folder_from("PROFD_STATE_DIR", "/var/lib/profd");
}
