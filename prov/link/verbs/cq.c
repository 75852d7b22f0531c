/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the completion queue, and frees what each completion shows to be finished. */
#include <errno.h>

#include "base/log.h"
#include "link/verbs/parts.h"

#define POLL_BATCH 16

void cq_finish_wrs(struct verbs_connection *connection, uint32_t finished)
{
	unsigned int before = shared_in_use(connection);

	connection->wrs_finished = finished;
	connection->link->shared_completions += before - shared_in_use(connection);
}

void cq_finish_packets(struct verbs_connection *connection, uint16_t number)
{
	for (; connection->next_to_arrive != number; connection->next_to_arrive++) {
		struct buffer *packet = connection->oldest;

		connection->oldest = packet->next;
		buffer_give(connection, packet);
	}
}

static void complete_send(struct verbs_connection *connection, const struct ibv_wc *completion)
{
	uint64_t id = completion->wr_id;

	if (id & WR_SIGNALLED)
		connection->signals_pending--;
	if (likely(completion->status == IBV_WC_SUCCESS)) {
		cq_finish_wrs(connection, (uint32_t)id);
		cq_finish_packets(connection, (uint16_t)(id >> WR_NUMBER_SHIFT));
		if (id & WR_TRANSFER)
			transfer_complete(connection, (uint32_t)id, TRANSFER_DONE);
	} else if (id & WR_TRANSFER && completion->status == IBV_WC_REM_ACCESS_ERR) {
		transfer_complete(connection, (uint32_t)id, TRANSFER_REFUSED);
	}
	post_waiting(connection);
}

static COLD void note_failure(struct verbs_connection *connection, const struct ibv_wc *completion)
{
	enum ibv_wc_status status = completion->status;

	/* A queue pair's own receives complete in order. */
	if (!connection->link->srq && !(completion->wr_id & WR_SEND))
		connection->last_taken = true;
	if (!connection->qp_failed && status != IBV_WC_WR_FLUSH_ERR)
		log_info("a work request failed: %s", ibv_wc_status_str(status));
	connection_fail(connection, status == IBV_WC_RETRY_EXC_ERR ? -ETIMEDOUT : -ECONNRESET);
}

/* Of a failed completion only the id, the status and the queue pair's number mean anything. */
static void complete(struct verbs_link *link, const struct ibv_wc *completion)
{
	struct verbs_connection *connection = link->recent;
	bool failed = completion->status != IBV_WC_SUCCESS;

	if (!connection || link->recent_number != completion->qp_num) {
		connection = hash_find(&link->qps, completion->qp_num);
		link->recent = connection;
		link->recent_number = completion->qp_num;
	}
	if (unlikely(failed) && connection)
		note_failure(connection, completion);
	if (!(completion->wr_id & WR_SEND))
		receive_complete(link, failed ? NULL : connection, completion);
	else if (connection)
		complete_send(connection, completion);
}

/* Returns the number of completions that it has handled. */
static int cq_reap(struct verbs_link *link)
{
	struct ibv_wc completions[POLL_BATCH];
	int count = ibv_poll_cq(link->cq, POLL_BATCH, completions);

	if (unlikely(count < 0)) {
		if (!link->failed) {
			log_warn("cannot read the RDMA device's completion queue");
			events_fail(link);
		}
		return 0;
	}
	for (int i = 0; i < count; i++)
		complete(link, &completions[i]);
	return count;
}

void cq_reap_all(struct verbs_link *link)
{
	/* A bound, however busy the other peers are. */
	for (int left = link->cq->cqe, count = 1; left > 0 && count; left -= count)
		count = cq_reap(link);
}

bool verbs_poll(struct link *base)
{
	struct verbs_link *link = link_of(base);

	return cq_reap(link) || link->arrived || link->results;
}

void cq_await_nudge(struct verbs_link *link)
{
	link->armed = false;
	ibv_req_notify_cq(link->cq, 1);
}

bool verbs_arm(struct link *base)
{
	struct verbs_link *link = link_of(base);

	link->armed = true;
	if (ibv_req_notify_cq(link->cq, 0) && !link->failed) {
		log_warn("cannot ask the RDMA device for a wake-up");
		events_fail(link);
	}
	return !verbs_poll(base);
}
