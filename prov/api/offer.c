/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks hints against weft's attributes, and fills in the answer. */
#include "api/offer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "api/network.h"
#include "api/versions.h"

#define MESSAGE_KINDS (FI_MSG | FI_TAGGED)
#define MEMORY_KINDS (FI_RMA | FI_ATOMIC)
#define MESSAGE_MODIFIERS (FI_SEND | FI_RECV)
#define MEMORY_MODIFIERS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM | FI_SHARED_AV)
/* These cost nothing and change nothing until they are used. */
#define FREE_CAPS (DOMAIN_CAPS | FI_MULTI_RECV | FI_FENCE | FI_TRIGGER)
#define ADDRESS_CAPS (FI_DIRECTED_RECV | FI_SOURCE | FI_SOURCE_ERR | FI_NAMED_RX_CTX)
#define TRANSMIT_CAPS                                                                          \
	(MESSAGE_KINDS | MEMORY_KINDS | FI_SEND | FI_READ | FI_WRITE | FI_FENCE | FI_TRIGGER | \
	 FI_NAMED_RX_CTX)
#define RECEIVE_CAPS                                                                 \
	(MESSAGE_KINDS | MEMORY_KINDS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | \
	 FI_MULTI_RECV | FI_TRIGGER | FI_RMA_EVENT | FI_DIRECTED_RECV | FI_SOURCE | FI_SOURCE_ERR)

/* "weft". Without the top bit that fi_endpoint(3) suggests: Mercury needs a positive int. */
#define PROTOCOL 0x77656674U
#define PROTOCOL_VERSION 1
#define GENERIC_TAG_FORMAT UINT64_C(0xaaaaaaaaaaaaaaaa)
#define AUTH_KEY_MAX 256
#define QUEUE_SIZE_MAX ((size_t)1 << 20)
/* A program built before libfabric 1.9 gives fi_tx_context() a structure that ends here. */
#define TRANSMIT_ATTRIBUTES_SIZE offsetof(struct fi_tx_attr, tclass)
/* Only memory and descriptors limit objects, so these are what is sensible, and what is taken. */
#define OBJECTS_USUAL 1024
#define OBJECTS_MAX ((size_t)1 << 20)

/* Hints with no part missing. */
struct full_hints {
	struct fi_info info;
	struct fi_tx_attr tx_attr;
	struct fi_rx_attr rx_attr;
	struct fi_ep_attr ep_attr;
	struct fi_domain_attr domain_attr;
};

struct verdict {
	enum fi_ep_type type;
	enum log_level level;
	bool met;
};

static struct full_hints complete_hints(const struct fi_info *hints)
{
	struct full_hints full = {0};

	if (!hints)
		return full;
	full.info = *hints;
	if (hints->tx_attr)
		memcpy(&full.tx_attr, hints->tx_attr, TRANSMIT_ATTRIBUTES_SIZE);
	if (hints->rx_attr)
		full.rx_attr = *hints->rx_attr;
	if (hints->ep_attr)
		full.ep_attr = *hints->ep_attr;
	if (hints->domain_attr)
		memcpy(&full.domain_attr, hints->domain_attr,
		       offsetof(struct fi_domain_attr, tclass) + sizeof(uint32_t));
	return full;
}

static uint64_t offered_caps(enum fi_ep_type type)
{
	uint64_t caps = MESSAGE_KINDS | MEMORY_KINDS | MESSAGE_MODIFIERS | MEMORY_MODIFIERS |
			FREE_CAPS | FI_RMA_EVENT | ADDRESS_CAPS;

	if (type == FI_EP_MSG)
		return caps & ~ADDRESS_CAPS;
	return type == FI_EP_DGRAM ? caps & ~(FI_ATOMIC | FI_NAMED_RX_CTX) : caps;
}

/* A datagram never waits for its receive. */
size_t offer_message_size(enum fi_ep_type type)
{
	return type == FI_EP_DGRAM ? INJECT_SIZE : SSIZE_MAX;
}

static size_t offered_contexts(enum fi_ep_type type)
{
	return type == FI_EP_RDM ? CONTEXT_LIMIT : 1;
}

#define refuse(verdict, format, ...)                                                         \
	do {                                                                                 \
		static const char *const types[] = {                                         \
			[FI_EP_MSG] = "MSG", [FI_EP_DGRAM] = "DGRAM", [FI_EP_RDM] = "RDM"};  \
		if ((verdict)->met)                                                          \
			log_write((verdict)->level, __func__, __LINE__, "FI_EP_%s: " format, \
				  types[(verdict)->type], __VA_ARGS__);                      \
		(verdict)->met = false;                                                      \
	} while (0)

static void check_bits(struct verdict *verdict, const char *field, uint64_t asked, uint64_t offered,
		       enum fi_type kind)
{
	uint64_t missing = asked & ~offered;
	char texts[2][400];

	if (missing && verdict->met)
		refuse(verdict, "%s asks for %s (0x%" PRIx64 "); weft offers %s", field,
		       fi_tostr_r(texts[0], sizeof(texts[0]), &missing, kind), missing,
		       offered ? fi_tostr_r(texts[1], sizeof(texts[1]), &offered, kind) : "none");
}

static void check_limit(struct verdict *verdict, const char *field, uint64_t asked, uint64_t limit)
{
	if (asked > limit)
		refuse(verdict, "%s asks for %" PRIu64 "; weft offers at most %" PRIu64, field,
		       asked, limit);
}

#define BITS(part, field, offered, kind) \
	check_bits(verdict, #part "->" #field, full->part.field, offered, kind)
#define LIMIT(part, field, limit) check_limit(verdict, #part "->" #field, full->part.field, limit)

static void check_contexts(struct verdict *verdict, const struct full_hints *full)
{
	uint64_t caps = offered_caps(verdict->type);

	BITS(tx_attr, caps, caps, FI_TYPE_CAPS);
	BITS(tx_attr, op_flags, TRANSMIT_DEFAULTS, FI_TYPE_OP_FLAGS);
	BITS(tx_attr, msg_order, ORDERS_FREE | ORDERS_ON_REQUEST, FI_TYPE_MSG_ORDER);
	BITS(tx_attr, comp_order, 0, FI_TYPE_MSG_ORDER);
	LIMIT(tx_attr, inject_size, INJECT_SIZE);
	LIMIT(tx_attr, size, QUEUE_SIZE_MAX);
	LIMIT(tx_attr, iov_limit, IOV_LIMIT);
	LIMIT(tx_attr, rma_iov_limit, IOV_LIMIT);
	BITS(rx_attr, caps, caps, FI_TYPE_CAPS);
	BITS(rx_attr, op_flags, RECEIVE_DEFAULTS, FI_TYPE_OP_FLAGS);
	BITS(rx_attr, msg_order, ORDERS_FREE | ORDERS_ON_REQUEST, FI_TYPE_MSG_ORDER);
	BITS(rx_attr, comp_order, 0, FI_TYPE_MSG_ORDER);
	LIMIT(rx_attr, size, QUEUE_SIZE_MAX);
	LIMIT(rx_attr, iov_limit, IOV_LIMIT);
}

static void check_endpoint(struct verdict *verdict, const struct full_hints *full)
{
	if (full->ep_attr.protocol && full->ep_attr.protocol != PROTOCOL)
		refuse(verdict, "ep_attr->protocol asks for %u; weft offers only its own, %u",
		       full->ep_attr.protocol, PROTOCOL);
	LIMIT(ep_attr, protocol_version, PROTOCOL_VERSION);
	LIMIT(ep_attr, max_msg_size, offer_message_size(verdict->type));
	if (full->ep_attr.tx_ctx_cnt != FI_SHARED_CONTEXT)
		LIMIT(ep_attr, tx_ctx_cnt, offered_contexts(verdict->type));
	if (full->ep_attr.rx_ctx_cnt != FI_SHARED_CONTEXT)
		LIMIT(ep_attr, rx_ctx_cnt, offered_contexts(verdict->type));
	else if (full->ep_attr.tx_ctx_cnt != FI_SHARED_CONTEXT && full->ep_attr.tx_ctx_cnt > 1)
		refuse(verdict,
		       "ep_attr->rx_ctx_cnt asks for %s; weft offers it only with one transmit "
		       "context",
		       "FI_SHARED_CONTEXT");
	LIMIT(ep_attr, auth_key_size, AUTH_KEY_MAX);
}

static void check_domain(struct verdict *verdict, const struct full_hints *full)
{
	LIMIT(domain_attr, threading, FI_THREAD_ENDPOINT);
	LIMIT(domain_attr, control_progress, PROGRESS_CONTROL_UNIFIED);
	LIMIT(domain_attr, data_progress, PROGRESS_CONTROL_UNIFIED);
	LIMIT(domain_attr, resource_mgmt, FI_RM_ENABLED);
	LIMIT(domain_attr, av_type, FI_AV_TABLE);
	LIMIT(domain_attr, mr_key_size, sizeof(uint64_t));
	LIMIT(domain_attr, cq_data_size, sizeof(uint64_t));
	LIMIT(domain_attr, cq_cnt, OBJECTS_MAX);
	LIMIT(domain_attr, ep_cnt, OBJECTS_MAX);
	LIMIT(domain_attr, tx_ctx_cnt, OBJECTS_MAX);
	LIMIT(domain_attr, rx_ctx_cnt, OBJECTS_MAX);
	LIMIT(domain_attr, max_ep_tx_ctx, offered_contexts(verdict->type));
	LIMIT(domain_attr, max_ep_rx_ctx, offered_contexts(verdict->type));
	LIMIT(domain_attr, max_ep_stx_ctx, OBJECTS_MAX);
	LIMIT(domain_attr, max_ep_srx_ctx, OBJECTS_MAX);
	LIMIT(domain_attr, cntr_cnt, OBJECTS_MAX);
	LIMIT(domain_attr, mr_iov_limit, IOV_LIMIT);
	BITS(domain_attr, caps, DOMAIN_CAPS, FI_TYPE_CAPS);
	LIMIT(domain_attr, auth_key_size, AUTH_KEY_MAX);
	LIMIT(domain_attr, max_err_data, CONNECTION_DATA_SIZE);
	LIMIT(domain_attr, mr_cnt, OBJECTS_MAX);
}

bool offer_meets(const struct fi_info *hints, enum fi_ep_type type, enum log_level level)
{
	struct full_hints full = complete_hints(hints);
	struct verdict verdict = {type, level, true};
	uint64_t caps = full.info.caps;

	check_bits(&verdict, "caps", caps, offered_caps(type), FI_TYPE_CAPS);
	if (caps & FI_SOURCE_ERR && !(caps & FI_SOURCE))
		refuse(&verdict, "caps asks for %s; weft offers it only with FI_SOURCE",
		       "FI_SOURCE_ERR");
	if (network_family(full.info.addr_format) < 0)
		refuse(&verdict,
		       "addr_format asks for %u; weft offers FI_SOCKADDR_IN and FI_SOCKADDR_IN6",
		       full.info.addr_format);
	check_contexts(&verdict, &full);
	check_endpoint(&verdict, &full);
	check_domain(&verdict, &full);
	return verdict.met;
}

/* The core hands a provider hints as long as its own structures; an application's may be shorter.
 */
bool offer_meets_newer_hints(const struct fi_info *hints)
{
	struct verdict verdict = {FI_EP_RDM, LOG_LEVEL_INFO, true};

	if (hints->domain_attr && fi_version() >= FI_VERSION(1, 20))
		check_limit(&verdict, "domain_attr->max_ep_auth_key",
			    domain_attributes_tail(hints->domain_attr)->max_ep_auth_key, 1);
	if (hints->domain_attr && fi_version() >= FI_VERSION(2, 0))
		check_limit(&verdict, "domain_attr->max_group_id",
			    domain_attributes_tail(hints->domain_attr)->max_group_id, 0);
	return verdict.met;
}

static uint64_t answer_caps(const struct full_hints *full, enum fi_ep_type type)
{
	uint64_t caps = full->info.caps | full->tx_attr.caps | full->rx_attr.caps;

	/* FI_SOURCE_ERR turns successes into errors, so nobody gets it unasked. */
	if (!caps)
		return offered_caps(type) & ~FI_SOURCE_ERR;
	if (!(caps & (MESSAGE_KINDS | MEMORY_KINDS)))
		caps |= offered_caps(type) & (MESSAGE_KINDS | MEMORY_KINDS);
	if (caps & MESSAGE_KINDS && !(caps & MESSAGE_MODIFIERS))
		caps |= MESSAGE_MODIFIERS;
	if (caps & MEMORY_KINDS && !(caps & MEMORY_MODIFIERS))
		caps |= MEMORY_MODIFIERS;
	return caps | FREE_CAPS;
}

static int answer_region_mode(int asked, uint32_t version)
{
	if (version >= FI_VERSION(1, 5) && (asked & MR_MODE_BASIC_BITS) == MR_MODE_BASIC_BITS)
		return MR_MODE_BASIC_BITS;
	if (asked & MR_MODE_SCALABLE)
		return MR_MODE_SCALABLE;
	if (asked & MR_MODE_BASIC)
		return MR_MODE_BASIC;
	return version < FI_VERSION(1, 5) ? MR_MODE_SCALABLE : 0;
}

static uint64_t asked_or(uint64_t asked, uint64_t fallback)
{
	return asked ? asked : fallback;
}

void offer_answer_transmit(struct fi_tx_attr *attributes, uint64_t caps, uint64_t order,
			   size_t size)
{
	struct fi_tx_attr answer = {
		.caps = caps & TRANSMIT_CAPS,
		.op_flags = attributes->op_flags,
		.msg_order = ORDERS_FREE | order,
		.inject_size = INJECT_SIZE,
		.size = max_size(size, QUEUE_SIZE),
		.iov_limit = IOV_LIMIT,
		.rma_iov_limit = IOV_LIMIT,
	};

	memcpy(attributes, &answer, TRANSMIT_ATTRIBUTES_SIZE);
}

void offer_answer_receive(struct fi_rx_attr *attributes, uint64_t caps, uint64_t order, size_t size)
{
	*attributes = (struct fi_rx_attr){
		.caps = caps & RECEIVE_CAPS,
		.op_flags = attributes->op_flags,
		.msg_order = ORDERS_FREE | order,
		.size = max_size(size, QUEUE_SIZE),
		.iov_limit = IOV_LIMIT,
	};
}

static void answer_contexts(struct fi_info *info, const struct full_hints *full)
{
	uint64_t order = full->tx_attr.msg_order | full->rx_attr.msg_order;

	info->tx_attr->op_flags = full->tx_attr.op_flags;
	info->rx_attr->op_flags = full->rx_attr.op_flags;
	offer_answer_transmit(info->tx_attr, info->caps, order, full->tx_attr.size);
	offer_answer_receive(info->rx_attr, info->caps, order, full->rx_attr.size);
}

static void answer_endpoint(struct fi_ep_attr *answer, const struct fi_ep_attr *asked,
			    enum fi_ep_type type)
{
	answer->type = type;
	answer->protocol = PROTOCOL;
	answer->protocol_version = PROTOCOL_VERSION;
	answer->max_msg_size = offer_message_size(type);
	/* Order holds at every size, for which a hint may say -1. */
	answer->max_order_raw_size = max_size(asked->max_order_raw_size, answer->max_msg_size);
	answer->max_order_war_size = max_size(asked->max_order_war_size, answer->max_msg_size);
	answer->max_order_waw_size = max_size(asked->max_order_waw_size, answer->max_msg_size);
	answer->mem_tag_format = asked_or(asked->mem_tag_format, GENERIC_TAG_FORMAT);
	answer->tx_ctx_cnt = asked_or(asked->tx_ctx_cnt, 1);
	answer->rx_ctx_cnt = asked_or(asked->rx_ctx_cnt, 1);
}

/* Field by field, since the library's structure may be longer than our headers'. */
static void answer_domain(struct fi_domain_attr *answer, const struct fi_domain_attr *asked,
			  enum fi_ep_type type, uint32_t version)
{
	answer->domain = asked->domain;
	answer->threading = asked_or(asked->threading, FI_THREAD_SAFE);
	answer->control_progress = asked_or(asked->control_progress, FI_PROGRESS_AUTO);
	answer->data_progress = asked_or(asked->data_progress, FI_PROGRESS_AUTO);
	answer->resource_mgmt = asked_or(asked->resource_mgmt, FI_RM_ENABLED);
	answer->av_type = asked->av_type;
	answer->mr_mode = answer_region_mode(asked->mr_mode, version);
	answer->mr_key_size = sizeof(uint64_t);
	answer->cq_data_size = sizeof(uint64_t);
	answer->cq_cnt = max_size(asked->cq_cnt, OBJECTS_USUAL);
	answer->ep_cnt = max_size(asked->ep_cnt, OBJECTS_USUAL);
	answer->tx_ctx_cnt = max_size(asked->tx_ctx_cnt, CONTEXT_LIMIT);
	answer->rx_ctx_cnt = max_size(asked->rx_ctx_cnt, CONTEXT_LIMIT);
	answer->max_ep_tx_ctx = offered_contexts(type);
	answer->max_ep_rx_ctx = offered_contexts(type);
	answer->max_ep_stx_ctx = max_size(asked->max_ep_stx_ctx, OBJECTS_USUAL);
	answer->max_ep_srx_ctx = max_size(asked->max_ep_srx_ctx, OBJECTS_USUAL);
	answer->cntr_cnt = max_size(asked->cntr_cnt, OBJECTS_USUAL);
	answer->mr_iov_limit = IOV_LIMIT;
	answer->caps = DOMAIN_CAPS;
	answer->max_err_data = CONNECTION_DATA_SIZE;
	answer->mr_cnt = OBJECTS_MAX;
	if (fi_version() >= FI_VERSION(1, 20))
		domain_attributes_tail(answer)->max_ep_auth_key = 1;
	if (fi_version() >= FI_VERSION(2, 5)) {
		domain_attributes_tail(answer)->max_cntr_value = UINT64_MAX;
		domain_attributes_tail(answer)->max_err_cntr_value = UINT64_MAX;
	}
}

static bool copy_key(uint8_t **to, size_t *to_size, const uint8_t *key, size_t size)
{
	*to_size = size;
	if (!key || !size)
		return true;
	*to = malloc(size);
	return *to && memcpy(*to, key, size);
}

struct fi_info *offer_make(const struct fi_info *hints, enum fi_ep_type type, uint32_t version)
{
	struct full_hints full = complete_hints(hints);
	struct fi_info *info = fi_allocinfo();

	if (!info)
		return NULL;
	info->caps = answer_caps(&full, type);
	info->handle = full.info.handle;
	answer_contexts(info, &full);
	answer_endpoint(info->ep_attr, &full.ep_attr, type);
	answer_domain(info->domain_attr, &full.domain_attr, type, version);
	/* FI_AV_UNSPEC answers "any", but MPICH's probe without hints looks for a table. */
	if (!hints || !hints->domain_attr)
		info->domain_attr->av_type = FI_AV_TABLE;
	if (copy_key(&info->ep_attr->auth_key, &info->ep_attr->auth_key_size, full.ep_attr.auth_key,
		     full.ep_attr.auth_key_size) &&
	    copy_key(&info->domain_attr->auth_key, &info->domain_attr->auth_key_size,
		     full.domain_attr.auth_key, full.domain_attr.auth_key_size))
		return info;
	fi_freeinfo(info);
	return NULL;
}
