/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gives the frame parser any frames, while requests, receives and regions come and go. */
#include <stdlib.h>

#include "proto/progress/dispatch.h"
#include "subject.h"

/* The peer's own memory, as far as frames may name it: longer than any of the subject's buffers. */
static uint8_t peer_memory[MIB];

/* The peer is this very process, which must not be written at an address of the fuzzer's choice. */
static void aim(uint8_t *frame, size_t length, enum wire_type type, size_t offset)
{
	uint64_t address;

	if (length < offset + sizeof(address) || frame[0] != type)
		return;
	memcpy(&address, frame + offset, sizeof(address));
	address = address % 2 ? 0 : (uintptr_t)peer_memory;
	memcpy(frame + offset, &address, sizeof(address));
}

static void deliver(void)
{
	size_t length;
	uint8_t *frame = script_frame(&length);

	aim(frame, length, WIRE_RTS, offsetof(struct wire_rts, window));
	aim(frame, length, WIRE_WINDOW, offsetof(struct wire_next, window));
	aim(frame, length, WIRE_HELP, offsetof(struct wire_help, address));
	engine_lock(subject.engine);

	struct peer *peer = peer_find(subject.engine, &subject.peer_address, 0);

	if (peer && peer->session.state == SESSION_CONNECTED)
		require(dispatch_frame(peer, frame, length));
	engine_unlock(subject.engine);
	free(frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	script_open(data, size);

	uint8_t style = script_byte();

	subject_open(FI_EP_RDM, style & 1);

	struct shm_connection *connection = puppet_open();

	while (script_has_more()) {
		uint8_t step = script_byte() % 16;

		if (step < 7)
			deliver();
		else if (step < 12)
			subject_act();
		else if (step < 14)
			subject_poll();
		else if (step < 15)
			puppet_drain();
		else
			shm_copy.issue_ticket(&connection->base);
	}
	puppet_close(style & 2);
	return 0;
}
