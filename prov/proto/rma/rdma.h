/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes and reads that the adapters carry out by themselves. */
#pragma once

#include "proto/rma/round.h"

/* Whether a QUEUED write or read is to go by RDMA, as far as its keys and its history go. */
bool rdma_suits(const struct request *request);
/* Takes a QUEUED or POSTING one as far as it can go. Returns whether it is past both. */
bool rdma_post(struct request *request);
/*
 * Starts a small access that has its rkey. Returns false, having done nothing, if not.
 * Without the lock.
 */
bool rdma_post_at_once(struct engine *engine, fi_addr_t address, const struct access *access);
/* Does what rdma_wants_flush() has found due. */
void rdma_flush(struct peer *peer);
/* Takes the rkey of the peer's beacon on the main lane. With 0, accesses go in frames. */
void rdma_meet(struct peer *peer, uint32_t beacon_rkey);
/* The peer's session has ended, and its requests with it. */
void rdma_forget(struct peer *peer);
int rdma_on_grant(struct peer *peer, const struct wire_grant *frame, struct payload payload);

/* Whether a flush is due, or grants wait to be returned. */
static inline bool rdma_wants_flush(const struct peer *peer)
{
	return round_wants_flush(peer) || !list_empty(&peer->rma.rkeys.returns);
}
