/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Serves a link's descriptor: wake-ups, the device's alarms, and the ends of connections. */
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/verbs/state.h"

void events_wake(struct verbs_link *link)
{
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
	if (atomic_exchange(&device->failed, true))
		return;
	log_warn("the RDMA device %s has failed or was removed",
		 ibv_get_device_name(device->context->device));
	pthread_mutex_lock(&device->mutex);
	list_for_each (&device->links, struct verbs_link, link, node)
		events_fail(link);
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
		if (event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED)
			connection->last_taken = true;
		if (!atomic_exchange(&connection->alarmed, true))
			raise_alarm(connection->link);
		break;
	case IBV_EVENT_CQ_ERR:
		log_warn("the RDMA device reports a failed completion queue");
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

	if (!ibv_get_cq_event(link->completion_channel, &queue, &unused))
		ibv_ack_cq_events(queue, 1);
	else if (errno == EIO)
		events_fail_device(link->device);
}

static void answer_alarm(struct verbs_link *link)
{
	hash_for_each (&link->qps, slot) {
		struct verbs_connection *connection = slot->value;

		if (link->failed || connection->alarmed)
			connection_fail(connection, link->failed ? -ENODEV : -ECONNRESET);
	}
	/* A removed device's descriptors stay readable for ever. */
	if (link->device->failed) {
		epoll_ctl(link->base.descriptor, EPOLL_CTL_DEL, link->completion_channel->fd, NULL);
		epoll_ctl(link->base.descriptor, EPOLL_CTL_DEL, link->device->context->async_fd,
			  NULL);
	}
}

static bool awaits_write(const struct verbs_connection *connection)
{
	for (struct transfer_work *work = connection->oldest_transfer;
	     work != connection->unposted_transfer; work = work->next)
		if (work->transfer.write)
			return !connection->qp_failed;
	return false;
}

/* Reports the first connection that has ended, or else sets the timer for the next to look at. */
static bool next_ended(struct verbs_link *link, struct link_event *event)
{
	uint64_t next = CLOCK_NEVER;

	/* From here on, whatever wakes the link leaves the descriptor readable. */
	if (list_empty(&link->ending))
		clock_set_timer(link->timer, CLOCK_NEVER);
	if (atomic_exchange(&link->alarmed, false))
		answer_alarm(link);
	if (list_empty(&link->ending))
		return false;
	list_for_each (&link->ending, struct verbs_connection, connection, ending) {
		if (connection->state == CONNECTION_ENDING &&
		    (!awaits_write(connection) || clock_now() >= connection->end_by)) {
			connection->state = CONNECTION_ENDED;
			qp_close(connection);
			next = 0;
		}
		if (connection->state == CONNECTION_ENDED && !connection->untaken) {
			list_detach(&connection->ending);
			connection->state = CONNECTION_IDLE;
			*event = (struct link_event){.type = LINK_BROKEN,
						     .owner = connection->base.owner,
						     .error = connection->error};
			events_wake(link);
			return true;
		}
		next = min_size(next,
				connection->state == CONNECTION_ENDED ? 0 : connection->end_by);
	}
	clock_set_timer(link->timer, next);
	if (link->alarmed)
		events_wake(link);
	return false;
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
		else if (fd == link->completion_channel->fd)
			take_wake_up(link);
		else if (fd != link->channel->fd)
			events_read_device(link->device);
		else
			while (!rdma_get_cm_event(link->channel, &received))
				if (dial_handle_event(received, event))
					return true;
	}
	return (timer_rang || link->alarmed || !list_empty(&link->ending)) &&
	       next_ended(link, event);
}
