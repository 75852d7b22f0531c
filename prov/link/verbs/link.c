/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes a link, and the descriptor that stands for it. */
#include <errno.h>
#include <stdlib.h>
#include <sys/timerfd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/verbs/parts.h"

static int open_descriptors(struct verbs_link *link)
{
	link->channel = device_open_channel();
	if (!link->channel)
		return log_errno("open the RDMA connection manager");
	link->timer = descriptor_mark_private(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
	if (link->timer < 0)
		return log_errno("create a timer");
	return events_open_set(&link->base.descriptor, (int[]){link->channel->fd, link->timer}, 2);
}

int verbs_link_open(struct link_device *base, struct trace_subject subject, struct link **opened)
{
	struct verbs_device *device = device_of(base);
	struct verbs_link *link = malloc(sizeof(*link));

	if (!link)
		return log_error(-ENOMEM, "out of memory for a verbs link");
	*link = (struct verbs_link){.base = {.type = &verbs_link_type, .descriptor = -1},
				    .inline_size = INLINE_MAX,
				    .shared_completions = SHARED_COMPLETIONS,
				    .arrived_end = &link->arrived,
				    .offset = sizeof(struct packet_header),
				    .results_end = &link->results,
				    .device = device,
				    .subject = {.endpoint = subject.endpoint, .link = LINK_VERBS},
				    .dials_max = DIALS_MAX,
				    .timer = -1};
	list_init(&link->holding);
	list_init(&link->queued);
	list_init(&link->dialling);
	list_init(&link->answered);
	list_init(&link->open);
	list_init(&link->ending);
	list_init(&link->lingering);
	pool_open(&link->inline_buffers, sizeof(struct buffer) + INLINE_MAX);
	pool_open(&link->transfer_works, sizeof(struct transfer_work));
	registration_start();
	queues_close(link);

	int error = open_descriptors(link);

	pthread_mutex_lock(&device->mutex);
	list_append(&device->links, &link->node);
	pthread_mutex_unlock(&device->mutex);
	if (!error)
		error = queues_open(link);
	/* Then its dials fail, until the adapter is back. */
	if (error == -ENODEV && link->channel)
		error = 0;
	/* With some in hand, a shortage of memory always has a completion to wait for. */
	if (!error && !pool_reserve(&link->transfer_works))
		error = log_error(-ENOMEM, "out of memory for a verbs link");
	if (error) {
		verbs_link_close(&link->base);
		return error;
	}
	*opened = &link->base;
	return 0;
}

void verbs_link_close(struct link *base)
{
	struct verbs_link *link = link_of(base);

	pthread_mutex_lock(&link->device->mutex);
	list_remove(&link->node);
	pthread_mutex_unlock(&link->device->mutex);
	qp_close_lingering(link, CLOCK_NEVER);
	list_for_each_safe (&link->ending, struct verbs_connection, connection, node)
		connection_free(connection);
	queues_close(link);
	buffers_close(link);
	descriptor_close(link->base.descriptor);
	descriptor_close(link->timer);
	if (link->channel)
		device_close_channel(link->channel);
	hash_clear(&link->qps);
	pool_close(&link->inline_buffers);
	pool_close(&link->transfer_works);
	free(link);
}
