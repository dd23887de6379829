/* SPDX-License-Identifier: Apache-2.0 */
/* For LD_PRELOAD: the machine seems to have 32 MiB of memory for each CPU. */
#include <dlfcn.h>
#include <unistd.h>

long sysconf(int name)
{
	typeof(sysconf) *real = dlsym(RTLD_NEXT, "sysconf");

	if (name != _SC_PHYS_PAGES)
		return real(name);
	return real(_SC_NPROCESSORS_ONLN) * (32 << 20) / real(_SC_PAGESIZE);
}
