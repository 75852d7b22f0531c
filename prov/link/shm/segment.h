/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Shared memory without a name, which cannot shrink under those who map it. */
#pragma once

#include <stddef.h>

/* Returns the descriptor, or an error. */
int segment_create(size_t size);
/* -EPROTO for anything but what segment_create() makes. A forked child doesn't get the mapping. */
int segment_map(int fd, size_t size, void **memory);
/* Takes NULL too. */
void segment_unmap(void *memory, size_t size);
