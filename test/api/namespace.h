/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A network of the test's own, in which it may add addresses and cause faults. */
#pragma once

#include "fixture.h"

/* Before anything is opened. Later children are inside too. Skips the test where it may not. */
void namespace_enter(void);
/* Runs a shell command, which must succeed. */
void shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
