/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates, connects and destroys a connection's queue pair. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/verbs/state.h"

/* 0.64 ms. The connection manager's own choice is 655 ms. */
#define NOT_READY_TIMER 12
/* For an adapter that has failed, or never says that a queue pair has taken its last buffer. */
#define DRAIN_LIMIT SECOND

static int make_cq_room(struct verbs_link *link)
{
	size_t need =
		link->receive_max + SHARED_COMPLETIONS + (link->qps.count + 1) * OWN_COMPLETIONS;
	size_t most = link->cq_max;

	if (need <= (size_t)link->cq->cqe)
		return 0;
	if (need > most)
		return log_error(-ENOSPC,
				 "a completion queue of %zu entries has room for %zu peers", most,
				 link->qps.count);
	do
		errno = abs(ibv_resize_cq(link->cq, (int)min_size(2 * link->cq->cqe + 1, most)));
	while (errno == ENOMEM && cache_evict());
	return errno ? log_errno("enlarge the completion queue for another peer") : 0;
}

/* Lowers inline_size to what was granted: hns, for one, grants less instead of failing. */
static struct ibv_qp *create(struct verbs_connection *connection, unsigned int *inline_size)
{
	struct verbs_link *link = connection->link;
	struct ibv_qp_init_attr attributes = {.qp_context = connection,
					      .send_cq = link->cq,
					      .recv_cq = link->cq,
					      .srq = link->srq,
					      .cap = {.max_send_wr = SEND_QUEUE_DEPTH,
						      .max_send_sge = 1,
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

int qp_open(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;

	if (link->failed || link->device->failed)
		return log_error(-ENODEV, "the RDMA device has failed or was removed");
	if (!hash_reserve(&link->qps))
		return log_error(-ENOMEM, "out of memory for a queue pair");

	int error = make_cq_room(link);
	unsigned int inline_size = link->inline_size;

	if (error)
		return error;
	connection->alarmed = false;
	connection->last_taken = false;
	/* Only trying tells how much an adapter sends inline. The link's first pair settles it. */
	while (!(connection->qp = create(connection, &inline_size)) && inline_size &&
	       !link->inline_settled)
		inline_size = inline_size > 32 ? inline_size / 2 : 0;
	if (!connection->qp)
		return log_errno(errno == ENOMEM ? "create a queue pair (check ulimit -l)"
						 : "create a queue pair");
	link->inline_size = inline_size;
	link->inline_settled = true;
	hash_set(&link->qps, connection->qp->qp_num, connection);
	connection->error = 0;
	connection->advertised = connection->consumed;
	return 0;
}

int qp_connect(struct verbs_connection *connection, struct rdma_conn_param *parameters)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
	const struct ibv_device_attr *limits = &connection->link->device->limits;

	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		struct ibv_qp_attr attributes = {.qp_state = states[i]};
		int mask;

		/* This fails when the peer has given up meanwhile. */
		if (rdma_init_qp_attr(connection->id, &attributes, &mask))
			return -EAGAIN;
		if (states[i] == IBV_QPS_RTR) {
			attributes.min_rnr_timer = NOT_READY_TIMER;
			attributes.max_dest_rd_atomic =
				min_size(attributes.max_dest_rd_atomic, limits->max_qp_rd_atom);
			parameters->responder_resources = attributes.max_dest_rd_atomic;
		} else if (states[i] == IBV_QPS_RTS) {
			attributes.max_rd_atomic =
				min_size(attributes.max_rd_atomic, limits->max_qp_init_rd_atom);
			parameters->initiator_depth = attributes.max_rd_atomic;
		}
		errno = ibv_modify_qp(connection->qp, &attributes, mask);
		/* On RoCE the kernel looks up the route again here. */
		if (errno == ETIMEDOUT || errno == ENETUNREACH || errno == EHOSTUNREACH)
			return -ETIMEDOUT;
		if (errno)
			return log_errno("connect a queue pair");
	}
	return 0;
}

static void reap_all(struct verbs_link *link)
{
	/* What was there at the start is enough, however busy the other peers are. */
	for (int left = link->cq->cqe, count = 1; left > 0 && count; left -= count)
		count = cq_reap(link);
}

/* Destroying a queue pair may drop its completions, and with them shared receive buffers. */
static void drain(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;
	struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_ERR};
	struct pollfd events = {.fd = link->device->context->async_fd, .events = POLLIN};
	uint64_t deadline = clock_now() + DRAIN_LIMIT;

	if (ibv_modify_qp(connection->qp, &attributes, IBV_QP_STATE))
		deadline = 0;
	for (;;) {
		events_read_device(link->device);

		bool last_taken = connection->last_taken;

		reap_all(link);
		if ((last_taken && !connection->signals_pending) || link->failed ||
		    clock_now() >= deadline)
			return;
		poll(&events, 1, 1);
	}
}

static void destroy(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;
	uint32_t number = connection->qp->qp_num;

	if (connection->qp->state != IBV_QPS_RESET)
		drain(connection);
	errno = ibv_destroy_qp(connection->qp);
	if (errno && !link->device->failed)
		log_errno("destroy a queue pair");
	/* None of its completions may be left for the next queue pair that gets its number. */
	reap_all(link);
	hash_remove(&link->qps, number);
	link->recent = NULL;
	connection->qp = NULL;
	receive_recover_lost(link);
}

void qp_close(struct verbs_connection *connection)
{
	if (connection->qp)
		destroy(connection);
	if (connection->id) {
		if (connection->established)
			rdma_disconnect(connection->id);
		rdma_destroy_id(connection->id);
		connection->id = NULL;
	}
	while (connection->transfers)
		transfer_finish(connection, IBV_WC_WR_FLUSH_ERR);
	cq_finish_wrs(connection, connection->wrs_posted);
	connection->unsignalled = 0;
	connection->signals_pending = 0;
	connection->established = false;
	connection->resumed = false;
	connection->qp_failed = false;
	connection->refused = false;
}
