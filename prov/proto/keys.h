/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The windows on its regions that a verbs peer has granted. */
#pragma once

#include "proto/peer.h"

struct granted {
	struct granted *next; /* of the same region */
	uint64_t start;	      /* among the region's addresses */
	struct wire_window window;
	uint32_t rights;
};

/* The window that holds that address, if it has the rights; or NULL. */
const struct granted *keys_find(struct peer *peer, uint64_t key, uint64_t address, uint32_t rights);
void keys_clear(struct peer *peer);
