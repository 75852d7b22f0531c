/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes and reads that the adapters carry out by themselves. */
#pragma once

#include "proto/state/request.h"

/* Whether a QUEUED write or read can be all RDMA, as far as its keys and its history go. */
bool rdma_suits(const struct request *request);
/* Takes a QUEUED or POSTING one as far as the link has room. Returns whether it is past both. */
bool rdma_post(struct request *request);
void rdma_take_result(struct request *request, const struct transfer_result *result);
/* Starts the flush that rdma_wants_flush() has found due. */
void rdma_flush(struct peer *peer);
void rdma_take_flush_result(struct peer *peer, const struct transfer_result *result);
/* For the handshake: what this side's adapter tells a peer, and what a peer has told. Or 0. */
uint32_t rdma_introduce(const struct domain *domain, enum link_kind kind);
void rdma_meet(struct peer *peer, uint32_t introduction);
/* The peer's session has ended, and its requests with it. */
void rdma_forget(struct peer *peer);

static inline bool rdma_wants_flush(const struct peer *peer)
{
	const struct flush *flush = &peer->rma.flush;

	return flush->wanted > flush->started && flush->started == flush->finished;
}
