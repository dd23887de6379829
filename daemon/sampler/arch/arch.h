/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* What the sampler must know of the architecture that it is built for. */

#if defined(__x86_64__)
#include "daemon/sampler/arch/x86_64.h"
#elif defined(__aarch64__)
#include "daemon/sampler/arch/arm64.h"
#else
#error "profd runs on x86-64 and arm64"
#endif
