/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How much memory this process may lock or pin. */
#pragma once

#include <stddef.h>

/* SIZE_MAX if there is no limit, or the process may ignore it. Makes system calls. */
size_t memlock_limit(void);
