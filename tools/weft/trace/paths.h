/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The paths that each process has had to its peers, and how they have fared. */
#pragma once

#include "base/address.h"
#include "weft/trace/track.h"

/* Between a process and one of its peers' processes. */
struct path_use {
	const struct peer *peer; /* any of those that the row stands for */
	uint8_t link;
	uint8_t interface;
	uint8_t peer_interface;
	uint64_t to; /* as in base/source.h */
	uint64_t lanes;
	uint64_t losses;
	uint64_t first_loss; /* its time */
	uint32_t error;	     /* of the first loss */
};

struct paths {
	struct vector rows; /* of struct path_use */
	struct hash index;  /* during the replay */
};

void paths_add(struct paths *paths, const struct step *step);
/* After the replay: makes one row of each path, and sorts them. */
void paths_finish(struct paths *paths);
void paths_free(struct paths *paths);

/* The peer's IP address on the path. Empty for IPv6, of which a trace has only a digest. */
struct address_text path_address(const struct path_use *path);
/* Why it was first lost, or NULL. */
const char *path_cause(const struct path_use *path);
