/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts records into the backlog, decides when they wait for more, and hands them to the socket. */
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/tcp/state.h"

/* A burst's first frames go out at once. A longer pause than this begins a new burst. */
#define BURST_SENDS 2
#define BURST_PAUSE (200 * MICROSECOND)
/* More than this gains nothing by waiting. */
#define UNSENT_MAX (64 * KIB)
/* Loans take no memory, and fill whole packets when many go together. */
#define UNSENT_LENT_MAX MIB
#define LOANS_HELD_MAX 30
#define LOAN_MAX MIB
#define COPY_MAX (512 * KIB)
/* Chunks that are used again soon are still in the cache. */
#define CHECK_INTERVAL (256 * KIB)
/* Behind a payload this long, the question costs little beside the copy. */
#define CHECKED_MIN (64 * KIB)
/* So many cost less than the system calls that would save them. */
#define CHUNKS_FREELY 32
#define PIECES_MAX 64
/* So many retransmissions or window probes without an answer take at least 1.4 s. */
#define UNANSWERED_MAX 3
#define CONFIRMATION_WAIT (10 * SECOND)

static size_t transmit(struct tcp_connection *connection, struct iovec *pieces, size_t count)
{
	struct msghdr message = {.msg_iov = pieces, .msg_iovlen = count};
	ssize_t sent = count == 1 ? send(connection->socket, pieces->iov_base, pieces->iov_len,
					 MSG_NOSIGNAL)
				  : sendmsg(connection->socket, &message, MSG_NOSIGNAL);

	if (likely(sent >= 0))
		return sent;
	if (errno == EFAULT)
		tcp_end(connection, log_error(-EFAULT, "a buffer to be sent is not all mapped"),
			true);
	else if (errno != EAGAIN && errno != EINTR)
		tcp_shut(connection, -errno);
	return 0;
}

/* Whatever a send has left waits until the socket reports room. */
static void note_sent(struct tcp_connection *connection, size_t sent)
{
	struct backlog *backlog = &connection->backlog;

	backlog_advance(backlog, sent);
	list_detach(&connection->holding_node);
	connection->loans_held = 0;
	tcp_set_blocked(connection, connection->sending && backlog_unsent(backlog));
	tcp_note_traffic(connection->link);
}

void tcp_transmit(struct tcp_connection *connection)
{
	struct iovec pieces[PIECES_MAX];
	size_t count = backlog_gather(&connection->backlog, pieces, PIECES_MAX);

	note_sent(connection,
		  count && connection->sending ? transmit(connection, pieces, count) : 0);
}

static void ask_arrival(struct tcp_connection *connection, uint64_t sent)
{
	int outstanding;

	if (connection->sending && !ioctl(connection->socket, SIOCOUTQ, &outstanding) &&
	    sent > connection->arrived + (unsigned int)outstanding)
		connection->arrived = sent - (unsigned int)outstanding;
}

static void release_arrived(struct tcp_connection *connection)
{
	struct backlog *backlog = &connection->backlog;

	connection->checked_at = backlog->end;
	backlog_release(backlog, &connection->link->stock, connection->arrived);
	list_detach(&connection->reclaimable_node);
	if (backlog->oldest != backlog->newest)
		list_append(&connection->link->reclaimable, &connection->reclaimable_node);
}

void tcp_check_arrival(struct tcp_connection *connection)
{
	ask_arrival(connection, connection->backlog.sent);
	release_arrived(connection);
}

/* Before memory grows far, the connection that was asked longest ago gives back what it can. */
static NOINLINE bool provide_chunks(struct tcp_connection *connection, size_t count)
{
	struct tcp_link *link = connection->link;

	if (connection->backlog.end - connection->checked_at >= CHECK_INTERVAL)
		tcp_check_arrival(connection);
	if (link->stock.count < count && link->stock.taken > CHUNKS_FREELY &&
	    !list_empty(&link->reclaimable))
		tcp_check_arrival(
			list_first(&link->reclaimable, struct tcp_connection, reclaimable_node));
	if (list_empty(&connection->reclaimable_node))
		list_append(&link->reclaimable, &connection->reclaimable_node);
	if (stock_fill(&link->stock, count))
		return true;
	/* Nothing reports that there is memory again. */
	tcp_wake(link);
	return false;
}

static bool is_full(const struct tcp_connection *connection)
{
	size_t unsent = backlog_unsent(&connection->backlog);

	if (likely(!connection->loans_held))
		return unsent >= UNSENT_MAX;
	return unsent >= UNSENT_LENT_MAX || connection->loans_held == LOANS_HELD_MAX;
}

static uint8_t *find_room(struct tcp_connection *connection, size_t size)
{
	struct backlog *backlog = &connection->backlog;

	if (unlikely(!connection->sending || is_full(connection)))
		return NULL;
	if (unlikely(backlog_room(backlog) < size)) {
		if (!provide_chunks(connection, 1))
			return NULL;
		backlog_extend(backlog, &connection->link->stock);
	}
	return backlog_tail(backlog);
}

void *tcp_reserve(struct connection *connection, size_t length)
{
	uint8_t *record = find_room(tcp_of(connection), RECORD_PREFIX + length);

	return record ? record + RECORD_PREFIX : NULL;
}

static void add_record(struct backlog *backlog, uint16_t length)
{
	memcpy(backlog_tail(backlog), &length, RECORD_PREFIX);
	backlog_grow(backlog, RECORD_PREFIX + length);
}

/* Whether several sends were made just now, with no poll in between. */
static bool is_in_burst(struct tcp_connection *connection)
{
	if (connection->burst_epoch != connection->link->epoch) {
		connection->burst_epoch = connection->link->epoch;
		connection->burst = 0;
	}
	if (connection->burst < BURST_SENDS)
		return false;
	if (!list_empty(&connection->holding_node) ||
	    clock_now() - connection->burst_time < BURST_PAUSE)
		return true;
	connection->burst = 0;
	return false;
}

bool tcp_is_in_burst(struct connection *base)
{
	return is_in_burst(tcp_of(base));
}

static void count_send(struct tcp_connection *connection)
{
	if (++connection->burst >= BURST_SENDS)
		connection->burst_time = clock_now();
}

/* Returns whether it holds them. */
static bool hold_or_transmit(struct tcp_connection *connection, bool may_hold)
{
	if (may_hold && !is_full(connection)) {
		if (list_empty(&connection->holding_node))
			list_append(&connection->link->holding, &connection->holding_node);
		return true;
	}
	tcp_transmit(connection);
	count_send(connection);
	return false;
}

bool tcp_commit(struct connection *base, size_t length, bool more)
{
	struct tcp_connection *connection = tcp_of(base);

	add_record(&connection->backlog, length);
	return !connection->blocked &&
	       hold_or_transmit(connection, is_in_burst(connection) || more);
}

/* The copy that a replay needs is made once the payload is on its way, of what has not arrived. */
static void transmit_and_copy(struct tcp_connection *connection, const void *head,
			      size_t head_length, struct iovec payload)
{
	struct backlog *backlog = &connection->backlog;
	/* Less than UNSENT_MAX of the link's own bytes come first. */
	struct iovec pieces[PIECES_MAX];
	size_t count = backlog_gather(backlog, pieces, PIECES_MAX - 1);

	pieces[count++] = payload;

	size_t sent = transmit(connection, pieces, count);

	if (payload.iov_len >= CHECKED_MIN)
		ask_arrival(connection, backlog->sent + sent);

	size_t spared = connection->final
				? payload.iov_len
				: max_size(connection->arrived, backlog->end) - backlog->end;
	struct bulk_rest rest = {payload.iov_len - spared, head_length, {0}};

	memcpy(rest.head, head, head_length);
	backlog_lend(backlog, (struct iovec){payload.iov_base, spared});
	backlog_copy(backlog, &connection->link->stock, rest, (char *)payload.iov_base + spared);
	note_sent(connection, sent);
	if (payload.iov_len >= CHECKED_MIN)
		release_arrived(connection);
	count_send(connection);
}

size_t tcp_send_bulk(struct connection *base, const void *head, size_t head_length,
		     struct iovec payload, enum bulk_mode mode)
{
	struct tcp_connection *connection = tcp_of(base);
	struct backlog *backlog = &connection->backlog;
	bool copied = mode == BULK_COPIED;

	payload.iov_len = min_size(payload.iov_len, copied ? COPY_MAX : LOAN_MAX);
	if (copied && connection->loans_held)
		tcp_transmit(connection);

	struct bulk_record record = {.prefix = RECORD_BULK | head_length,
				     .length = payload.iov_len};
	uint8_t *room =
		connection->blocked ? NULL : find_room(connection, sizeof(record) + head_length);

	if (!room || (copied && !provide_chunks(connection, payload.iov_len / CHUNK_BYTES + 1)))
		return 0;
	memcpy(room, &record, sizeof(record));
	memcpy(room + sizeof(record), head, head_length);
	backlog_grow(backlog, sizeof(record) + head_length);
	if (copied) {
		transmit_and_copy(connection, head, head_length, payload);
	} else {
		backlog_lend(backlog, payload);
		connection->loans_held++;
		hold_or_transmit(connection, mode == BULK_HELD);
	}
	return payload.iov_len;
}

void tcp_push(struct link *base)
{
	struct tcp_link *link = tcp_link_of(base);

	link->epoch += !base->amid_posts;
	while (!list_empty(&link->holding)) {
		struct tcp_connection *connection =
			list_first(&link->holding, struct tcp_connection, holding_node);

		tcp_transmit(connection);
		if (base->amid_posts)
			count_send(connection);
	}
}

static void send_probe(struct tcp_connection *connection)
{
	if (!find_room(connection, RECORD_PREFIX))
		return;
	add_record(&connection->backlog, RECORD_PROBE);
	connection->probed_at = connection->backlog.end;
	tcp_transmit(connection);
}

bool tcp_drained(struct connection *base)
{
	struct tcp_connection *connection = tcp_of(base);
	uint64_t end = connection->backlog.end;
	bool probed = end && connection->probed_at == end;

	tcp_check_arrival(connection);
	if (connection->arrived + (probed ? RECORD_PREFIX : 0) >= end)
		return true;
	if (!probed)
		send_probe(connection);
	return false;
}

/*
 * The kernel answers for a process that is stopped or busy, with a closed window if need be, so
 * TCP_USER_TIMEOUT would not do: it takes a closed window for silence.
 */
void tcp_probe(struct connection *base)
{
	struct tcp_connection *connection = tcp_of(base);
	struct tcp_info info;
	socklen_t length = sizeof(info);
	bool accepting = connection->state == TCP_ACCEPTING;

	if ((!connection->sending && !accepting) ||
	    getsockopt(connection->socket, IPPROTO_TCP, TCP_INFO, &info, &length))
		return;
	tcp_check_arrival(connection);
	if (info.tcpi_retransmits >= UNANSWERED_MAX || info.tcpi_probes >= UNANSWERED_MAX)
		tcp_shut(connection, -ETIMEDOUT);
	else if (accepting && clock_now() - connection->accepted_at > CONFIRMATION_WAIT)
		tcp_shut(connection, -ECONNABORTED);
	else if (connection->arrived == connection->backlog.end)
		send_probe(connection);
}
