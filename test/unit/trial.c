/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The trials of weft bench, over a transport that can damage a message. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "weft/bench/loops.h"

#define SIZE 100

/* Messages arrive in the order of their receives, so a socket of packets needs no tags. */
struct side {
	struct trial trial;
	struct figures figures;
	int fd;
	struct iovec posted[WINDOW];
	size_t posted_count;
	unsigned int received;
	unsigned int damage_from; /* the first data message to damage, counted from 1; or 0 */
	bool good;
};

static void send_packet(void *self, const struct buffer *buffer, size_t offset, size_t length,
			uint64_t tag)
{
	struct iovec parts[] = {{&tag, 1}, {buffer->bytes + offset, length}};

	sendmsg(((struct side *)self)->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
		MSG_NOSIGNAL);
}

static void post_receive(void *self, const struct buffer *buffer, size_t offset, size_t length,
			 uint64_t tag)
{
	struct side *side = self;

	side->posted[side->posted_count++] = (struct iovec){buffer->bytes + offset, length};
}

static bool receive_packets(void *self)
{
	struct side *side = self;

	for (size_t i = 0; i < side->posted_count; i++) {
		struct iovec parts[] = {{&(char){0}, 1}, side->posted[i]};

		if (recvmsg(side->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) <= 0)
			return false;
		if (parts[1].iov_len == SIZE && ++side->received >= side->damage_from &&
		    side->damage_from)
			((char *)parts[1].iov_base)[SIZE - 1] ^= 1;
	}
	side->posted_count = 0;
	return true;
}

static const struct transport transport = {
	.send = send_packet,
	.receive = post_receive,
	.wait = receive_packets,
};

static bool run_ping_pong(struct trial *trial, uint64_t rounds)
{
	return loop_ping_pong(&transport, trial, rounds);
}

static bool run_stream(struct trial *trial, uint64_t rounds)
{
	return loop_stream(&transport, trial, rounds);
}

static const struct work works[] = {PING_PONG_WORK(run_ping_pong), STREAM_WORK(run_stream)};
static struct side leader;
static struct side follower;

static void *run_side(void *argument)
{
	struct side *side = argument;

	side->good = trial_run(&side->trial, &side->figures);
	shutdown(side->fd, SHUT_RDWR);
	return NULL;
}

/* Measures 16 rounds, which follow 3 to warm up. */
static void run_both(const struct work *work, enum buffer_use buffers, unsigned int damage_from)
{
	struct trial trial = {.transport = &transport,
			      .work = work,
			      .settings = {.buffers = buffers, .rounds = 16},
			      .size = SIZE};
	pthread_t thread;
	int fds[2];

	cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds), 0);
	leader = (struct side){.trial = trial, .fd = fds[0]};
	follower = (struct side){.trial = trial, .fd = fds[1], .damage_from = damage_from};
	leader.trial.self = &leader;
	leader.trial.leader = true;
	follower.trial.self = &follower;
	cr_assert_eq(pthread_create(&thread, NULL, run_side, &follower), 0);
	run_side(&leader);
	pthread_join(thread, NULL);
	close(fds[0]);
	close(fds[1]);
}

Test(trial, counts_only_the_measured_operations)
{
	for (size_t i = 0; i < ARRAY_SIZE(works); i++)
		for (enum buffer_use use = BUFFERS_REUSED; use <= BUFFERS_FRESH; use++) {
			run_both(&works[i], use, 0);
			cr_assert(leader.good && follower.good);
			cr_assert_eq(leader.figures.operations, (uint64_t)16 * works[i].operations);
			cr_assert_eq(follower.received, 19 * works[i].slots);
		}
}

Test(trial, fails_on_one_wrong_bit_in_the_last_message)
{
	for (size_t i = 0; i < ARRAY_SIZE(works); i++)
		for (enum buffer_use use = BUFFERS_REUSED; use <= BUFFERS_FRESH; use++) {
			run_both(&works[i], use, 19 * works[i].slots);
			cr_assert_not(follower.good);
			cr_assert_eq(follower.received, 19 * works[i].slots);
		}
}
