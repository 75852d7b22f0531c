/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts the TCP link's system calls, and the bytes that it moves without a copy of its own. */
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "trouble.h"

static atomic_size_t sends, reads, looks, sends_in_place, sent_in_place, read_in_place;
static __thread size_t polls_by_thread;
static uint8_t *_Atomic user_bytes;
static atomic_size_t user_size;
/* These imitate a socket that is full, and one that has little room. */
static atomic_bool sends_refused;
static atomic_size_t send_limit = SIZE_MAX;

static bool is_in_place(const void *bytes)
{
	return (uintptr_t)bytes - (uintptr_t)user_bytes < user_size;
}

static size_t count_in_place(const struct msghdr *message, ssize_t moved)
{
	size_t left = moved > 0 ? moved : 0, count = 0;

	for (const struct iovec *piece = message->msg_iov; left; piece++) {
		size_t length = left < piece->iov_len ? left : piece->iov_len;

		count += is_in_place(piece->iov_base) ? length : 0;
		left -= length;
	}
	return count;
}

static ssize_t send_within_limit(int socket, struct msghdr message, int flags)
{
	struct iovec pieces[IOV_MAX];
	size_t left = send_limit;

	if (sends_refused) {
		errno = EAGAIN;
		return -1;
	}
	for (size_t i = 0; i < message.msg_iovlen; i++) {
		pieces[i] = message.msg_iov[i];
		if (pieces[i].iov_len > left)
			pieces[i].iov_len = left;
		left -= pieces[i].iov_len;
	}
	message.msg_iov = pieces;
	return sendmsg(socket, &message, flags);
}

static ssize_t count_sendmsg(int socket, const struct msghdr *message, int flags)
{
	ssize_t sent = send_within_limit(socket, *message, flags);
	size_t placed = count_in_place(message, sent);

	sends++;
	sends_in_place += placed > 0;
	sent_in_place += placed;
	return sent;
}

static ssize_t count_send(int socket, void *bytes, size_t length, int flags)
{
	return count_sendmsg(
		socket,
		&(struct msghdr){.msg_iov = &(struct iovec){bytes, length}, .msg_iovlen = 1},
		flags);
}

static ssize_t count_recvmsg(int socket, struct msghdr *message, int flags)
{
	ssize_t length = recvmsg(socket, message, flags);

	polls_by_thread++;
	reads += length > 0;
	looks += length <= 0;
	read_in_place += count_in_place(message, length);
	return length;
}

static ssize_t count_recv(int socket, void *bytes, size_t room, int flags)
{
	return count_recvmsg(
		socket, &(struct msghdr){.msg_iov = &(struct iovec){bytes, room}, .msg_iovlen = 1},
		flags);
}

static int count_epoll_wait(int set, struct epoll_event *events, int count, int timeout)
{
	polls_by_thread++;
	looks += !timeout;
	return epoll_wait(set, events, count, timeout);
}

static int count_poll(struct pollfd *asked, nfds_t count, int timeout)
{
	polls_by_thread++;
	looks += !timeout;
	return poll(asked, count, timeout);
}

static struct pair begin_counting(void)
{
	if (!on_tcp())
		cr_skip_test("it is about the TCP link");
	divert("send", count_send);
	divert("sendmsg", count_sendmsg);
	divert("recv", count_recv);
	divert("recvmsg", count_recvmsg);
	divert("epoll_wait", count_epoll_wait);
	divert("poll", count_poll);

	struct pair pair = pair_open(NULL);

	pair_settle(&pair);
	sends = reads = looks = 0;
	return pair;
}

api_test(tcp, a_lone_message_takes_one_call_on_each_side)
{
	struct pair pair = begin_counting();
	uint64_t word;

	for (uint64_t i = 0; i < 100; i++) {
		start(RECEIVE, pair.b, ANY, &word, 8);
		post(fi_inject(pair.a->ep, &i, 8, pair.to_b));
		nodes_poll();
		await(pair.b->receive_cq, NULL);
		check_equal(word, i);
	}
	check_equal(sends, 100);
	check_equal(reads, 100);
}

/* Each pause of the test's thread begins a new burst, so the bound is far from the usual count. */
api_test(tcp, a_burst_shares_its_calls)
{
	struct pair pair = begin_counting();
	uint64_t *words = buffer_new(1000 * sizeof(*words));

	for (uint64_t i = 0; i < 1000; i++)
		start(RECEIVE, pair.b, ANY, &words[i], 8);
	for (uint64_t i = 0; i < 1000; i++)
		post(fi_inject(pair.a->ep, &i, 8, pair.to_b));
	await_many(pair.b->receive_cq, 1000);
	for (uint64_t i = 0; i < 1000; i++)
		check_equal(words[i], i);
	in_case("%zu sends and %zu reads", (size_t)sends, (size_t)reads);
	check(sends <= 250 && reads <= 250);
}

/* On every link a poll sends what is held. */
api_test(tcp, a_sender_that_polls_between_its_windows_gets_no_poll_within_one)
{
	const size_t window = 60;
	struct pair pair = begin_counting();
	uint64_t out = 1, in;

	for (size_t round = 0; round < 20; round++) {
		for (size_t i = 0; i < window; i++)
			start(RECEIVE, pair.b, ANY, &in, sizeof(in));
		polls_by_thread = 0;
		for (size_t i = 0; i < window; i++)
			start(SEND, pair.a, pair.to_b, &out, sizeof(out));
		check_equal(polls_by_thread, 0);
		await_many(pair.b->receive_cq, window);
		await_many(pair.a->send_cq, window);
		check_equal(fi_cq_read(pair.a->send_cq, &(struct fi_cq_tagged_entry){0}, 1),
			    -FI_EAGAIN);
	}
}

api_test(tcp, a_long_payload_is_not_copied_on_its_way)
{
	static const size_t sizes[] = {32 * KIB, 512 * KIB, 8 * MIB};
	struct pair pair = begin_counting();

	for_each_of(size, sizes, COUNT_OF(sizes))
	{
		uint8_t *bytes = buffer_new(2 * size);

		pattern_fill(bytes, size, size);
		user_bytes = bytes;
		user_size = 2 * size;
		sent_in_place = read_in_place = 0;
		start(RECEIVE, pair.b, ANY, bytes + size, size);
		run(SEND, pair, bytes, size);
		await(pair.b->receive_cq, NULL);
		check_pattern(bytes + size, size, size);
		in_case("of %zu bytes, %zu and %zu in place", size, (size_t)sent_in_place,
			(size_t)read_in_place);
		/* What a full socket leaves of an eager message goes out of the link's copy. */
		check(sent_in_place >= (size > 512 * KIB ? size : 1));
		check(read_in_place >= size / 2);
	}
}

api_test(tcp, a_long_access_is_not_copied_on_its_way)
{
	static const size_t sizes[] = {300 * KIB, 8 * MIB + 1};
	struct pair pair = begin_counting();

	for_each_of(size, sizes, COUNT_OF(sizes))
	{
		uint8_t *bytes = buffer_new(3 * size);
		struct region *region = region_open(pair.b, bytes + size, size, REMOTE_ACCESS);

		pattern_fill(bytes, size, size);
		user_bytes = bytes;
		user_size = 3 * size;
		for (int read = 0; read < 2; read++) {
			sent_in_place = read_in_place = 0;
			run(read ? READ : WRITE, pair, read ? bytes + 2 * size : bytes, size,
			    .remote = region->remote);
			in_case("read %d of %zu bytes, %zu and %zu in place", read, size,
				(size_t)sent_in_place, (size_t)read_in_place);
			check(sent_in_place && read_in_place >= size / 2);
		}
		check_pattern(bytes + 2 * size, size, size);
	}
}

/* A socket that refuses sends takes them again once all are posted. */
static void send_long_messages(struct pair pair, size_t count, size_t size, uint64_t flags)
{
	uint8_t *out = buffer_patterned(count * size, 1), *in = buffer_new(count * size);

	user_bytes = out;
	user_size = count * size;
	for (size_t i = 0; i < count; i++)
		start(RECEIVE, pair.b, ANY, in + i * size, size);
	for (size_t i = 0; i < count; i++)
		start(SEND, pair.a, pair.to_b, out + i * size, size, .flags = flags);
	sends_refused = false;
	await_many(pair.a->send_cq, count);
	await_many(pair.b->receive_cq, count);
	check_pattern(in, count * size, 1);
	in_case("%zu bytes in place, in %zu calls", (size_t)sent_in_place, (size_t)sends_in_place);
}

api_test(tcp, a_burst_of_long_messages_is_lent_and_shares_its_calls)
{
	const size_t size = 32 * KIB, count = 128;

	send_long_messages(begin_counting(), count, size, FI_MORE);
	check_equal(sent_in_place, count * size);
	check(sends_in_place < count);
}

/* The kernel gets all of a loan from where it lies, and of a copy only what the socket takes. */
api_test(tcp, long_messages_that_wait_for_room_are_lent)
{
	const size_t size = 512 * KIB, count = 64;
	struct pair pair = begin_counting();

	sends_refused = true;
	send_limit = 64 * KIB;
	send_long_messages(pair, count, size, 0);
	check(sent_in_place >= (count - 2) * size);
}

api_test(tcp, idle_connections_cost_a_poll_next_to_nothing)
{
	struct pair pair = begin_counting();

	for (int i = 0; i < 8; i++) {
		struct pair other =
			pair_join(node_open(&(struct options){.unpolled = true}), pair.b);

		pair_settle(&other);
	}
	for (int pass = 0; pass < 2; pass++) {
		looks = 0;
		for (int i = 0; i < 50000; i++)
			fi_cq_read(pair.b->receive_cq, NULL, 0);
	}
	in_case("%zu calls in 50,000 polls", (size_t)looks);
	check(looks < 2500);
	pair_settle(&pair);
}

static void keep_busy(struct pair pair)
{
	uint64_t word = 0;

	for (int i = 0; i < 200; i++) {
		start(RECEIVE, pair.b, ANY, &word, 8);
		post(fi_inject(pair.a->ep, &word, 8, pair.to_b));
		await(pair.b->receive_cq, NULL);
	}
}

static atomic_int additions_to_refuse;

static int control_without_memory(int set, int operation, int fd, struct epoll_event *event)
{
	if (operation != EPOLL_CTL_ADD || additions_to_refuse <= 0)
		return epoll_ctl(set, operation, fd, event);
	additions_to_refuse--;
	errno = ENOMEM;
	return -1;
}

static void check_busy_connections(int refusals)
{
	struct node *hub = node_open(&(struct options){.wait = FI_WAIT_FD});
	struct pair pairs[] = {pair_join(begin_counting().a, hub), pair_join(node_open(NULL), hub)};
	struct fid *cq = &hub->receive_cq->fid;
	struct pollfd descriptor = {.events = POLLIN};
	uint64_t word = 0;

	check_ok(fi_control(cq, FI_GETWAIT, &descriptor.fd));
	for (int turn = 0; turn < 4; turn++)
		keep_busy(pairs[turn % 2]);
	divert("epoll_ctl", control_without_memory);
	additions_to_refuse = refusals;
	start(RECEIVE, hub, ANY, &word, 8);
	wait_until(!fi_trywait(hub->fabric, &cq, 1));
	post(fi_inject(pairs[1].a->ep, &word, 8, pairs[1].to_b));
	check_equal(poll(&descriptor, 1, PATIENCE_MS), 1);
	await(hub->receive_cq, NULL);
}

api_test(tcp, a_busy_connection_hides_no_other_and_still_wakes_a_sleeper)
{
	check_busy_connections(0);
}

api_test(tcp, a_busy_connection_wakes_a_sleeper_even_if_epoll_will_not_take_it_back)
{
	check_busy_connections(INT_MAX);
}
