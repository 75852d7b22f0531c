/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A link's pinned buffers, which start few and grow with the traffic and the memlock limit. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "link/verbs/parts.h"

#define FIRST_RECEIVE_BUFFERS 8
#define FIRST_SEND_BUFFERS 2
#define RECEIVE_GROWTH 16
#define SEND_GROWTH 8
#define SEND_BUFFERS_MAX 128
/* Turns between attempts to grow, after one that found no need or no room. */
#define GROWTH_PAUSE 256
/* A peer's packets, and its empty sends of credits. */
#define PEER_RECEIVES (CREDITS + 2)
/* A queue pair's own receive buffers, where there is no room for all that its peer may fill. */
#define OWN_RECEIVES 8
#define OWN_RECEIVES_MIN 2

struct slab {
	struct slab *next;
	void *bytes;
	size_t size;
	struct pin *pin;
	struct buffer buffers[];
};

static void close_slab(struct slab *slab)
{
	if (slab->pin)
		registration_close(slab->pin);
	if (slab->bytes != MAP_FAILED)
		munmap(slab->bytes, slab->size);
	free(slab);
}

static void set_batch(struct verbs_link *link)
{
	link->spent_max = link->shares_receives ? min_size(link->receive_count / 8, POST_BATCH) : 1;
}

static int add_buffers(struct verbs_link *link, unsigned int receives, unsigned int sends)
{
	bool shared = link->shares_receives;
	struct buffer **table =
		reallocarray(link->receive_buffers, link->receive_count + receives, sizeof(void *));

	if (!table)
		return -ENOMEM;
	link->receive_buffers = table;

	struct slab *slab = calloc(1, sizeof(*slab) + (receives + sends) * sizeof(struct buffer));

	if (!slab)
		return -ENOMEM;
	slab->size = (receives + sends) * BUFFER_SIZE;
	slab->bytes = mmap(NULL, slab->size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	/* Nobody looks at a buffer before its completion, which passes no earlier write. */
	if (slab->bytes != MAP_FAILED && !madvise(slab->bytes, slab->size, MADV_DONTFORK))
		slab->pin = registration_open(link->device, slab->bytes, slab->size,
					      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING,
					      PIN_FOR_BUFFERS);
	if (!slab->pin) {
		int error = -errno;

		close_slab(slab);
		return error;
	}
	slab->next = link->slabs;
	link->slabs = slab;
	for (unsigned int i = 0; i < receives + sends; i++) {
		struct buffer *buffer = &slab->buffers[i];
		struct buffer **list = i >= receives ? &link->free_buffers
				       : shared	     ? &link->spent
						     : &link->spare;

		*buffer = (struct buffer){.next = *list,
					  .bytes = (uint8_t *)slab->bytes + i * BUFFER_SIZE,
					  .key = slab->pin->lkeys[link->device->base.rail],
					  .pinned = true,
					  .index = link->receive_count};
		*list = buffer;
		if (i < receives)
			link->receive_buffers[link->receive_count++] = buffer;
	}
	*(shared ? &link->spent_count : &link->spare_count) += receives;
	set_batch(link);
	link->free_count += sends;
	link->send_count += sends;
	return 0;
}

static int add_first(struct verbs_link *link)
{
	int srq_max = link->device->limits.max_srq ? link->device->limits.max_srq_wr : INT32_MAX;
	size_t affordable = max_size(registration_buffer_room() / 4 / BUFFER_SIZE, 256);

	/* The queues are made for this many, and an adapter pins them. */
	link->receive_max = min_size(min_size(affordable, RECEIVE_BUFFERS_MAX), srq_max);
	link->shares_receives = link->device->limits.max_srq;
	return add_buffers(link, min_size(FIRST_RECEIVE_BUFFERS, link->receive_max),
			   FIRST_SEND_BUFFERS);
}

static int pin_again(struct verbs_link *link)
{
	for (struct slab *slab = link->slabs; slab; slab = slab->next) {
		if (!registration_extend(slab->pin, link->device))
			return -errno;
		for (size_t i = 0; i < slab->size / BUFFER_SIZE; i++)
			slab->buffers[i].key = slab->pin->lkeys[link->device->base.rail];
	}
	set_batch(link);
	return 0;
}

int buffers_pin(struct verbs_link *link)
{
	int error = pin_beacon_rkey(&link->device->base) ? 0 : -errno;

	if (!error)
		error = link->slabs ? pin_again(link) : add_first(link);
	/* The kernel says EPERM where the limit is 0. */
	if (error == -ENOMEM || error == -EPERM) {
		size_t page = getpagesize();

		registration_report_limit(
			page +
			align_up((FIRST_RECEIVE_BUFFERS + FIRST_SEND_BUFFERS) * BUFFER_SIZE, page));
		return -ENOMEM;
	}
	if (error)
		return log_error(error, "cannot register buffers: %s", strerror(-error));
	link->next_growth = link->turns_posted + link->receive_count + link->receive_count / 2;
	return 0;
}

void buffers_recall(struct verbs_link *link)
{
	if (!link->shares_receives)
		return;
	/* They gather, with those that still hold frames, until there is an SRQ again. */
	link->spent_max = UINT_MAX;
	for (unsigned int i = 0; i < link->receive_count; i++)
		if (link->receive_buffers[i]->posted)
			receive_complete(link, NULL, &(struct ibv_wc){.wr_id = i});
}

void buffers_close(struct verbs_link *link)
{
	while (link->slabs) {
		struct slab *slab = link->slabs;

		link->slabs = slab->next;
		close_slab(slab);
	}
	free((void *)link->receive_buffers);
}

/* Each kind of a link's buffers may be a quarter of what is left, so that later links get some. */
static bool has_room(unsigned int present, unsigned int more)
{
	return (present + more) * BUFFER_SIZE <= registration_buffer_room() / 4;
}

static bool has_room_to_spare(unsigned int present, unsigned int more)
{
	return has_room(4 * present, 4 * more);
}

void buffers_grow_receives(struct verbs_link *link)
{
	unsigned int more = min_size(RECEIVE_GROWTH, link->receive_max - link->receive_count);

	if (!more || link->receive_count > CREDITS * link->qps.count ||
	    !has_room(link->receive_count, more) || add_buffers(link, more, 0))
		link->next_growth = link->turns_posted + GROWTH_PAUSE;
}

void buffers_expect_peer(struct verbs_link *link)
{
	unsigned int present = link->receive_count;
	size_t need = (link->qps.count + 1) * PEER_RECEIVES + POST_BATCH;
	/* Each step is a registration. */
	size_t goal = min_size(max_size(need, present + present / 4), link->receive_max);

	if (need > present && goal > present && has_room_to_spare(present, goal - present) &&
	    !add_buffers(link, goal - present, 0))
		receive_post_spent(link);
}

int buffers_assign(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;
	unsigned int used = link->receive_count - link->spare_count;
	unsigned int count = OWN_RECEIVES_MIN;

	if (used < link->receive_max && has_room_to_spare(used, PEER_RECEIVES))
		count = PEER_RECEIVES;
	else if (!used || (used < link->receive_max && has_room(used, OWN_RECEIVES)))
		count = OWN_RECEIVES;

	int error = count > link->spare_count ? add_buffers(link, count - link->spare_count, 0) : 0;

	if (error)
		return error;
	link->spare_count -= count;
	for (unsigned int i = 0; i < count; i++) {
		struct buffer *buffer = link->spare;

		link->spare = buffer->next;
		buffer->owner = connection;
		buffer->sibling = connection->receives;
		connection->receives = buffer;
	}
	return (int)count;
}

void buffers_unassign(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;

	for (struct buffer *buffer = connection->receives; buffer; buffer = buffer->sibling) {
		buffer->owner = NULL;
		/* One that holds a packet follows when that has been consumed. */
		if (buffer->posted)
			receive_complete(link, NULL, &(struct ibv_wc){.wr_id = buffer->index});
		else if (!buffer->from)
			receive_spend(link, buffer);
	}
	connection->receives = NULL;
}

/*
 * A connection may hold as many buffers as are left for the others. A stopped peer keeps what it
 * holds, so a connection that has none gets a new one if it can be pinned at all.
 */
struct buffer *buffer_take_pinned(struct verbs_connection *connection)
{
	struct verbs_link *link = connection->link;

	if (connection->pinned_buffers >= link->free_count) {
		if (link->send_count < SEND_BUFFERS_MAX && has_room(link->send_count, SEND_GROWTH))
			add_buffers(link, 0, SEND_GROWTH);
		if (!link->free_count && !connection->pinned_buffers)
			add_buffers(link, 0, 1);
		if (connection->pinned_buffers >= link->free_count)
			return NULL;
	}

	struct buffer *buffer = link->free_buffers;

	link->free_buffers = buffer->next;
	link->free_count--;
	connection->pinned_buffers++;
	return buffer;
}
