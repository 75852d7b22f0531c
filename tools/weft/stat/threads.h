/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lists the threads of a process, and of its descendants, from /proc. */
#pragma once

#include <sys/types.h>

#include "base/compiler.h"

struct thread {
	pid_t process;
	pid_t id;
	bool alive;
	char name[16];
};

struct threads {
	struct thread *items; /* the caller frees them */
	size_t count;
};

/* Only that thread, unless it is 0. The list is empty if there is no such process or thread. */
struct threads threads_list(pid_t process, pid_t thread, bool descendants);
/* Whether the list has a living thread of the process. */
bool threads_alive(const struct threads *threads, pid_t process);
/* The process that a thread belongs to, or 0. */
pid_t thread_process(pid_t thread);
bool thread_exists(const struct thread *thread);
