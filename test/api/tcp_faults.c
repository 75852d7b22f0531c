/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The TCP link loses nothing when its sockets fail, and strangers at its port do no harm. */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "namespace.h"
#include "trouble.h"

/* The longest of the link's openings, which it sends whole. */
#define OPENING_SIZE 144
#define LOBBY_SEATS 64
#define CROWD (3 * LOBBY_SEATS)

static void tcp_begin(void)
{
	if (!on_tcp())
		cr_skip_test("it is about the TCP link");
	trouble_begin();
}

static atomic_uint cuts;

static uint64_t draw(uint64_t limit)
{
	static _Atomic uint64_t calls;
	uint64_t state = random_seed() + calls++;

	return random_next(&state) % limit;
}

/* Often moves only a part, and now and then breaks the socket. */
static size_t harm(int socket, size_t length)
{
	if (length <= OPENING_SIZE)
		return length;
	if (!draw(40)) {
		shutdown(socket, SHUT_RDWR);
		cuts++;
	}
	return draw(3) ? length : 1 + draw(draw(2) ? length : 20);
}

static ssize_t send_badly(int socket, const void *bytes, size_t length, int flags)
{
	return send(socket, bytes, harm(socket, length), flags);
}

static ssize_t send_pieces_badly(int socket, const struct msghdr *message, int flags)
{
	return draw(3) ? sendmsg(socket, message, flags)
		       : send_badly(socket, message->msg_iov->iov_base, message->msg_iov->iov_len,
				    flags);
}

static ssize_t receive_badly(int socket, void *bytes, size_t length, int flags)
{
	return recv(socket, bytes,
		    poll(&(struct pollfd){socket, POLLIN, 0}, 1, 0) == 1 ? harm(socket, length)
									 : length,
		    flags);
}

static ssize_t receive_pieces_badly(int socket, struct msghdr *message, int flags)
{
	return draw(3) ? recvmsg(socket, message, flags)
		       : receive_badly(socket, message->msg_iov->iov_base,
				       message->msg_iov->iov_len, flags);
}

static void harm_sockets(void)
{
	divert("send", send_badly);
	divert("sendmsg", send_pieces_badly);
	divert("recv", receive_badly);
	divert("recvmsg", receive_pieces_badly);
}

static void serve_badly(struct process *parent, long port)
{
	harm_sockets();
	serve(parent, port);
}

api_test(tcp, every_operation_outlives_sockets_that_break_at_any_byte)
{
	tcp_begin();

	struct process *child = process_start(serve_badly, 0);

	harm_sockets();

	struct server server = server_meet(child, node_open(NULL));

	for (size_t round = 0; cuts < (long_forms() ? 2000 : 100); round++) {
		server_exercise(&server);
		check_ok(server_echo(&server, 100 * KIB, round));
	}
	server_dismiss(&server);
}

/* The sends complete at once, so only the link still has their bytes. */
api_test(tcp, a_stream_from_one_reused_buffer_arrives_once_and_in_order)
{
	static const size_t sizes[] = {8, 700, 5000, 20000, 70000, 250000};

	tcp_begin();
	harm_sockets();

	struct pair pair = pair_open(NULL);
	uint8_t *out = buffer_new(256 * KIB), *in = buffer_new(256 * KIB);

	for (uint64_t first = 0; cuts < 100; first += 60) {
		for (uint64_t i = first; i < first + 60; i++) {
			pattern_fill(out, sizes[i % COUNT_OF(sizes)], i);
			run(SEND, pair, out, sizes[i % COUNT_OF(sizes)]);
		}
		for (uint64_t i = first; i < first + 60; i++) {
			start(RECEIVE, pair.b, ANY, in, 256 * KIB);
			check_equal(await(pair.b->receive_cq, NULL).size,
				    sizes[i % COUNT_OF(sizes)]);
			check_pattern(in, sizes[i % COUNT_OF(sizes)], i);
		}
	}
}

api_test(tcp, a_buffer_of_a_burst_is_free_once_its_send_has_completed)
{
	const size_t size = 50000, count = 24;

	tcp_begin();
	harm_sockets();

	struct pair pair = pair_open(NULL);
	uint8_t *out = buffer_new(count * size), *in = buffer_new(count * size);

	for (uint64_t round = 0; cuts < 50; round++) {
		pattern_fill(out, count * size, round);
		for (size_t i = 0; i < count; i++) {
			start(RECEIVE, pair.b, ANY, in + i * size, size);
			start(SEND, pair.a, pair.to_b, out + i * size, size,
			      .context = out + i * size, .flags = round % 2 ? FI_MORE : 0);
		}
		for (size_t i = 0; i < count; i++) {
			struct completion sent = await_any(pair.a->send_cq);

			check_ok(sent.error);
			memset(sent.context, 0, size);
		}
		await_many(pair.b->receive_cq, count);
		check_pattern(in, count * size, round);
	}
}

api_test(tcp, a_network_that_returns_in_time_costs_nothing)
{
	tcp_begin();
	namespace_enter();

	struct pair pair = pair_open(NULL);
	uint8_t *in = buffer_new(MIB);

	pair_settle(&pair);
	shell("ip link set lo down");
	start(RECEIVE, pair.b, ANY, in, MIB);
	start(SEND, pair.a, pair.to_b, buffer_patterned(MIB, 1), MIB);
	poll_for(long_forms() ? 10 : 1);
	check_quiet(pair.a->send_cq);
	shell("ip link set lo up");
	await(pair.a->send_cq, NULL);
	await(pair.b->receive_cq, NULL);
	check_pattern(in, MIB, 1);
}

/* The send has arrived and waits for its receive, so only a probe can find that out. */
api_test(tcp, a_host_that_falls_silent_fails_what_waits_for_it)
{
	tcp_begin();
	namespace_enter();
	setenv("FI_WEFT_TIMEOUT", "1s", 1);
	setenv("FI_WEFT_LINGER", "0", 1);

	struct pair pair = pair_open(NULL);

	do
		start(TAGGED_SEND, pair.a, pair.to_b, NULL, 0, .flags = FI_TRANSMIT_COMPLETE);
	while (await_any(pair.a->send_cq).error == FI_ETIMEDOUT);
	start(TAGGED_SEND, pair.a, pair.to_b, buffer_new(MIB), MIB, .tag = 1);
	await_arrival(pair.b, ANY, 1);
	shell("ip link set lo down");
	await_error(pair.a->send_cq, NULL, FI_ETIMEDOUT);
}

api_test(tcp, a_buffer_that_is_not_mapped_fails_its_send)
{
	tcp_begin();

	struct pair pair = pair_open(NULL);
	uint8_t *out = buffer_sheltered(MIB);

	check_ok(mprotect(out + MIB / 2, 4 * KIB, PROT_NONE));
	start(RECEIVE, pair.b, ANY, buffer_new(MIB), MIB);
	run_failing(FI_EFAULT, SEND, pair, out, MIB);
	await_error(pair.b->receive_cq, NULL, FI_ECONNRESET);
	pair_settle(&pair);
}

static int visit(const struct node *node)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	check_ok(connect(fd, (const struct sockaddr *)&node->name, node->name_size));
	return fd;
}

static bool is_closed(int fd)
{
	char bytes[OPENING_SIZE];
	ssize_t length;

	while ((length = recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT)) > 0)
		;
	return !length || errno != EAGAIN;
}

api_test(tcp, visitors_who_never_finish_are_bounded_in_number_and_time)
{
	tcp_begin();

	struct pair pair = pair_open(NULL);
	struct holdings before = holdings_now();
	int crowd[CROWD];

	for (int i = 0; i < CROWD; i++) {
		crowd[i] = visit(pair.b);
		check_equal(send(crowd[i], "weft", i % 5, MSG_NOSIGNAL), i % 5);
	}
	wait_until(is_closed(crowd[CROWD - LOBBY_SEATS - 1]));
	check(holdings_now().descriptors <= before.descriptors + CROWD + LOBBY_SEATS + 1);
	pair_settle(&pair);
	for (int i = 0; i < CROWD; i++) {
		wait_until(is_closed(crowd[i]));
		close(crowd[i]);
	}
}

api_test(tcp, another_program_is_no_peer_at_either_end)
{
	static const char text[200] = "HTTP/1.1 400 Bad Request\r\n\r\n";

	tcp_begin();

	struct pair pair = pair_open(NULL);
	struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr = {inet_addr(test_address())}};
	int fd = visit(pair.b), listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct completion failure;

	check_equal(send(fd, text, sizeof(text), 0), sizeof(text));
	wait_until(is_closed(fd));
	close(fd);

	check_ok(bind(listener, (struct sockaddr *)&name, sizeof(name)) || listen(listener, 8));
	check_ok(getsockname(listener, (struct sockaddr *)&name, &(socklen_t){sizeof(name)}));
	start(SEND, pair.a, node_insert(pair.a, &name), NULL, 0);
	while (!completion_take(pair.a->send_cq, &failure)) {
		if (poll(&(struct pollfd){listener, POLLIN, 0}, 1, 10) != 1)
			continue;
		fd = accept(listener, NULL, NULL);
		send(fd, text, strlen(text), MSG_NOSIGNAL);
		close(fd);
	}
	check_equal(failure.error, FI_ECONNREFUSED);
	close(listener);
	pair_settle(&pair);
}

api_test(tcp, it_runs_on_ipv6)
{
	tcp_begin();
	namespace_enter();
	if (access("/proc/net/if_inet6", F_OK))
		cr_skip_test("the kernel has no IPv6");
	setenv("WEFT_TEST_ADDRESS", "::1", 1);

	struct process *child = process_start(serve, 0);
	struct server server = server_meet(child, node_open(NULL));

	check_equal(server.name.ss_family, AF_INET6);
	server_exercise(&server);
	server_dismiss(&server);
}
