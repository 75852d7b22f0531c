/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connections and their frames. */
#include <errno.h>
#include <poll.h>

#include "link/verbs/state.h"
#include "pair.h"
#include "traits.h"

TestSuite(frames, .init = pair_set_up, .fini = pair_tear_down);

static size_t mixed_length(unsigned int number)
{
	static const size_t lengths[] = {1, 8, 213, 214, 215, 4096, 40, LINK_FRAME_MAX, 24, 24, 24};

	return lengths[number % ARRAY_SIZE(lengths)];
}

static void send_both_ways(unsigned int goal)
{
	while (dialler.sent < goal && side_send(&dialler, mixed_length(dialler.sent), false, NULL))
		continue;
	while (acceptor.sent < goal &&
	       side_send(&acceptor, mixed_length(acceptor.sent), acceptor.sent % 3, NULL))
		continue;
}

Test(frames, a_dial_ends_in_a_refusal_a_rejection_or_nothing_once_abandoned)
{
	uint8_t words[LINK_ANSWER_SIZE] = {[0] = 1, [LINK_ANSWER_SIZE - 1] = 2};
	struct address nobody = listening_at;

	/* An ordinary user cannot listen there. */
	nobody.port = 1;
	cr_assert_eq(verbs_dial(dialler.connection, &listening_at, &nobody, words), 0);

	struct link_event event = side_await_event(&dialler);

	cr_assert(event.type == LINK_FAILED && event.error == -ECONNREFUSED);
	side_renew(&dialler);
	cr_assert_eq(verbs_dial(dialler.connection, &listening_at, &listening_at, words), 0);
	verbs_reject(await_connreq(), words);
	event = side_await_event(&dialler);
	cr_assert_eq(event.type, LINK_REJECTED);
	cr_assert_arr_eq(event.answer, words, sizeof(words));

	side_renew(&dialler);
	cr_assert_eq(verbs_dial(dialler.connection, &listening_at, &listening_at, words), 0);

	struct link_connreq *connreq = await_connreq();

	side_renew(&dialler);
	if (!verbs_accept(acceptor.connection, connreq, words))
		side_await_break(&acceptor);
	cr_assert_eq(verbs_cursor(acceptor.connection), 0);
	side_renew(&acceptor);
	connect_sides(&dialler, &acceptor);
}

/* The protocol dials again without limit after -EAGAIN, and such a cause may last. */
Test(frames, a_rejection_by_the_peers_kernel_counts_as_silence)
{
	uint8_t words[LINK_ANSWER_SIZE] = {0};

	traits.rejection_reason = 12; /* invalid GID */
	cr_assert_eq(verbs_dial(dialler.connection, &listening_at, &listening_at, words), 0);
	verbs_reject(await_connreq(), words);

	struct link_event event = side_await_event(&dialler);

	cr_assert(event.type == LINK_FAILED && event.error == -ETIMEDOUT);
}

static void cross_breaks(unsigned int breaks)
{
	unsigned int goal = 125 * breaks;

	connect_sides(&dialler, &acceptor);
	for (unsigned int round = 1; round <= breaks; round++) {
		await((send_both_ways(goal), acceptor.received >= 50 * round));
		break_from(round % 2 ? &dialler : &acceptor, round % 4 < 2);
		await_break_and_connect();
	}
	await((send_both_ways(goal), acceptor.received == goal && dialler.received == goal));
	await(verbs_drained(dialler.connection) && verbs_drained(acceptor.connection));
}

/* The dialler's link is never served, as if its word were lost. */
Test(frames, an_acceptor_does_not_wait_long_for_a_silent_dialler)
{
	uint8_t words[LINK_ANSWER_SIZE] = {0};
	struct link_event event;

	cr_assert_eq(verbs_dial(dialler.connection, &listening_at, &listening_at, words), 0);
	cr_assert_eq(verbs_accept(acceptor.connection, await_connreq(), words), 0);
	cr_assert_null(verbs_reserve(acceptor.connection, 8));
	connection_of(acceptor.connection)->since -= 4900 * MILLISECOND;
	while (!verbs_next_event(acceptor.link, &event))
		cr_assert_eq(poll(&(struct pollfd){acceptor.link->descriptor, POLLIN, 0}, 1, 30000),
			     1);
	cr_assert(event.type == LINK_BROKEN && event.error == -ECONNABORTED);
	cr_assert(verbs_settle(acceptor.connection, 0));
}

/* With rdma_notify(), the close takes 70 s whenever it overtakes the kernel's worker. */
Test(frames, a_connection_works_and_closes_without_the_ready_to_use_message)
{
	traits.loses_ready = true;
	connect_sides(&dialler, &acceptor);
	await(side_send(&dialler, 8, false, NULL));
	await(acceptor.received);
	await(side_send(&acceptor, 8, false, NULL));
	await(dialler.received);
	side_renew(&acceptor);
	cr_assert_eq(side_await_break(&dialler), -ECONNRESET);
	cr_assert_eq(census.notices, 0);
}

/* That is all that the event can mean once a connection is open, and its packets may well pass. */
Test(frames, a_reply_that_the_kernel_gives_up_repeating_is_no_failed_path)
{
	connect_sides(&dialler, &acceptor);
	await(connection_of(acceptor.connection)->established);
	traits.disconnection = RDMA_CM_EVENT_UNREACHABLE;
	side_renew(&dialler);
	cr_assert_eq(side_await_break(&acceptor), -ECONNRESET);
}

Test(frames, on_a_port_that_is_down_only_one_handshake_waits_for_the_kernel)
{
	uint8_t words[LINK_ANSWER_SIZE] = {0};

	traits.port_is_down = true;
	for (int i = 0; i < 3; i++) {
		cr_assert_eq(verbs_dial(dialler.connection, &listening_at, &listening_at, words),
			     0);
		cr_assert_eq(verbs_accept(acceptor.connection, await_connreq(), words), -ETIMEDOUT);
		cr_assert_eq(side_await_event(&dialler).type, LINK_FAILED);
		side_renew(&dialler);
		side_renew(&acceptor);
	}
	cr_assert_eq(census.route_failures, 1);
	traits.port_is_down = false;
	connect_sides(&dialler, &acceptor);
}

Test(frames, none_is_lost_or_repeated_across_breaks)
{
	cross_breaks(8);
}

static void exchange_every_length(void)
{
	connect_sides(&dialler, &acceptor);
	await((send_both_ways(50),
	       dialler.has_event || dialler.received + acceptor.received == 100));
	cr_assert(!dialler.has_event, "the connection broke");
}

Test(frames, they_fit_an_adapter_that_refuses_the_inline_size)
{
	traits = (struct traits){.inline_limit = INLINE_REFUSED, .inline_max = 96};
	exchange_every_length();
}

Test(frames, they_fit_an_adapter_that_grants_less_inline_than_asked)
{
	traits = (struct traits){.inline_limit = INLINE_LOWERED, .inline_max = 32};
	exchange_every_length();
}

Test(frames, they_fit_an_adapter_that_sends_nothing_inline)
{
	traits = (struct traits){.inline_limit = INLINE_LOWERED, .inline_max = 0};
	exchange_every_length();
}

Test(frames, a_lone_one_goes_at_once_and_a_run_under_more_goes_with_its_last)
{
	bool held;

	connect_sides(&dialler, &acceptor);
	for (int i = 0; i < 40; i++) {
		await(side_send(&dialler, 8, false, &held));
		cr_assert(!held);
		await(acceptor.received == dialler.sent);
	}
	for (int i = 0; i <= 100; i++) {
		cr_assert(side_send(&dialler, 8, i < 100, &held));
		cr_assert_eq(held, i < 100);
	}
	await(acceptor.received == dialler.sent);
}

Test(frames, a_peer_that_takes_nothing_blocks_no_other)
{
	struct side stopped;
	struct side to_stopped = {.link = dialler.link};

	side_open(&stopped);
	cr_assert_eq(verbs_connection_open(dialler.link, &to_stopped, (struct trace_subject){0},
					   &to_stopped.connection),
		     0);
	connect_sides(&to_stopped, &stopped);
	connect_sides(&dialler, &acceptor);
	for (int i = 0; i < 100; i++) {
		while (side_send(&to_stopped, LINK_FRAME_MAX, false, NULL))
			continue;
		await(side_send(&dialler, LINK_FRAME_MAX, false, NULL));
	}
	await(acceptor.received == 100);
	cr_assert(!verbs_drained(to_stopped.connection));
	cr_assert(!dialler.has_event);
	verbs_connection_close(to_stopped.connection);
	side_close(&stopped);
}

Test(frames, a_break_is_reported_after_the_last_frame)
{
	connect_sides(&dialler, &acceptor);
	acceptor.deaf = true;
	for (int i = 0; i < 5; i++)
		await(side_send(&dialler, 8, false, NULL));
	await(verbs_drained(dialler.connection));
	side_close(&dialler);
	for (int i = 0; i < 100; i++)
		serve_both();
	cr_assert(!acceptor.has_event);
	acceptor.deaf = false;
	cr_assert_eq(side_await_event(&acceptor).type, LINK_BROKEN);
	cr_assert_eq(acceptor.received, 5);
}

Test(frames, an_impossible_cursor_settles_nothing_and_the_open_packet_comes_back)
{
	connect_sides(&dialler, &acceptor);
	cr_assert(side_send(&dialler, 8, true, NULL));
	verbs_disconnect(dialler.connection, false);
	side_await_break(&dialler);
	side_await_break(&acceptor);
	cr_assert(!verbs_settle(dialler.connection, 1));
	cr_assert(!verbs_settle(dialler.connection, UINT16_MAX));
	cr_assert(!verbs_settle(dialler.connection, UINT64_C(1) << 63));
	settle_sides();
	cr_assert_eq(dialler.sent, 0);
}

/* More than the first completion queue has room for. */
static void use_many_connections(void)
{
	struct side from[30];
	struct side to[ARRAY_SIZE(from)];

	for (size_t i = 0; i < ARRAY_SIZE(from); i++) {
		from[i] = to[i] = (struct side){0};
		cr_assert_eq(verbs_connection_open(dialler.link, &from[i],
						   (struct trace_subject){0}, &from[i].connection),
			     0);
		cr_assert_eq(verbs_connection_open(acceptor.link, &to[i], (struct trace_subject){0},
						   &to[i].connection),
			     0);
		connect_sides(&from[i], &to[i]);
	}
	for (int round = 0; round < 10; round++)
		for (size_t i = 0; i < ARRAY_SIZE(from); i++) {
			await(side_send(&from[i], 8, false, NULL));
			verbs_push(dialler.link);
		}
	for (size_t i = 0; i < ARRAY_SIZE(from); i++)
		await(to[i].received == 10);
	for (size_t i = 0; i < ARRAY_SIZE(from); i++) {
		verbs_connection_close(from[i].connection);
		verbs_connection_close(to[i].connection);
	}
}

Test(frames, the_completion_queue_grows_with_the_connections)
{
	use_many_connections();
}

static void use_adapter(const char *profile)
{
	pair_reopen(traits_of(profile));
	cross_breaks(2);
	use_many_connections();
}

Test(frames, they_cross_breaks_and_reach_many_peers_on_bnxt_re)
{
	use_adapter("bnxt_re");
}

Test(frames, they_cross_breaks_and_reach_many_peers_on_hns)
{
	use_adapter("hns");
}

Test(frames, they_cross_breaks_and_reach_many_peers_on_irdma)
{
	use_adapter("irdma");
}
