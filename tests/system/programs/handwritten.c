/* SPDX-License-Identifier: Apache-2.0 */
/* handwritten MS FUNCTION...: calls functions of handwritten.S. Link with -rdynamic. */
#include <dlfcn.h>

#include "workload.h"

FRAME void leaf(long ms)
{
	spin(ms);
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		void (*function)(long) = dlsym(RTLD_DEFAULT, argv[i]);

		CHECK(function);
		function(ms_from(argc, argv));
	}
	return 0;
}
