/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The numbers of the CPUs that are online. They may have gaps. */
#pragma once

#include "base/compiler.h"

struct cpus {
	int *numbers; /* the caller frees them */
	size_t count;
};

/* Reads a list such as "0-3,8". */
bool cpus_parse(struct cpus *cpus, const char *text);
/* Returns false after a message. */
bool cpus_online(struct cpus *cpus);
