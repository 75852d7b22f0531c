/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Drives the two links as the protocol would. */
#include "pair.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/service.h"
#include "base/settings.h"
#include "link/adapter.h"
#include "memory/watch.h"

struct link_device *device;
struct link_listener *listener;
struct address listening_at;
struct side dialler;
struct side acceptor;

static uint8_t frame_byte(unsigned int number, size_t length, size_t offset)
{
	return (uint8_t)(number * 31 + length + offset * 7);
}

void side_renew(struct side *side)
{
	if (side->connection)
		verbs_connection_close(side->connection);
	cr_assert_eq(verbs_connection_open(side->link, side, (struct trace_subject){0},
					   &side->connection),
		     0);
}

void side_open(struct side *side)
{
	*side = (struct side){0};
	cr_assert_eq(verbs_link_open(device, (struct trace_subject){0}, &side->link), 0);
	side_renew(side);
}

void side_close(struct side *side)
{
	if (!side->link)
		return;
	verbs_connection_close(side->connection);
	verbs_link_close(side->link);
	side->link = NULL;
}

void pair_listen(void)
{
	int error;

	while ((error = verbs_listener_open(&listening_at, &listener)) == -EADDRINUSE)
		listening_at.port++;
	cr_assert_eq(error, 0);
}

void pair_set_up(void)
{
	const char *text = getenv("WEFT_TEST_ADDRESS");
	char name[ADAPTER_NAME_MAX];

	settings_load(NULL);
	listening_at = (struct address){.family = AF_INET, .port = 1024};
	cr_assert(text && inet_pton(AF_INET, text, listening_at.ip), "run this by test/on-verbs");
	cr_assert(adapter_find(&listening_at, name));
	cr_assert_eq(verbs_device_open(&listening_at, NULL, &device), 0);
	pair_listen();
	side_open(&dialler);
	side_open(&acceptor);
}

void pair_tear_down(void)
{
	side_close(&dialler);
	side_close(&acceptor);
	verbs_listener_close(listener);
	verbs_device_close(device);
	watch_shutdown();
	service_stop();
}

void pair_reopen(struct traits with)
{
	side_close(&dialler);
	side_close(&acceptor);
	verbs_device_close(device);
	traits = with;
	cr_assert_eq(verbs_device_open(&listening_at, NULL, &device), 0);
	side_open(&dialler);
	side_open(&acceptor);
}

static void check_frame(const struct frame *frame, unsigned int number)
{
	const uint8_t *bytes = frame->bytes;

	for (size_t i = 0; i < frame->length; i++)
		if (bytes[i] != frame_byte(number, frame->length, i))
			cr_assert_fail("byte %zu of frame %u is wrong", i, number);
}

static bool serve(struct side *side)
{
	struct frame frame;

	if (!side->link)
		return false;
	if (!side->has_event)
		side->has_event = verbs_next_event(side->link, &side->event);
	verbs_push(side->link);

	bool found = !verbs_arm(side->link);

	for (; !side->deaf && verbs_peek(side->link, &frame); verbs_consume(side->link))
		check_frame(&frame, ((struct side *)frame.owner)->received++);
	while (side->result_count < RESULTS_MAX &&
	       verbs_next_result(side->link, &side->results[side->result_count]))
		side->result_count++;
	return found;
}

void serve_both(void)
{
	struct pollfd ready[] = {{dialler.link ? dialler.link->descriptor : -1, POLLIN, 0},
				 {acceptor.link ? acceptor.link->descriptor : -1, POLLIN, 0},
				 {listener->descriptor, POLLIN, 0}};
	bool found = serve(&dialler);

	if (!serve(&acceptor) && !found)
		poll(ready, ARRAY_SIZE(ready), 2);
}

struct link_event side_await_event(struct side *side)
{
	await(side->has_event);
	side->has_event = false;
	return side->event;
}

struct link_connreq *await_connreq(void)
{
	struct link_connreq *connreq;

	await((connreq = verbs_listener_next(listener)));
	return connreq;
}

void connect_sides(struct side *from, struct side *to)
{
	uint8_t words[LINK_ANSWER_SIZE] = {0};

	cr_assert_eq(verbs_dial(from->connection, &listening_at, &listening_at, words), 0);

	struct link_connreq *connreq = await_connreq();

	cr_assert(address_same_ip(&connreq->from, &listening_at));
	cr_assert_eq(verbs_accept(to->connection, connreq, words), 0);

	struct link_event event = side_await_event(&dialler);

	cr_assert(event.type == LINK_ACCEPTED && event.connection == from->connection);
}

int side_await_break(struct side *side)
{
	struct link_event event = side_await_event(side);

	cr_assert_eq(event.type, LINK_BROKEN);
	return event.error;
}

static void settle_side(struct side *side, const struct side *peer)
{
	unsigned int number = peer->received;
	struct frame frame;

	cr_assert(verbs_settle(side->connection, verbs_cursor(peer->connection)));
	while (verbs_next_unarrived(side->connection, &frame))
		check_frame(&frame, number++);
	cr_assert_eq(number, side->sent);
	side->sent = peer->received;
}

void settle_sides(void)
{
	settle_side(&dialler, &acceptor);
	settle_side(&acceptor, &dialler);
	serve_both();
	side_renew(&dialler);
	side_renew(&acceptor);
}

void break_from(struct side *side, bool gently)
{
	verbs_disconnect(side->connection, gently);
	await(side->has_event);
	verbs_disconnect(side == &dialler ? acceptor.connection : dialler.connection, false);
}

void await_break_and_connect(void)
{
	side_await_break(&dialler);
	side_await_break(&acceptor);
	settle_sides();
	connect_sides(&dialler, &acceptor);
}

bool side_send(struct side *side, size_t length, bool more, bool *held)
{
	uint8_t *bytes = verbs_reserve(side->connection, length);

	if (!bytes)
		return false;
	for (size_t i = 0; i < length; i++)
		bytes[i] = frame_byte(side->sent, length, i);
	side->sent++;

	bool waits = verbs_commit(side->connection, length, more);

	if (held)
		*held = waits;
	return true;
}

unsigned int start_transfer(struct transfer transfer)
{
	unsigned int pieces = 0;

	for (size_t length; transfer.length; pieces++) {
		await((length = verbs_transfer(dialler.connection, &transfer)));
		transfer.local = (char *)transfer.local + length;
		transfer.remote += length;
		transfer.length -= length;
	}
	return pieces;
}

pid_t start_command(const char *command)
{
	char *arguments[] = {"sh", "-c", (char *)command, NULL};
	pid_t child;

	cr_assert_eq(posix_spawnp(&child, "sh", NULL, NULL, arguments, environ), 0);
	return child;
}
