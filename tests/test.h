/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* cmocka, and the headers that it expects to come first. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
