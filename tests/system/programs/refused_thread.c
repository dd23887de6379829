/* SPDX-License-Identifier: Apache-2.0 */
/* For LD_PRELOAD: perf_event_open() fails on the thread REFUSED, as it does on another user's. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	typeof(syscall) *real = dlsym(RTLD_NEXT, "syscall");

	if (number != SYS_perf_event_open || (int)b != REFUSED)
		return real(number, a, b, c, d, e, f);
	errno = EACCES;
	return -1;
}
