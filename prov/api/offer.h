/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What weft offers, and how that is matched against what an application asks for. */
#pragma once

#include "base/log.h"
#include "proto/proto.h"

#define COMPLETION_LEVELS \
	(FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
/* The flags that may be a context's defaults. */
#define TRANSMIT_DEFAULTS \
	(FI_COMPLETION | FI_INJECT | COMPLETION_LEVELS | FI_FENCE | FI_MORE | FI_TRIGGER)
#define RECEIVE_DEFAULTS (FI_COMPLETION | FI_MULTI_RECV | FI_MORE | FI_TRIGGER)
#define MR_MODE_BASIC_BITS (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

size_t offer_message_size(enum fi_ep_type type);
/*
 * Whether an endpoint of this type meets the hints, but for their addresses and names. If not,
 * logs the first hint that it misses, at the level given. Any of the hints' parts may be NULL.
 */
bool offer_meets(const struct fi_info *hints, enum fi_ep_type type, enum log_level level);
/* The same for the fields that libfabric 1.17 lacks, in the hints of fi_getinfo() only. */
bool offer_meets_newer_hints(const struct fi_info *hints);
/* The answer to hints that are met, without addresses and names; NULL when memory has run out. */
struct fi_info *offer_make(const struct fi_info *hints, enum fi_ep_type type, uint32_t version);
/* Both fill in what a context has that was asked for these, and keep only op_flags. */
void offer_answer_transmit(struct fi_tx_attr *attributes, uint64_t caps, uint64_t order,
			   size_t size);
void offer_answer_receive(struct fi_rx_attr *attributes, uint64_t caps, uint64_t order,
			  size_t size);
