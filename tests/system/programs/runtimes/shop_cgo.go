// SPDX-License-Identifier: Apache-2.0

// Adds the scene "foreign" to shop.go.
package main

/*
__attribute__((noinline)) void spin_in_c(void)
{
	for (volatile int i = 0; i < 500000; i++)
		continue;
}
*/
import "C"

func init() {
	scenes["foreign"] = func() { C.spin_in_c() }
}
