/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks a frame's type and length, and acts on its handler's verdict. */
#include "proto/progress/dispatch.h"

#include "base/log.h"
#include "proto/lane/news.h"
#include "proto/lane/stripe.h"
#include "proto/message/arrival.h"
#include "proto/message/rendezvous_receive.h"
#include "proto/message/rendezvous_send.h"
#include "proto/message/unexpected.h"
#include "proto/rma/exposure.h"
#include "proto/rma/initiator.h"
#include "proto/rma/rdma.h"
#include "proto/rma/rkeys.h"
#include "proto/rma/target.h"

static const char *const names[] = {
#define X(name, ...) #name,
	WIRE_FRAMES(X)
#undef X
};

static int call_handler(struct peer *peer, uint8_t type, const uint8_t *bytes, size_t length)
{
	switch (type) {
#define X(name, header, handler)                                                                 \
	case WIRE_##name: {                                                                      \
		struct header frame;                                                             \
                                                                                                 \
		if (length < sizeof(frame))                                                      \
			return -EPROTO;                                                          \
		memcpy(&frame, bytes, sizeof(frame));                                            \
		return handler(peer, &frame,                                                     \
			       (struct payload){bytes + sizeof(frame), length - sizeof(frame)}); \
	}
		WIRE_FRAMES(X)
#undef X
	default:
		return -EPROTO;
	}
}

bool dispatch_frame(struct peer *peer, const void *bytes, size_t length)
{
	uint8_t type = length ? *(const volatile uint8_t *)bytes : UINT8_MAX;

	if (unlikely(peer->fault) && (peer->fault != ENOMEM || type != WIRE_HELPED))
		return true;

	int error = call_handler(peer, type, bytes, length);

	if (unlikely(error == -ENOMEM))
		return false;
	if (unlikely(error)) {
		log_warn("%s broke the protocol with a frame of type %s and %zu bytes",
			 peer_name(peer).text, type < ARRAY_SIZE(names) ? names[type] : "unknown",
			 length);
		peer_abort(peer, EPROTO);
	}
	requests_check(peer);
	return true;
}

static struct iovec find_place(struct peer *peer, const struct wire_answer *head, size_t length)
{
	bool bare = length == sizeof(head->head);
	bool with_id = length == sizeof(*head);

	if (bare && head->head.type == WIRE_MORE)
		return arrival_place(peer);
	if (bare && head->head.type == WIRE_WRITE_MORE)
		return target_place(peer);
	if (with_id && head->head.type == WIRE_DATA)
		return rendezvous_place(peer, head->id);
	if (with_id && head->head.type == WIRE_RESULT && !(head->head.flags & WIRE_LAST))
		return initiator_place(peer, head->id);
	return (struct iovec){0};
}

void dispatch_gap(struct link *link, const struct frame *gap)
{
	struct peer *peer = gap->owner;
	struct wire_answer head = {0};

	memcpy(&head, gap->bytes, min_size(gap->length, sizeof(head)));

	struct iovec place = peer->fault ? (struct iovec){0} : find_place(peer, &head, gap->length);
	struct payload placed = {place.iov_base, link->type->bulk->fill(link, place)};

	if (!placed.length)
		return;
	peer_note_frame(peer);
	/* A payload that has a place breaks no rule. */
	if (head.head.type == WIRE_MORE)
		arrival_on_more(peer, &head.head, placed);
	else if (head.head.type == WIRE_WRITE_MORE)
		target_on_write_more(peer, &head.head, placed);
	else if (head.head.type == WIRE_DATA)
		rendezvous_on_data(peer, &head, placed);
	else
		initiator_on_result(peer, &head, placed);
}

void dispatch_result(const struct transfer_result *result)
{
	enum token *token = result->token;
	struct peer *peer;

	if (*token == TOKEN_REQUEST) {
		struct request *request = container_of(token, struct request, token);

		peer = request->peer;
		rdma_take_result(request, result);
	} else if (*token == TOKEN_RENDEZVOUS) {
		struct rendezvous *rendezvous = container_of(token, struct rendezvous, token);

		peer = rendezvous->peer;
		rendezvous_take_result(rendezvous, result);
	} else if (*token == TOKEN_STRIPE) {
		peer = stripe_take_result(result);
	} else {
		peer = container_of(token, struct peer, rma.flush.token);
		rdma_take_flush_result(peer, result);
	}
	requests_check(peer);
}
