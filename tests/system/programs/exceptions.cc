/* SPDX-License-Identifier: Apache-2.0 */
/* exceptions MS: throws through destructors, so that samples land in the C++ unwinder. */
#include <stdexcept>

#include "workload.h"

struct guard {
	FRAME ~guard()
	{
		spin_rounds(100);
	}
};

extern "C" FRAME void thrower(int depth)
{
	guard held;

	if (depth == 0)
		throw std::runtime_error("expected");
	thrower(depth - 1);
}

extern "C" FRAME void catcher(void)
{
	try {
		thrower(5);
	} catch (const std::exception &) {
	}
}

int main(int argc, char **argv)
{
	FOR_CPU_MS(ms_from(argc, argv))
		for (int i = 0; i < 100; i++)
			catcher();
}
