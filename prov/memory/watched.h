/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The mappings that are registered with a userfaultfd. Each is registered whole, since a part would
 * be split off, and for as long as it lasts, since the kernel would also unregister a range that is
 * now another userfaultfd's.
 */
#pragma once

#include "base/hash.h"
#include "memory/range.h"

/* A registered mapping never merges with later ones, so there is a limit to their number. */
#define WATCHED_MAX 4096

/* All zeros but for "faults" is empty. */
struct watched {
	int faults;
	struct hash starts;    /* of mappings that were registered, and may since have gone */
	unsigned int refusals; /* before the next search for those that have */
};

/* A userfaultfd that can do all of the following, or a negative errno. Logs nothing. */
int watched_open_faults(void);
/*
 * Whether the pages all lie in one mapping that some userfaultfd has. Waits for any change that is
 * under way: the kernel unmaps pages before it reports that, and meanwhile another thread may map
 * new ones there.
 */
bool watched_holds(int faults, struct range pages);
/* For pages of which watched_holds() is true: whether it is this userfaultfd that has them. */
bool watched_owns(int faults, struct range pages);
/* Registers a whole mapping. The caller serialises. */
bool watched_add(struct watched *watched, struct range mapping);
