/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts the instructions of a call in a child process. */
#pragma once

#include "fixture.h"

/* In the child's main thread: makes the call several times, while the parent counts. */
void instructions_show(struct process *parent, void (*call)(void *argument), void *argument);
/*
 * In the parent: the fewest that a call took, and a constant more. The others may have met another
 * thread or a periodic chore. Skips the test where ptrace(2) is refused.
 */
size_t instructions_count(struct process *child);
