/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Random numbers that differ between processes, forked ones included. */
#pragma once

#include <stdint.h>

/* Never 0. Makes a system call. */
uint64_t random_draw(void);
