/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks a frame's type and length, and acts on its handler's verdict. */
#include "proto/dispatch.h"

#include "base/log.h"
#include "proto/session.h"

static const char *const names[] = {
#define X(name, ...) #name,
	WIRE_FRAMES(X)
#undef X
};

static int handle(struct peer *peer, uint8_t type, const uint8_t *bytes, size_t length)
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

	int error = handle(peer, type, bytes, length);

	if (unlikely(error == -ENOMEM)) {
		if (!peer->starved)
			log_warn(
				"out of memory for a message from %s: it waits until there is some",
				peer_name(peer).text);
		peer->starved = true;
		return false;
	}
	if (unlikely(error)) {
		log_warn("%s broke the protocol with a frame of type %s and %zu bytes",
			 peer_name(peer).text, type < ARRAY_SIZE(names) ? names[type] : "unknown",
			 length);
		session_abort(peer, EPROTO);
	}
	return true;
}
