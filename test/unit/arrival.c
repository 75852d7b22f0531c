/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Frames that no sound peer sends, from the fuzzers' puppet. */
#include <criterion/criterion.h>

#include "../fuzz/subject.h"
#include "proto/state/reply.h"

static void send_frame(struct shm_connection *connection, const void *frame, size_t length)
{
	void *room = shm_reserve(connection, length);

	cr_assert(room);
	memcpy(room, frame, length);
	shm_commit(connection, length);
}

Test(arrival, a_message_inside_another_ends_the_session_even_if_a_receive_fits_it)
{
	struct wire_begin begin = {.message.type = WIRE_BEGIN, .length = 100};
	struct wire_message message = {.type = WIRE_MESSAGE, .flags = WIRE_TAGGED};

	subject_open(FI_EP_RDM, false);

	struct shm_connection *connection = puppet_open();
	struct iovec nothing = {&message, 0};

	cr_assert_eq(inbox_receive(engine_inbox(subject.engine),
				   &(struct post){.flags = FI_TAGGED,
						  .address = FI_ADDR_UNSPEC,
						  .iov = &nothing,
						  .iov_count = 1}),
		     0);
	send_frame(connection, &begin, sizeof(begin));
	worker_progress(subject.engine->worker);

	struct peer *peer = peer_find(subject.engine, &subject.peer_address, 0);

	cr_assert(peer->rx.inbound.kind == INBOUND_UNEXPECTED && !peer->fault);
	send_frame(connection, &message, sizeof(message));
	worker_progress(subject.engine->worker);
	cr_assert_eq(peer->fault, EPROTO);
}

/* Sends the frame again and again, and reads nothing. Returns how many it took to be cut off. */
static size_t flood(const void *frame, size_t length, size_t most)
{
	struct shm_connection *connection = puppet_open();
	struct peer *peer = peer_find(subject.engine, &subject.peer_address, 0);
	size_t sent = 0;

	for (; sent < most && !peer->fault; sent++) {
		send_frame(connection, frame, length);
		worker_progress(subject.engine->worker);
	}
	cr_assert_eq(peer->fault, EPROTO);
	return sent;
}

Test(arrival, a_peer_that_ignores_the_throttle_loses_its_session)
{
	static const struct {
		struct wire_message header;
		uint8_t payload[8 * KIB];
	} message = {.header.type = WIRE_MESSAGE};

	subject_open(FI_EP_RDM, false);
	cr_assert_gt(flood(&message, sizeof(message), 80 * MIB / sizeof(message)),
		     32 * MIB / sizeof(message));
}

Test(arrival, a_peer_that_asks_for_answers_and_takes_none_loses_its_session)
{
	struct wire_access read = {.head.type = WIRE_READ};

	subject_open(FI_EP_RDM, false);
	cr_assert_gt(flood(&read, sizeof(read), 64 * MIB / sizeof(struct reply)),
		     WIRE_UNANSWERED_MAX);
}
