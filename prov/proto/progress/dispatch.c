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

static bool fill(struct link *link, struct peer *peer, struct iovec place, struct payload *placed)
{
	*placed = (struct payload){place.iov_base, link->type->bulk->fill(link, place)};
	if (placed->length)
		peer_note_frame(peer);
	return placed->length;
}

/* A payload that has a place breaks no rule, so its handler cannot fail. */
bool dispatch_gap(struct link *link, const struct frame *gap)
{
	struct peer *peer = gap->owner;
	struct wire_answer head = {0};
	struct payload placed;

	memcpy(&head, gap->bytes, min_size(gap->length, sizeof(head)));

	uint8_t type = head.head.type;
	bool bare = !peer->fault && gap->length == sizeof(head.head);
	bool with_id = !peer->fault && gap->length == sizeof(head);

	if (bare && type == WIRE_MORE) {
		if (fill(link, peer, arrival_place(peer), &placed))
			arrival_on_more(peer, &head.head, placed);
	} else if (bare && type == WIRE_WRITE_MORE) {
		if (fill(link, peer, target_place(peer), &placed))
			target_on_write_more(peer, &head.head, placed);
	} else if (with_id && type == WIRE_DATA) {
		if (fill(link, peer, rendezvous_place(peer, head.id), &placed))
			rendezvous_on_data(peer, &head, placed);
	} else if (with_id && type == WIRE_RESULT && !(head.head.flags & WIRE_LAST)) {
		if (fill(link, peer, initiator_place(peer, head.id), &placed))
			initiator_on_result(peer, &head, placed);
	} else {
		fill(link, peer, (struct iovec){0}, &placed);
	}
	return placed.length;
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
