/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates, connects and destroys a connection's queue pair. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/settings.h"
#include "link/verbs/parts.h"

/* 0.64 ms. The connection manager's own choice is 655 ms. */
#define NOT_READY_TIMER 12
/* For an adapter that has failed, or never says that a queue pair has taken its last buffer. */
#define DRAIN_LIMIT SECOND
/* Where no such word comes, the error that stopped the queue pair came behind its completions. */
#define DRAIN_LIMIT_UNTOLD (10 * MILLISECOND)
/* An acknowledgement time-out is this many nanoseconds, times a power of two. */
#define ACK_TIMEOUT_UNIT UINT64_C(4096)
#define ACK_TIMEOUT_MAX 31
/* Four tries of 0.27 s. A silent path fails in 1 s, and an adapter may take four times as long. */
#define ACK_TIMEOUT_DEFAULT_MAX 16
#define RETRIES_AT_DEFAULT_MAX 3
/* Longer than the kernel keeps packets for a neighbour that does not answer. */
#define LINGER (4 * SECOND)

static int make_cq_room(struct verbs_link *link)
{
	size_t need = max_size(link->receive_max, link->receive_count) + SHARED_COMPLETIONS +
		      (link->qps.count + 1) * OWN_COMPLETIONS;
	size_t entries = link->cq->cqe;
	int error;

	if (need <= entries)
		return 0;
	if (need > link->cq_max)
		return -ENOSPC;
	while (entries < need)
		entries = 2 * entries + 1;
	do
		error = abs(ibv_resize_cq(link->cq, (int)min_size(entries, link->cq_max)));
	while (error == ENOMEM && cache_evict());
	return -error;
}

/* Lowers inline_size to what was granted: hns, for one, grants less instead of failing. */
static struct ibv_qp *create(struct verbs_connection *connection, unsigned int receives,
			     unsigned int *inline_size)
{
	struct verbs_link *link = connection->link;
	struct ibv_qp_init_attr attributes = {.qp_context = connection,
					      .send_cq = link->cq,
					      .recv_cq = link->cq,
					      .srq = link->srq,
					      .cap = {.max_send_wr = SEND_QUEUE_DEPTH,
						      .max_recv_wr = receives,
						      .max_send_sge = 1,
						      .max_recv_sge = receives != 0,
						      .max_inline_data = *inline_size},
					      .qp_type = IBV_QPT_RC};
	struct ibv_qp *qp;
	int error;

	/* An adapter's queues count against the memlock limit. */
	do {
		qp = ibv_create_qp(link->device->pd, &attributes);
		error = errno;
	} while (!qp && error == ENOMEM && cache_evict());
	if (qp)
		*inline_size = min_size(*inline_size, attributes.cap.max_inline_data);
	errno = error;
	return qp;
}

/* Says in "what" which step failed. */
static int make(struct verbs_connection *connection, const char **what)
{
	struct verbs_link *link = connection->link;
	unsigned int inline_size = link->inline_size;
	int receives = link->srq ? 0 : buffers_assign(connection);

	*what = "pin a peer's receive buffers (check ulimit -l)";
	if (receives < 0)
		return receives;

	int error = make_cq_room(link);

	*what = "enlarge the completion queue for another peer";
	if (error)
		return error;
	/* Only trying tells how much an adapter sends inline. The link's first pair settles it. */
	while (!(connection->qp = create(connection, receives, &inline_size)) && inline_size &&
	       !link->inline_settled)
		inline_size = inline_size > 32 ? inline_size / 2 : 0;
	if (!connection->qp) {
		*what = errno == ENOMEM ? "create a queue pair (check ulimit -l)"
					: "create a queue pair";
		return errno ? -errno : -EIO;
	}
	link->inline_size = inline_size;
	link->inline_settled = true;
	link->tiny_writes_max = inline_size >= TINY_WRITE_MAX ? TRANSFERS_MAX : 0;
	return 0;
}

int qp_open(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;
	const char *what;
	int error = queues_open(link);

	if (error)
		return error;
	if (!hash_reserve(&link->qps))
		return log_error(-ENOMEM, "out of memory for a queue pair");
	error = make(connection, &what);
	if (error) {
		buffers_unassign(connection);
		/* Drivers don't agree on an errno for having no more. */
		if (retire_for_shortage(link))
			return -EAGAIN;
		return log_error(error == -EAGAIN ? -ENOSPC : error, "cannot %s: %s", what,
				 strerror(-error));
	}
	if (link->srq)
		buffers_expect_peer(link);
	hash_set(&link->qps, connection->qp->qp_num, connection);
	link->device->qp_count++;
	return 0;
}

static uint8_t ack_timeout_exponent(void)
{
	uint8_t exponent = 1; /* 0 is for ever */

	while (exponent < ACK_TIMEOUT_MAX && ACK_TIMEOUT_UNIT << exponent < settings.ack_timeout)
		exponent++;
	return exponent;
}

/* Changes what the connection manager proposes for a state, and takes note of the outcome. */
static void adjust(struct verbs_connection *connection, struct ibv_qp_attr *attributes,
		   struct rdma_conn_param *parameters)
{
	const struct verbs_device *device = connection->link->device;
	int traffic_class = device_traffic_class(device);

	if (attributes->qp_state == IBV_QPS_RTR) {
		attributes->min_rnr_timer = NOT_READY_TIMER;
		attributes->max_dest_rd_atomic =
			min_size(attributes->max_dest_rd_atomic, device->limits.max_qp_rd_atom);
		/* An acceptor would take the dialler's. */
		if (traffic_class >= 0)
			attributes->ah_attr.grh.traffic_class = traffic_class;
		parameters->responder_resources = attributes->max_dest_rd_atomic;
		connection->first_rq_psn = attributes->rq_psn;
		connection->mtu_shift = 8 + attributes->path_mtu - IBV_MTU_256;
	} else if (attributes->qp_state == IBV_QPS_RTS) {
		attributes->max_rd_atomic =
			min_size(attributes->max_rd_atomic, device->limits.max_qp_init_rd_atom);
		if (settings.ack_timeout) {
			attributes->timeout = ack_timeout_exponent();
		} else if (!attributes->timeout || attributes->timeout >= ACK_TIMEOUT_DEFAULT_MAX) {
			attributes->timeout = ACK_TIMEOUT_DEFAULT_MAX;
			attributes->retry_cnt = RETRIES_AT_DEFAULT_MAX;
		}
		parameters->initiator_depth = attributes->max_rd_atomic;
	}
}

int qp_connect(struct verbs_connection *connection, struct rdma_conn_param *parameters)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
	struct verbs_device *device = connection->link->device;

	/* Each handshake in the queue would wait a second for its neighbour, under our locks. */
	if (device->route_failed && device_port_is_down(device))
		return -ETIMEDOUT;
	device->route_failed = false;
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		struct ibv_qp_attr attributes = {.qp_state = states[i]};
		int mask;

		/* This fails when the peer has given up meanwhile. */
		if (rdma_init_qp_attr(connection->id, &attributes, &mask))
			return -EAGAIN;
		adjust(connection, &attributes, parameters);
		errno = ibv_modify_qp(connection->qp, &attributes, mask);
		/* On RoCE the kernel looks up the route again here. */
		if (errno == ETIMEDOUT || errno == ENETUNREACH || errno == EHOSTUNREACH) {
			device->route_failed = true;
			return -ETIMEDOUT;
		}
		if (errno)
			return log_errno("connect a queue pair");
	}
	/* The peer sends nothing until it has this side's next word. */
	for (struct buffer *buffer = connection->receives; buffer; buffer = buffer->sibling)
		receive_spend(connection->link, buffer);
	return 0;
}

uint64_t qp_stop(struct verbs_connection *connection)
{
	struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_ERR};
	bool untold = connection->qp_failed && connection->link->device->quirks.omits_last_wqe;

	connection->qp_failed = true;
	if (ibv_modify_qp(connection->qp, &attributes, IBV_QP_STATE))
		return 0;
	return untold ? DRAIN_LIMIT_UNTOLD : DRAIN_LIMIT;
}

static bool may_take_buffers(const struct verbs_connection *connection)
{
	if (connection->last_taken)
		return false;
	for (struct buffer *buffer = connection->receives; buffer; buffer = buffer->sibling)
		if (buffer->posted)
			return true;
	return connection->link->srq;
}

/* Destroying a queue pair may drop its completions, and with them packets that it acknowledged. */
bool qp_is_drained(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;

	events_read_device(link->device);

	bool last_taken = !may_take_buffers(connection);

	cq_reap_all(link);
	return last_taken && !connection->signals_pending;
}

static void destroy(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;
	uint32_t number = connection->qp->qp_num;

	list_detach(&connection->lingering);

	if (connection->qp->state != IBV_QPS_RESET && connection->qp->state != IBV_QPS_ERR)
		qp_stop(connection);
	connection->qp_failed = true;
	cq_reap_all(link);
	errno = ibv_destroy_qp(connection->qp);
	if (errno && !link->device->failed)
		log_errno("destroy a queue pair");
	/* None of its completions may be left for the next queue pair that gets its number. */
	cq_reap_all(link);
	hash_remove(&link->qps, number);
	link->device->qp_count--;
	link->recent = NULL;
	connection->qp = NULL;
	buffers_unassign(connection);
	receive_recover_lost(link);
	/* It may have been the last to keep the queues of a failed link. */
	if (link->failed)
		events_wake(link);
}

void qp_hang_up(struct verbs_connection *connection)
{
	if (!connection->id)
		return;
	if (connection->established)
		rdma_disconnect(connection->id);
	rdma_destroy_id(connection->id);
	connection->id = NULL;
}

static void let_go(struct verbs_connection *connection)
{
	qp_hang_up(connection);
	transfer_break(connection);
	cq_finish_wrs(connection, connection->wrs_posted);
}

void qp_close(struct verbs_connection *connection)
{
	if (connection->qp)
		destroy(connection);
	let_go(connection);
}

/* Soft-RoCE's ibv_destroy_qp() waits for the packets, which on a dead path takes seconds. */
void qp_close_drained(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;

	if (!link->device->soft_roce || !link->srq || link->failed ||
	    !wrs_outstanding(connection) ||
	    !(connection->hurried || connection->error == -ETIMEDOUT)) {
		qp_close(connection);
		return;
	}
	connection->drain_limit = clock_now() + LINGER;
	list_append(&link->lingering, &connection->lingering);
	let_go(connection);
}

uint64_t qp_close_lingering(struct verbs_link *link, uint64_t due)
{
	list_for_each_safe (&link->lingering, struct verbs_connection, connection, lingering) {
		if (connection->drain_limit > due)
			return connection->drain_limit;
		destroy(connection);
		if (connection->closing && connection->state == CONNECTION_OVER)
			connection_free(connection);
	}
	return CLOCK_NEVER;
}
