/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides where fi_getinfo() claims FI_REMOTE_COMM: on a network from which an endpoint can reach
 * another host. Open MPI demands it even on a lone host, so whoever asks for it also gets it
 * elsewhere, unless another host is known to be involved.
 */
#pragma once

#include "api/network.h"

/* Leaves out the networks on which hints that ask for it are refused. Returns how many are left. */
size_t remote_comm_select(const struct fi_info *hints, const struct address *destination,
			  struct network *networks, size_t count);
/* Takes it out of the answer for one of those networks, where it is neither true nor asked for. */
void remote_comm_answer(struct fi_info *answer, const struct fi_info *hints,
			const struct network *network);
