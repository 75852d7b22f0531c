/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The key of a basic region that is pinned whole holds all that RDMA needs. From the lowest bit:
 * the rkey (32), the tag (15), a check (13) and the terms (4). No other key need be kept from
 * looking like one: the adapter would refuse it, and frames then do the work.
 */
#pragma once

#include "proto/state/peer.h"

#define KEY_TAG_SHIFT 32
#define KEY_CHECK_SHIFT (KEY_TAG_SHIFT + LINK_TAG_BITS)
#define KEY_CHECK_BITS 13
#define KEY_TERMS_SHIFT (KEY_CHECK_SHIFT + KEY_CHECK_BITS)

/* Sets the check. A change of any one bit changes it. */
static inline uint64_t key_seal(uint64_t key)
{
	const uint64_t field = ((UINT64_C(1) << KEY_CHECK_BITS) - 1) << KEY_CHECK_SHIFT;
	uint64_t rest = key & ~field;

	return rest | ((rest * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - KEY_CHECK_BITS))
			      << KEY_CHECK_SHIFT;
}

static inline uint64_t key_make(const struct link_mr *mr, uint32_t terms)
{
	return key_seal(load_relaxed(&mr->rkeys[0]) | (uint64_t)mr->tag << KEY_TAG_SHIFT |
			(uint64_t)terms << KEY_TERMS_SHIFT);
}

/* 0 for a key that holds no rkey. */
static inline uint32_t key_terms(uint64_t key)
{
	return likely(key_seal(key) == key) ? key >> KEY_TERMS_SHIFT : 0;
}

static inline uint16_t key_tag(uint64_t key)
{
	return key >> KEY_TAG_SHIFT & ((1U << LINK_TAG_BITS) - 1);
}

/* The term that calls for a NOTICE of the accesses with TERM_READ, or with TERM_WRITE. */
static inline uint32_t notice_term(uint32_t right)
{
	return right * TERM_NOTICE_READS;
}

/* A shorter access that the target must hear of costs less in its frame. */
static inline bool is_worth_a_notice(const struct peer *peer, size_t length)
{
	return length > peer_link(peer)->traits.framed_max / 2;
}
