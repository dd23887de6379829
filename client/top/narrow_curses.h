/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* ncurses without its functions for wchar_t, which has a key_name() too. The others take UTF-8. */

#define NCURSES_WIDECHAR 0
#include <ncurses.h>
