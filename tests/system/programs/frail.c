/* SPDX-License-Identifier: Apache-2.0 */
/* For LD_PRELOAD in the resolver, which then dies of any file that ends in "poison". */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	char end[6];

	if (fd >= 0 && pread(fd, end, 6, size - 6) == 6 && memcmp(end, "poison", 6) == 0)
		_exit(1);
	return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}
