/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The windows on its regions that a peer has granted. */
#pragma once

#include "proto/state/peer.h"

struct granted {
	struct granted *next; /* of the same region */
	uint64_t start;	      /* among the region's addresses */
	struct wire_window window;
	uint32_t rights;
};

/* The window that holds that address, if it has the rights; or NULL. */
const struct granted *rkeys_find(struct peer *peer, uint64_t key, uint64_t address,
				 uint32_t rights);
void rkeys_clear(struct peer *peer);

int rkeys_on_grant(struct peer *peer, const struct wire_grant *frame, struct payload payload);
int rkeys_on_revoke(struct peer *peer, const struct wire_revoke *frame, struct payload payload);
