/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The shared memory of a named address vector. It lasts while any process of the user has it open.
 * All zeros is no file, on which every call does nothing.
 */
#pragma once

#include <limits.h>

#include <rdma/fi_domain.h>

#include "core/address_vector.h"

struct av_file {
	fi_addr_t *fi_addrs; /* begins the mapping: the fi_addr_t of each index in use */
	size_t size;
	int fd;
	char path[NAME_MAX];
};

/* Lends the file's table to a new vector. */
int av_file_open(struct av_file *file, const struct fi_av_attr *attributes, int family,
		 struct address_vector *vector);
void av_file_close(struct av_file *file);
/* Keeps out the changes, opens and closes of other users. */
void av_file_lock(struct av_file *file);
void av_file_unlock(struct av_file *file);
bool av_file_has_other_users(struct av_file *file);
