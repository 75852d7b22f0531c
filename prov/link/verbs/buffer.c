/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A link's pinned buffers, which start few and grow with the traffic and the memlock limit. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "link/verbs/state.h"

#define FIRST_RECEIVE_BUFFERS 8
#define FIRST_SEND_BUFFERS 2
#define RECEIVE_GROWTH 16
#define SEND_GROWTH 8
#define SEND_BUFFERS_MAX 128
/* Turns between attempts to grow, after one that found no need or no room. */
#define GROWTH_PAUSE 256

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

static int add_buffers(struct verbs_link *link, unsigned int receives, unsigned int sends)
{
	struct slab *slab = calloc(1, sizeof(*slab) + (receives + sends) * sizeof(struct buffer));

	if (!slab)
		return -ENOMEM;
	slab->size = (receives + sends) * BUFFER_SIZE;
	slab->bytes = mmap(NULL, slab->size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (slab->bytes != MAP_FAILED && !madvise(slab->bytes, slab->size, MADV_DONTFORK))
		slab->pin = registration_open(link->device, slab->bytes, slab->size,
					      IBV_ACCESS_LOCAL_WRITE, PIN_FOR_BUFFERS);
	if (!slab->pin) {
		int error = -errno;

		close_slab(slab);
		return error;
	}
	slab->next = link->slabs;
	link->slabs = slab;
	for (unsigned int i = 0; i < receives + sends; i++) {
		struct buffer *buffer = &slab->buffers[i];
		struct buffer **list = i < receives ? &link->spent : &link->free_buffers;

		*buffer = (struct buffer){.next = *list,
					  .bytes = (uint8_t *)slab->bytes + i * BUFFER_SIZE,
					  .key = slab->pin->mr->lkey,
					  .pinned = true,
					  .index = link->receive_count};
		*list = buffer;
		if (i < receives)
			link->receive_buffers[link->receive_count++] = buffer;
	}
	link->spent_count += receives;
	link->free_count += sends;
	link->send_count += sends;
	return 0;
}

int buffers_open(struct verbs_link *link)
{
	int error = device_prepare_flush(link->device);

	if (!error)
		error = add_buffers(link, min_size(FIRST_RECEIVE_BUFFERS, link->receive_max),
				    FIRST_SEND_BUFFERS);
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
	link->next_growth = link->receive_count + link->receive_count / 2;
	return 0;
}

void buffers_close(struct verbs_link *link)
{
	for (unsigned int i = 0; i < link->receive_count; i++)
		if (link->receive_buffers[i]->posted)
			trace_event(BUFFER_RETURN, link->subject, 0, 0, 0, i);
	while (link->slabs) {
		struct slab *slab = link->slabs;

		link->slabs = slab->next;
		close_slab(slab);
	}
}

/* Each kind of a link's buffers may be a quarter of what is left, so that later links get some. */
static bool has_room(unsigned int present, unsigned int more)
{
	return (present + more) * BUFFER_SIZE <= registration_buffer_room() / 4;
}

void buffers_grow_receives(struct verbs_link *link)
{
	unsigned int more = min_size(RECEIVE_GROWTH, link->receive_max - link->receive_count);

	if (!more || link->receive_count > CREDITS * link->qps.count ||
	    !has_room(link->receive_count, more) || add_buffers(link, more, 0))
		link->next_growth = link->turns_posted + GROWTH_PAUSE;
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
