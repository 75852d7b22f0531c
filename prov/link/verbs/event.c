/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Serves a link's descriptor: wake-ups, the device's alarms, and the ends of connections. */
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/log.h"
#include "link/verbs/parts.h"

/* A peer's disconnection can overtake its adapter's answer to a write. */
#define END_GRACE SECOND
/* Between looks at a connection that waits for completions. */
#define TICK MILLISECOND
/* For a dialler whose word that it has given up was lost. The kernel would wait a minute. */
#define ANSWER_PATIENCE (5 * SECOND)

int events_add(int set, const int *members, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct epoll_event event = {.events = EPOLLIN, .data.fd = members[i]};

		if (epoll_ctl(set, EPOLL_CTL_ADD, members[i], &event))
			return log_errno("watch a descriptor");
	}
	return 0;
}

int events_open_set(int *set, const int *members, size_t count)
{
	*set = descriptor_mark_private(epoll_create1(EPOLL_CLOEXEC));
	return *set < 0 ? log_errno("create an epoll set") : events_add(*set, members, count);
}

void events_wake(struct verbs_link *link)
{
	link->woken = true;
	clock_set_timer(link->timer, 0);
}

static void raise_alarm(struct verbs_link *link)
{
	link->alarmed = true;
	events_wake(link);
}

void events_fail(struct verbs_link *link)
{
	link->failed = true;
	raise_alarm(link);
}

void events_fail_device(struct verbs_device *device)
{
	pthread_mutex_lock(&device->mutex);
	if (device->context && !atomic_exchange(&device->failed, true)) {
		log_warn("the RDMA device %s has failed or was removed",
			 ibv_get_device_name(device->context->device));
		list_for_each (&device->links, struct verbs_link, link, node)
			events_fail(link);
	}
	pthread_mutex_unlock(&device->mutex);
}

/* The object of an event cannot be destroyed until the event has been acknowledged. */
static void pass_on(struct verbs_device *device, const struct ibv_async_event *event)
{
	struct verbs_connection *connection;

	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		connection = event->element.qp->qp_context;
		/* The binder learns of a failure from its completion. */
		if (!connection)
			break;
		if (event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED)
			connection->last_taken = true;
		if (!atomic_exchange(&connection->alarmed, true))
			raise_alarm(connection->link);
		break;
	case IBV_EVENT_CQ_ERR:
		log_warn("the RDMA device reports a failed completion queue");
		if (event->element.cq->cq_context)
			events_fail(event->element.cq->cq_context);
		break;
	case IBV_EVENT_SRQ_ERR:
		log_warn("the RDMA device reports a failed receive queue");
		events_fail(event->element.srq->srq_context);
		break;
	case IBV_EVENT_DEVICE_FATAL:
		events_fail_device(device);
		break;
	default:
		break;
	}
}

void events_read_device(struct verbs_device *device)
{
	struct ibv_async_event event;

	while (!ibv_get_async_event(device->context, &event)) {
		pass_on(device, &event);
		ibv_ack_async_event(&event);
	}
	if (errno == EIO)
		events_fail_device(device);
}

static void take_wake_up(struct verbs_link *link)
{
	struct ibv_cq *queue;
	void *unused;

	if (!ibv_get_cq_event(link->completion_channel, &queue, &unused)) {
		ibv_ack_cq_events(queue, 1);
		link->base.nudged |= !link->armed;
		cq_await_nudge(link);
	} else if (errno == EIO) {
		events_fail_device(link->device);
	}
}

static void answer_alarm(struct verbs_link *link)
{
	hash_for_each (&link->qps, slot) {
		struct verbs_connection *connection = slot->value;

		if (link->failed || connection->alarmed)
			connection_fail(connection, link->failed ? -ENODEV : -ECONNRESET);
	}
	if (link->failed)
		queues_silence(link);
}

static bool awaits_answers(const struct verbs_connection *connection)
{
	if (connection->qp_failed || connection->hurried)
		return false;
	if (connection->awaits_peer || (connection->retiring && connection->signals_pending))
		return true;
	for (struct transfer_work *work = connection->oldest_transfer;
	     work != connection->unposted_transfer; work = work->next)
		if (work->transfer.write)
			return true;
	return false;
}

/* Takes it as far towards ENDED as it gets without waiting. Returns when to look again. */
static uint64_t wind_down(struct verbs_connection *connection)
{
	uint64_t now = clock_now();

	if (connection->state == CONNECTION_ENDING) {
		if (awaits_answers(connection) && now < connection->since + END_GRACE) {
			if (connection->retirement_due)
				connection->retirement_due = !post_retirement(connection);
			return connection->retirement_due ||
					       (connection->retiring && !connection->awaits_peer)
				       ? now + TICK
				       : connection->since + END_GRACE;
		}
		connection_enter(connection, CONNECTION_DRAINING);
		connection->drain_limit = now + qp_stop(connection);
	}
	if (connection->state == CONNECTION_DRAINING) {
		bool drained = qp_is_drained(connection);

		if (!drained && now < connection->drain_limit)
			return now + TICK;
		/* Soft-RoCE does not retry on an interface that is down, so no time-out shows that.
		 */
		if (connection->error == -ECONNRESET &&
		    device_port_is_down(connection->link->device))
			connection->error = -ETIMEDOUT;
		settle_record_arrival(connection);
		if (drained)
			qp_close_drained(connection);
		else
			qp_close(connection);
		if (!connection->closing)
			send_seal(connection);
		connection_enter(connection, CONNECTION_ENDED);
		connection->link->next_dial = 0;
	}
	return 0;
}

static bool may_rest(const struct verbs_connection *connection)
{
	return connection->retiring && !connection->oldest && !connection->cut_transfers &&
	       connection->error == -ECONNRESET;
}

/* Reports the first connection that has ended, or else lowers "next". */
static bool next_ended(struct verbs_link *link, struct link_event *event, uint64_t *next)
{
	list_for_each_safe (&link->ending, struct verbs_connection, connection, node) {
		uint64_t again = wind_down(connection);

		if (connection->state == CONNECTION_ENDED && connection->closing) {
			connection_free(connection);
		} else if (connection->state != CONNECTION_ENDED || connection->untaken) {
			*next = min_size(*next, again);
		} else if (may_rest(connection)) {
			connection_enter(connection, CONNECTION_RETIRED);
		} else {
			connection_enter(connection, CONNECTION_OVER);
			*event = (struct link_event){.type = LINK_BROKEN,
						     .connection = &connection->base,
						     .error = connection->error};
			return true;
		}
	}
	return false;
}

/* Ends the connections whose diallers have said no more, or else lowers "next". */
static void expire_answers(struct verbs_link *link, uint64_t *next)
{
	list_for_each_safe (&link->answered, struct verbs_connection, connection, node) {
		if (clock_now() < connection->since + ANSWER_PATIENCE) {
			*next = min_size(*next, connection->since + ANSWER_PATIENCE);
			return;
		}
		connection_end(connection, -ECONNABORTED);
	}
}

/* Reports a dial of a failed link. */
static bool next_casualty(struct verbs_link *link, struct link_event *event)
{
	if (!link->failed || list_empty(&link->dialling))
		return false;

	struct verbs_connection *connection =
		list_first(&link->dialling, struct verbs_connection, node);

	dial_abandon(connection);
	*event = (struct link_event){
		.type = LINK_FAILED, .connection = &connection->base, .error = -ENODEV};
	return true;
}

static bool next_due(struct verbs_link *link, struct link_event *event)
{
	uint64_t next = CLOCK_NEVER;

	link->woken = false;
	if (atomic_exchange(&link->alarmed, false))
		answer_alarm(link);
	if (atomic_exchange(&link->pressed, false))
		retire_some(link);
	expire_answers(link, &next);

	bool found = next_ended(link, event, &next) || next_casualty(link, event) ||
		     dial_start_queued(link, event, &next);

	next = min_size(next, qp_close_lingering(link, link->failed ? CLOCK_NEVER : clock_now()));
	if (link->failed && !link->qps.count)
		queues_close(link);
	clock_set_timer(link->timer, found ? 0 : next);
	/* That may have undone a wake-up. */
	if (link->woken)
		clock_set_timer(link->timer, 0);
	return found;
}

bool verbs_next_event(struct link *base, struct link_event *event)
{
	struct verbs_link *link = link_of(base);
	struct epoll_event ready[4];
	struct rdma_cm_event *received;
	int count = epoll_wait(link->base.descriptor, ready, ARRAY_SIZE(ready), 0);
	bool timer_rang = false;

	for (int i = 0; i < count; i++) {
		int fd = ready[i].data.fd;

		if (fd == link->timer)
			timer_rang = true;
		else if (link->has_queues && fd == link->completion_channel->fd)
			take_wake_up(link);
		else if (fd != link->channel->fd)
			events_read_device(link->device);
		else
			while (!rdma_get_cm_event(link->channel, &received))
				if (dial_handle_event(received, event))
					return true;
	}
	return (timer_rang || link->woken || !list_empty(&link->ending) ||
		!list_empty(&link->queued)) &&
	       next_due(link, event);
}
