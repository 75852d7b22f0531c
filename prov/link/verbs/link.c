/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes a link: its queues, its channels and the descriptor that stands for them. */
#include <errno.h>
#include <stdlib.h>
#include <sys/timerfd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/verbs/state.h"

/* Adapters round one more than this up to a power of two. */
#define FIRST_COMPLETIONS 1023
/* A queue that cannot grow takes a quarter of a window, at 64 bytes an entry, up to 4 MiB. */
#define WINDOW_PER_FIXED_COMPLETION 256
#define FIXED_COMPLETIONS_MAX 65535

static int open_descriptors(struct verbs_link *link)
{
	link->channel = device_open_channel();
	if (!link->channel)
		return log_errno("open the RDMA connection manager");
	link->completion_channel = ibv_create_comp_channel(link->device->context);
	if (!link->completion_channel)
		return log_errno("create a completion channel");
	device_adopt_descriptor(link->completion_channel->fd);
	link->timer = descriptor_mark_private(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
	if (link->timer < 0)
		return log_errno("create a timer");

	int members[] = {link->channel->fd, link->completion_channel->fd, link->timer,
			 link->device->context->async_fd};

	return events_open_set(&link->base.descriptor, members, ARRAY_SIZE(members));
}

/* Never by trying: bnxt_re frees the live ring when the kernel refuses to resize it. */
static struct ibv_cq *open_cq(struct verbs_link *link)
{
	size_t entries = FIRST_COMPLETIONS;

	link->cq_max = (size_t)link->device->limits.max_cqe;
	if (!link->device->quirks.resizes_cq) {
		entries = max_size(pin_window() / WINDOW_PER_FIXED_COMPLETION - 1, entries);
		link->cq_max = min_size(link->cq_max, min_size(entries, FIXED_COMPLETIONS_MAX));
	}
	return ibv_create_cq(link->device->context, (int)min_size(entries, link->cq_max), link,
			     link->completion_channel, 0);
}

static bool create_queues(struct verbs_link *link)
{
	struct ibv_srq_init_attr receives = {.srq_context = link,
					     .attr = {.max_wr = link->receive_max, .max_sge = 1}};

	if (!link->cq)
		link->cq = open_cq(link);
	if (!link->cq || !link->device->limits.max_srq)
		return link->cq;
	link->srq = ibv_create_srq(link->device->pd, &receives);
	return link->srq;
}

static int open_queues(struct verbs_link *link)
{
	/* An adapter's queues count against the memlock limit. */
	while (!create_queues(link)) {
		if (errno != ENOMEM)
			return log_errno("create the RDMA device's queues");
		if (!cache_evict())
			return log_error(-ENOMEM,
					 "no memory for the RDMA device's queues: check ulimit -l");
	}
	return 0;
}

int verbs_link_open(struct link_device *base, struct trace_subject subject, struct link **opened)
{
	struct verbs_device *device = device_of(base);
	struct verbs_link *link = malloc(sizeof(*link));

	if (!link)
		return log_error(-ENOMEM, "out of memory for a verbs link");
	*link = (struct verbs_link){.base = {&verbs_link_type, -1},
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
	list_init(&link->accepted);
	list_init(&link->ending);
	list_init(&link->node);
	pool_open(&link->inline_buffers, sizeof(struct buffer) + INLINE_MAX);
	pool_open(&link->transfer_works, sizeof(struct transfer_work));
	registration_start();

	int error = open_descriptors(link);

	if (!error)
		error = buffers_open(link);
	if (!error)
		error = open_queues(link);
	/* With some in hand, a shortage of memory always has a completion to wait for. */
	if (!error && !pool_reserve(&link->transfer_works))
		error = log_error(-ENOMEM, "out of memory for a verbs link");
	if (error) {
		verbs_link_close(&link->base);
		return error;
	}
	receive_post_spent(link);
	pthread_mutex_lock(&device->mutex);
	list_append(&device->links, &link->node);
	pthread_mutex_unlock(&device->mutex);
	*opened = &link->base;
	return 0;
}

void verbs_link_close(struct link *base)
{
	struct verbs_link *link = link_of(base);

	pthread_mutex_lock(&link->device->mutex);
	list_remove(&link->node);
	pthread_mutex_unlock(&link->device->mutex);
	if (link->srq)
		ibv_destroy_srq(link->srq);
	if (link->cq)
		ibv_destroy_cq(link->cq);
	buffers_close(link);
	descriptor_close(link->base.descriptor);
	descriptor_close(link->timer);
	if (link->completion_channel) {
		descriptor_unmark_private(link->completion_channel->fd);
		/* The queues of a removed device cannot be destroyed, and keep the channel busy. */
		if (ibv_destroy_comp_channel(link->completion_channel))
			descriptor_close(link->completion_channel->fd);
	}
	if (link->channel)
		device_close_channel(link->channel);
	hash_clear(&link->qps);
	pool_close(&link->inline_buffers);
	pool_close(&link->transfer_works);
	free(link);
}
