/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Cuts a TCP connection at a chosen byte: the frames that were taken, and those that did not
 * arrive, must be the frames that were sent. The test carries the bytes from one socket pair to
 * another.
 */
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "link/tcp/socket.h"
#include "link/tcp/state.h"
#include "unit.h"

#define ITEMS_MAX 64
#define PATTERN_SIZE (512 * KIB)

enum kind {
	FRAME,
	COPIED,
	LENT,
	HELD,
	PROBE,
	KINDS
};

/* A frame has no head. */
struct item {
	const uint8_t *head;
	size_t head_length;
	const uint8_t *bytes;
	size_t length;
};

struct side {
	struct link *link;
	struct connection *connection;
	int socket; /* the test's end */
};

static const struct link_type *const type = &tcp_link_type;
static uint8_t pattern[PATTERN_SIZE];
static struct link_device *device;
static struct side sender, receiver;
static struct item items[ITEMS_MAX];
static size_t item_count, items_checked;
static size_t carried, cut;
/* If not 0, the sender's kernel says that so many of its bytes are unacknowledged. */
static int unacknowledged;

int __real_ioctl(int fd, unsigned long request, int *count);
int __wrap_ioctl(int fd, unsigned long request, int *count);

int __wrap_ioctl(int fd, unsigned long request, int *count)
{
	if (!unacknowledged || fd != tcp_of(sender.connection)->socket)
		return __real_ioctl(fd, request, count);
	*count = unacknowledged;
	return 0;
}

static void set_up(void)
{
	uint64_t state = 0;

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = draw(&state, 256);
	cr_assert_eq(type->device_open(&(struct address){0}, NULL, &device), 0);
	cr_assert_eq(type->open(device, (struct trace_subject){0}, &sender.link), 0);
	cr_assert_eq(type->open(device, (struct trace_subject){0}, &receiver.link), 0);
}

static void tear_down(void)
{
	type->close(sender.link);
	type->close(receiver.link);
	type->device_close(device);
}

TestSuite(tcp, .init = set_up, .fini = tear_down);

/* Each of Criterion's assertions costs a message to its runner. */
#define require(condition) \
	if (!(condition))  \
	cr_assert_fail("at the cut %zu: %s", cut, #condition)

static void plug(struct side *side)
{
	int pair[2];

	require(!type->connection_open(side->link, side, (struct trace_subject){0},
				       &side->connection));
	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
	side->socket = pair[0];
	tcp_of(side->connection)->socket = pair[1];
	require(!tcp_enter(tcp_of(side->connection), TCP_OPEN));
}

static void check_frame(const struct frame *frame)
{
	struct item *item = &items[items_checked];
	size_t length = frame->length - item->head_length;

	require(items_checked < item_count && frame->length > item->head_length);
	require(item->head_length ? length <= item->length : length == item->length);
	require(!memcmp(frame->bytes, item->head, item->head_length));
	require(!memcmp((const char *)frame->bytes + item->head_length, item->bytes, length));
	item->bytes += length;
	item->length -= length;
	items_checked += !item->length;
}

static bool poll_side(const struct side *side)
{
	bool worked = type->poll(side->link);
	struct frame frame;

	for (bool more = worked; more;) {
		for (; type->peek(side->link, &frame); type->consume(side->link))
			check_frame(&frame);
		more = type->bulk->next_gap(side->link, &frame);
		if (more)
			type->bulk->fill(side->link, (struct iovec){0});
	}
	type->push(side->link);
	return worked;
}

/* Returns whether any bytes were left before the cut. */
static bool carry(void)
{
	uint8_t bytes[16 * KIB];
	int unread;

	poll_side(&sender);

	ssize_t length = recv(sender.socket, bytes, min_size(sizeof(bytes), cut - carried), 0);

	if (length <= 0)
		return false;
	carried += length;
	require(send(receiver.socket, bytes, length, 0) == length);
	do
		poll_side(&receiver);
	while (!ioctl(receiver.socket, SIOCOUTQ, &unread) && unread);
	return true;
}

/* Returns whether there was room. */
static bool offer(enum kind kind, struct item item)
{
	static const enum bulk_mode modes[] = {
		[COPIED] = BULK_COPIED, [LENT] = BULK_LENT, [HELD] = BULK_HELD};
	static uint8_t reused[PATTERN_SIZE];
	struct connection *connection = sender.connection;

	if (kind == FRAME) {
		void *frame = type->reserve(connection, item.length);

		if (!frame)
			return false;
		memcpy(frame, item.bytes, item.length);
		type->commit(connection, item.length, item.length % 2);
	} else {
		struct iovec payload = {(void *)item.bytes, item.length};

		if (kind == COPIED)
			payload.iov_base = memcpy(reused, item.bytes, item.length);
		item.length = type->bulk->send(connection, item.head, item.head_length, payload,
					       modes[kind]);
		memset(reused, 0, payload.iov_len);
		if (!item.length)
			return false;
	}
	items[item_count++] = item;
	return true;
}

static void send_item(uint64_t *state, size_t length_max)
{
	enum kind kind = draw(state, KINDS);
	struct item item = {.head = pattern + draw(state, KIB),
			    .bytes = pattern + draw(state, KIB)};

	if (kind == PROBE) {
		type->drained(sender.connection);
		return;
	}
	item.head_length = kind == FRAME ? 0 : 1 + draw(state, BULK_HEAD_MAX);
	item.length =
		1 + draw(state, kind == FRAME ? min_size(length_max, LINK_FRAME_MAX) : length_max);
	while (!offer(kind, item) && carry())
		;
}

static void end(const struct side *side)
{
	struct link_event event;

	while (!type->next_event(side->link, &event))
		poll_side(side);
	require(event.type == LINK_BROKEN && event.connection == side->connection);
}

static void begin(size_t at)
{
	item_count = items_checked = carried = 0;
	cut = at;
	plug(&sender);
	plug(&receiver);
}

/* Returns the receiver's cursor. */
static uint64_t finish(void)
{
	while (carry())
		;
	type->disconnect(sender.connection, false);
	end(&sender);
	close(sender.socket);
	close(receiver.socket);
	end(&receiver);
	return type->cursor(receiver.connection);
}

static uint64_t send_and_cut(uint64_t seed, size_t count, size_t length_max, size_t at)
{
	begin(at);
	while (count--)
		send_item(&seed, length_max);
	return finish();
}

static void settle_and_close(uint64_t cursor)
{
	struct frame frame;

	require(type->settle(sender.connection, cursor));
	while (type->next_unarrived(sender.connection, &frame)) {
		require(frame.owner == &sender && frame.length <= LINK_FRAME_MAX);
		check_frame(&frame);
	}
	require(items_checked == item_count && !type->next_unarrived(sender.connection, &frame));
	type->connection_close(sender.connection);
	type->connection_close(receiver.connection);
}

Test(tcp, a_short_stream_may_be_cut_at_every_byte)
{
	size_t at = 0;

	do
		settle_and_close(send_and_cut(1, 24, 40, at));
	while (carried == at++);
	cr_assert_gt(at, 300);
}

Test(tcp, a_stream_of_many_chunks_may_be_cut_anywhere)
{
	uint64_t state = 0;

	for (uint64_t seed = 0; seed < 200; seed++)
		settle_and_close(send_and_cut(seed, 30, seed % 2 ? 12 * KIB : 150 * KIB,
					      draw(&state, seed % 2 ? 130 * KIB : 1200 * KIB)));
}

Test(tcp, a_copied_payload_may_be_cut_at_the_edge_of_a_chunk)
{
	for (size_t at = CHUNK_BYTES - 20; at < CHUNK_BYTES + 20; at++) {
		begin(at);
		require(offer(COPIED,
			      (struct item){pattern, BULK_HEAD_MAX, pattern + 1, 80 * KIB}));
		settle_and_close(finish());
	}
}

Test(tcp, what_arrives_while_a_payload_is_sent_is_not_copied)
{
	const size_t length = 100 * KIB, end = sizeof(struct bulk_record) + 4 + length;

	unacknowledged = 40 * KIB;
	for (size_t at = end - unacknowledged; at <= end; at += 4 * KIB) {
		begin(at);
		require(offer(COPIED, (struct item){pattern, 4, pattern + 1, length}));
		require(tcp_link_of(sender.link)->stock.taken == 2);

		uint64_t cursor = finish();

		require(!type->settle(sender.connection, end - unacknowledged - 1));
		settle_and_close(cursor);
	}
}

static bool is_in_burst_behind_a_push(bool amid_posts)
{
	begin(0);
	for (int i = 0; i < 3; i++)
		require(offer(FRAME, (struct item){pattern, 0, pattern, 10}));
	sender.link->amid_posts = amid_posts;
	type->push(sender.link);

	bool in_burst = type->bulk->is_in_burst(sender.connection);

	settle_and_close(finish());
	return in_burst;
}

/* A pause ends one too, so not every try need show it. */
Test(tcp, a_poll_between_posts_ends_no_burst)
{
	size_t kept[2] = {0};

	for (int i = 0; i < 200; i++)
		kept[i % 2] += is_in_burst_behind_a_push(i % 2);
	cr_assert(!kept[false] && kept[true]);
}

static void check_congestion_control(const char *before, const char *after)
{
	struct address own = {.family = AF_INET, .ip = {127, 0, 0, 1}};
	int listener = socket_open(&own);
	int dialler = socket_open(&own);
	union socket_address name;
	socklen_t length = sizeof(name);
	struct tcp_info info;
	char found[16] = "";

	if (setsockopt(dialler, IPPROTO_TCP, TCP_CONGESTION, before, strlen(before)))
		cr_skip_test("this kernel does not let this user choose %s", before);
	require(!listen(listener, 1) && !getsockname(listener, &name.any, &length));
	require(connect(dialler, &name.any, length) && errno == EINPROGRESS);
	require(poll(&(struct pollfd){.fd = dialler, .events = POLLOUT}, 1, -1) == 1);
	socket_stop_pacing(dialler);
	require(!getsockopt(dialler, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}));
	require(!getsockopt(dialler, IPPROTO_TCP, TCP_CONGESTION, found, &(socklen_t){15}));
	cr_assert_str_eq(found, info.tcpi_rtt < 1000 ? after : before);
	close(dialler);
	close(listener);
}

Test(tcp, a_short_path_does_without_bbr_and_keeps_any_other_choice)
{
	check_congestion_control("bbr", "reno");
	check_congestion_control("cubic", "cubic");
}

Test(tcp, a_listener_opens_while_its_address_is_away)
{
	struct address away = {.family = AF_INET, .ip = {192, 0, 2, 254}, .port = 20000};
	struct link_listener *listener;

	cr_assert_eq(type->listener_open(&away, &listener), 0);
	type->listener_close(listener);
}

Test(tcp, a_cursor_that_no_peer_can_have_is_refused)
{
	const size_t frame = RECORD_PREFIX + 10, payload = frame + sizeof(struct bulk_record) + 4;

	begin(0);
	require(offer(FRAME, (struct item){pattern, 0, pattern, 10}));
	require(offer(LENT, (struct item){pattern, 4, pattern, 20}));

	uint64_t cursor = finish();

	for (uint64_t wrong = 0; wrong < 100; wrong++)
		cr_assert_eq(type->settle(sender.connection, wrong),
			     !wrong || wrong == frame ||
				     (wrong >= payload && wrong <= payload + 20));
	cr_assert_not(type->settle(sender.connection, UINT64_MAX));
	settle_and_close(cursor);
}

Test(tcp, a_loan_that_has_arrived_cannot_be_asked_for_again)
{
	begin(SIZE_MAX);
	require(offer(LENT, (struct item){pattern, 4, pattern, 20}));

	uint64_t cursor = finish();

	cr_assert_eq(cursor, sizeof(struct bulk_record) + 4 + 20);
	for (uint64_t wrong = 0; wrong < cursor; wrong++)
		cr_assert_not(type->settle(sender.connection, wrong));
	settle_and_close(cursor);
}
