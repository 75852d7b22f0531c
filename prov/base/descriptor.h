/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Descriptors that a forked child must not keep: they would hold a connection or a name alive
 * after the parent has died. The child gets a harmless descriptor in their place.
 */
#pragma once

/* Returns fd, which may be negative. */
int descriptor_mark_private(int fd);
/* For a descriptor that a library is about to close. */
void descriptor_unmark_private(int fd);
/* Unmarks and closes. Does nothing if fd is negative. */
void descriptor_close(int fd);
