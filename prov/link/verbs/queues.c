/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What a link has on its adapter: the completion queue and its channel, the SRQ, and the buffers'
 * keys. A link that has failed gives them up, and gets new ones for its next connection.
 */
#include <errno.h>
#include <sys/epoll.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "link/verbs/parts.h"

/* Adapters round one more than this up to a power of two. */
#define FIRST_COMPLETIONS 1023
/* A queue that cannot grow takes a quarter of a window, at 64 bytes an entry, up to 4 MiB. */
#define WINDOW_PER_FIXED_COMPLETION 256
#define FIXED_COMPLETIONS_MAX 65535

static int poll_nothing(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
	return 0;
}

static int notify_nobody(struct ibv_cq *cq, int solicited_only)
{
	return 0;
}

/* Stands in while a link has no queues, so that a poll need not ask. */
static struct ibv_context no_context = {
	.ops = {.poll_cq = poll_nothing, .req_notify_cq = notify_nobody}};
static struct ibv_cq no_cq = {.context = &no_context};

static atomic_uint opened_before;

static int open_channel(struct verbs_link *link)
{
	link->completion_channel = ibv_create_comp_channel(link->device->context);
	if (!link->completion_channel)
		return log_errno("create a completion channel");
	device_adopt_descriptor(link->completion_channel->fd);
	return events_add(link->base.descriptor,
			  (int[]){link->completion_channel->fd, link->device->context->async_fd},
			  2);
}

/* Never by trying: bnxt_re frees the live ring when the kernel refuses to resize it. */
static bool create_cq(struct verbs_link *link)
{
	size_t entries = FIRST_COMPLETIONS;

	link->cq_max = (size_t)link->device->limits.max_cqe;
	if (!link->device->quirks.resizes_cq) {
		entries = max_size(pin_window() / WINDOW_PER_FIXED_COMPLETION - 1, entries);
		link->cq_max = min_size(link->cq_max, min_size(entries, FIXED_COMPLETIONS_MAX));
	}

	struct ibv_cq *cq =
		ibv_create_cq(link->device->context, (int)min_size(entries, link->cq_max), link,
			      link->completion_channel, 0);

	if (cq)
		link->cq = cq;
	return cq;
}

static bool create_srq(struct verbs_link *link)
{
	struct ibv_srq_init_attr receives = {.srq_context = link,
					     .attr = {.max_wr = link->receive_max, .max_sge = 1}};

	link->srq = ibv_create_srq(link->device->pd, &receives);
	return link->srq;
}

static int create(struct verbs_link *link, bool (*make)(struct verbs_link *link))
{
	/* An adapter's queues count against the memlock limit. */
	while (!make(link)) {
		if (errno != ENOMEM)
			return log_errno("create the RDMA device's queues");
		if (!cache_evict())
			return log_error(-ENOMEM,
					 "no memory for the RDMA device's queues: check ulimit -l");
	}
	return 0;
}

int queues_open(struct verbs_link *link)
{
	if (link->failed && !link->qps.count)
		queues_close(link);
	if (link->has_queues && !link->failed)
		return 0;

	int error = link->has_queues ? -ENODEV : device_hold(link->device);

	if (error == -ENODEV)
		log_info("the RDMA device of %s is away",
			 address_text(&link->device->address).text);
	if (error)
		return error;
	link->has_queues = true;
	link->serial = ++opened_before;
	link->inline_settled = false;
	error = open_channel(link);
	if (!error)
		error = buffers_pin(link);
	if (!error)
		error = create(link, create_cq);
	if (!error && link->shares_receives)
		error = create(link, create_srq);
	if (error) {
		queues_close(link);
		return error;
	}
	receive_post_spent(link);
	cq_await_nudge(link);
	return 0;
}

void queues_silence(struct verbs_link *link)
{
	if (!link->completion_channel)
		return;
	epoll_ctl(link->base.descriptor, EPOLL_CTL_DEL, link->completion_channel->fd, NULL);
	epoll_ctl(link->base.descriptor, EPOLL_CTL_DEL, link->device->context->async_fd, NULL);
}

static void close_channel(struct verbs_link *link)
{
	queues_silence(link);
	descriptor_unmark_private(link->completion_channel->fd);
	/* The queues of a removed device cannot be destroyed, and keep the channel busy. */
	if (ibv_destroy_comp_channel(link->completion_channel))
		descriptor_close(link->completion_channel->fd);
	link->completion_channel = NULL;
}

void queues_close(struct verbs_link *link)
{
	if (link->has_queues) {
		if (link->srq)
			ibv_destroy_srq(link->srq);
		if (link->cq != &no_cq)
			ibv_destroy_cq(link->cq);
		if (link->completion_channel)
			close_channel(link);
		buffers_recall(link);
		device_drop(link->device);
	}
	link->srq = NULL;
	link->cq = &no_cq;
	link->has_queues = false;
	link->failed = false;
}
