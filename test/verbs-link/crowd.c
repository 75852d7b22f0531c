/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Many connections at once: the pace of dials, the listener's queue and receive buffers. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memlock.h"
#include "link/verbs/parts.h"
#include "pair.h"

#define CROWD 64

TestSuite(crowd, .init = pair_set_up, .fini = pair_tear_down);

static struct side from[2 * CROWD];
static struct side to[CROWD];

static void open_connection(struct side *side, const struct side *on)
{
	side->link = on->link;
	side_renew(side);
}

static bool is_readable(int descriptor)
{
	return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0);
}

Test(crowd, dials_take_turns_and_every_request_is_heard)
{
	uint8_t words[LINK_ANSWER_SIZE] = {0};
	struct link_event event;
	size_t rejected = 0;

	for (size_t i = 0; i < ARRAY_SIZE(from); i++) {
		open_connection(&from[i], &dialler);
		cr_assert_eq(verbs_dial(from[i].connection, &listening_at, &listening_at, words),
			     0);
		/* However slow this host is, they are recent. */
		connection_of(from[i].connection)->since = clock_now() + 3600 * SECOND;
	}
	cr_assert_eq(census.qps, DIALS_MAX);
	/* One request for each wake-up: the descriptor must speak for those that are queued. */
	for (uint64_t limit = clock_now() + 600 * SECOND; rejected < ARRAY_SIZE(from);) {
		struct link_connreq *connreq =
			is_readable(listener->descriptor) ? verbs_listener_next(listener) : NULL;

		cr_assert_lt(clock_now(), limit);
		if (connreq)
			verbs_reject(connreq, words);
		while (verbs_next_event(dialler.link, &event)) {
			cr_assert_eq(event.type, LINK_REJECTED);
			rejected++;
		}
	}
	cr_assert(!is_readable(listener->descriptor));
	for (size_t i = 0; i < ARRAY_SIZE(from); i++)
		verbs_connection_close(from[i].connection);
}

Test(crowd, one_look_at_the_link_starts_no_more_dials_than_may_be_under_way)
{
	struct verbs_link *link = link_of(dialler.link);
	uint8_t words[LINK_ANSWER_SIZE] = {0};
	uint64_t next = CLOCK_NEVER;
	struct link_event event;

	link->next_dial = CLOCK_NEVER;
	for (size_t i = 0; i < ARRAY_SIZE(from); i++) {
		open_connection(&from[i], &dialler);
		cr_assert_eq(verbs_dial(from[i].connection, &listening_at, &listening_at, words),
			     0);
	}
	/* As where each takes so long that the earlier ones no longer count. */
	link->dials_max = ARRAY_SIZE(from);
	link->next_dial = 0;
	cr_assert(!dial_start_queued(link, &event, &next));
	cr_assert_eq(census.qps, DIALS_MAX);
	cr_assert_leq(next, clock_now());
	for (size_t i = 0; i < ARRAY_SIZE(from); i++)
		verbs_connection_close(from[i].connection);
}

/* The kernel drops those that do not fit, and the diallers' kernels repeat them after some seconds.
 */
Test(crowd, no_dial_fails_when_the_listen_backlog_is_full)
{
	uint8_t words[LINK_ANSWER_SIZE] = {0};
	const unsigned int dials = 6;

	verbs_listener_close(listener);
	traits.backlog_max = 4;
	pair_listen();
	for (size_t i = 0; i < dials; i++) {
		open_connection(&from[i], &dialler);
		cr_assert_eq(verbs_dial(from[i].connection, &listening_at, &listening_at, words),
			     0);
	}
	await(census.connreqs == dials);
	usleep(200000);
	for (size_t i = 0; i < dials; i++) {
		verbs_reject(await_connreq(), words);
		cr_assert_eq(side_await_event(&dialler).type, LINK_REJECTED);
	}
	cr_assert_eq(census.connreqs, dials);
	for (size_t i = 0; i < dials; i++)
		verbs_connection_close(from[i].connection);
}

Test(crowd, a_connection_is_retired_only_once_the_protocol_has_joined_it)
{
	struct verbs_connection *connection = connection_of(dialler.connection);

	connect_sides(&dialler, &acceptor);
	await(connection_of(acceptor.connection)->established);
	connection->since -= 2 * SECOND;
	connection->base.joining = true;
	retire_some(connection->link);
	cr_assert_eq(connection->state, CONNECTION_OPEN);
	connection->base.joining = false;
	await((retire_some(connection->link), connection->state == CONNECTION_RETIRED));
}

Test(crowd, a_side_that_agrees_too_late_to_retire_does_not_blame_the_path)
{
	struct verbs_connection *asker = connection_of(dialler.connection);
	struct verbs_connection *late = connection_of(acceptor.connection);
	struct link_event event;
	bool held;

	connect_sides(&dialler, &acceptor);
	await(late->established);
	asker->since -= 2 * SECOND;
	retire_some(asker->link);
	while (asker->state != CONNECTION_RETIRED)
		cr_assert(!verbs_next_event(dialler.link, &event));
	cr_assert(side_send(&acceptor, 1000, false, &held));
	while (!late->qp_failed)
		cq_reap_all(late->link);
	cr_assert_eq(side_await_break(&acceptor), -ECONNRESET);
}

/* Soft-RoCE's name for it. */
static unsigned long receivers_not_ready(void)
{
	char text[IBV_SYSFS_PATH_MAX + 64];

	(void)snprintf(text, sizeof(text), "%s/ports/1/hw_counters/send_rnr_err",
		       device_of(device)->context->device->ibdev_path);
	/* The kernel keeps a count for 10 ms. */
	usleep(30000);

	FILE *file = fopen(text, "re");

	cr_assert(file && fgets(text, sizeof(text), file));
	(void)fclose(file);
	return strtoul(text, NULL, 10);
}

/* The receiver does not even poll until all has been sent. test/verbs-link/run runs this alone. */
Test(crowd, with_memlock_to_spare_an_incast_finds_a_buffer_for_every_packet)
{
	if (memlock_limit() < GIB || !device_of(device)->soft_roce || !getenv("WEFT_TEST_ALONE"))
		cr_skip_test("it needs Soft-RoCE to itself, and no memlock limit");
	for (size_t i = 0; i < CROWD; i++) {
		open_connection(&from[i], &dialler);
		open_connection(&to[i], &acceptor);
		connect_sides(&from[i], &to[i]);
	}

	unsigned long before = receivers_not_ready();

	for (size_t i = 0; i < CROWD; i++) {
		while (side_send(&from[i], 8, false, NULL))
			verbs_push(dialler.link);
		cr_assert_eq(from[i].sent, CREDITS);
		while (!verbs_drained(from[i].connection) && receivers_not_ready() == before)
			verbs_poll(dialler.link);
	}
	cr_assert_eq(receivers_not_ready(), before);
	for (size_t i = 0; i < CROWD; i++)
		await(to[i].received == CREDITS);
	for (size_t i = 0; i < CROWD; i++) {
		verbs_connection_close(from[i].connection);
		verbs_connection_close(to[i].connection);
	}
}
