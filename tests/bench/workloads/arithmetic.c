/* SPDX-License-Identifier: Apache-2.0 */
/* A fixed amount of arithmetic, of about two seconds. */
#include "workload.h"

int main(void)
{
	spin_rounds(1500000000);
	return 0;
}
