/* SPDX-License-Identifier: Apache-2.0 */
/* many_maps MS: puts 5,000 mappings of code below the C library, holds, and spins in main;work. */
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

FRAME void work(long ms)
{
	spin(ms);
}

int main(int argc, char **argv)
{
	int fd = open(argv[0], O_RDONLY);

	for (int i = 0; i < 5000; i++)
		CHECK(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED);
	hold();
	work(ms_from(argc, argv));
	hold();
	return 0;
}
