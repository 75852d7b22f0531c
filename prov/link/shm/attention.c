/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A reader polls the few rings that are in use, the hot ones. The writer of any other rings a bell
 * in the reader's mailbox and, if the reader sleeps, writes a byte to the socket. A ring goes cold
 * with a membarrier() call, so that writers to hot rings need no fence.
 */
#include "link/shm/attention.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/barrier.h"
#include "base/log.h"
#include "link/shm/ring.h"

#define CALLS_PER_REVIEW 16
/* Going cold interrupts every core that runs weft, so it is not done lightly. */
#define IDLE_REVIEWS 64

static void ring(struct mailbox *mailbox, uint32_t bell)
{
	store_release(&mailbox->bells[bell], 1);
	store_release(&mailbox->groups[bell / MAILBOX_GROUP], 1);
	store_release(&mailbox->rung, 1);
}

void attention_wake(struct shm_connection *connection)
{
	send(connection->wake_socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static bool is_within_barriers(const struct shm_connection *connection)
{
	return connection->barriers && barrier_is_registered(BARRIER_HOST);
}

void shm_ring_bell(struct shm_connection *connection)
{
	struct mailbox *mailbox = connection->peer_mailbox;

	if (!load_relaxed(&connection->out.control->may_be_hot) && is_within_barriers(connection))
		store_release(&connection->out.control->may_be_hot, 1);
	ring(mailbox, connection->peer_bell);
	/* Pairs with the fence in shm_arm(): either it sees the bell, or this sees the sleeper. */
	atomic_thread_fence(memory_order_seq_cst);
	if (load_relaxed(&mailbox->sleeping)) {
		/* Each writer sends its own byte: one that cleared the flag might die first. */
		attention_wake(connection);
	}
}

void shm_announce_room(struct shm_connection *connection)
{
	if (is_within_barriers(connection))
		store_relaxed(&connection->in.control->wants_room, 0);
	shm_ring_bell(connection);
}

void shm_await_room(struct connection *base)
{
	struct shm_connection *connection = shm_of(base);

	store_relaxed(&connection->out.control->wants_room, 1);
	connection->link->room_awaited = true;
}

void shm_remind(struct shm_connection *connection)
{
	ring(connection->link->mailbox, connection->bell);
}

static void make_ready(struct shm_connection *connection)
{
	struct shm_link *link = connection->link;

	if (!connection->established || connection->hot || !shm_has_frame(connection))
		return;
	if (list_empty(&connection->node))
		list_append(&link->ready, &connection->node);
	/* Pairs with the release in shm_ring_bell(). */
	if (!load_acquire(&connection->in.control->may_be_hot))
		return;
	if (link->hot_count == SHM_HOT_MAX) {
		link->crowded = true;
		return;
	}
	link->hot[link->hot_count++] = connection;
	connection->hot = true;
	connection->idle_reviews = 0;
	store_relaxed(&connection->in.control->wants_bell, 0);
}

/* Cools the rings that have been idle for that many reviews. */
static void cool(struct shm_link *link, uint32_t idle_reviews)
{
	struct shm_connection *cooled[SHM_HOT_MAX];
	unsigned int count = 0;

	for (unsigned int i = link->hot_count; i--;) {
		struct shm_connection *connection = link->hot[i];

		if (connection->idle_reviews < idle_reviews)
			continue;
		link->hot[i] = link->hot[--link->hot_count];
		connection->hot = false;
		store_relaxed(&connection->in.control->wants_bell, 1);
		cooled[count++] = connection;
	}
	if (count)
		barrier_force(BARRIER_HOST);
	while (count--)
		if (shm_has_frame(cooled[count]))
			shm_remind(cooled[count]);
}

void shm_review(struct shm_link *link)
{
	if (link->countdown--)
		return;
	for (unsigned int i = 0; i < link->hot_count; i++) {
		struct shm_connection *connection = link->hot[i];
		bool idle = connection->seen_count == connection->in.count;

		connection->idle_reviews = idle ? connection->idle_reviews + 1 : 0;
		connection->seen_count = connection->in.count;
	}
	if (link->hot_count > 1)
		cool(link, link->crowded ? 1 : IDLE_REVIEWS);
	link->crowded = false;
	link->countdown = CALLS_PER_REVIEW - 1;

	/* All peers can write to the mailbox, so one of them could have erased another's bell. */
	if (link->capacity) {
		link->swept = (link->swept + 1) % link->capacity;

		struct shm_connection *swept = link->connections[link->swept];

		if (swept && swept->established && !swept->hot && shm_has_frame(swept))
			shm_remind(swept);
	}
}

/* The exchanges pair with the releases in ring(). */
void shm_tend(struct shm_link *link)
{
	struct mailbox *mailbox = link->mailbox;

	atomic_exchange(&mailbox->rung, 0);
	for (uint32_t first = 0; first < link->capacity; first += MAILBOX_GROUP) {
		_Atomic uint8_t *group = &mailbox->groups[first / MAILBOX_GROUP];
		uint32_t end = min_size(first + MAILBOX_GROUP, link->capacity);

		if (!load_relaxed(group) || !atomic_exchange(group, 0))
			continue;
		for (uint32_t bell = first; bell < end; bell++)
			if (load_relaxed(&mailbox->bells[bell]) &&
			    atomic_exchange(&mailbox->bells[bell], 0) && link->connections[bell])
				make_ready(link->connections[bell]);
	}
}

struct shm_connection *shm_next_ready(struct shm_link *link)
{
	if (list_empty(&link->ready))
		return NULL;

	struct shm_connection *connection = list_first(&link->ready, struct shm_connection, node);

	list_detach(&connection->node);
	return connection;
}

bool shm_arm(struct link *base)
{
	struct shm_link *link = shm_link_of(base);

	if (link->hot_count)
		cool(link, 0);
	else if (link->room_awaited)
		barrier_force(BARRIER_HOST);
	link->room_awaited = false;
	store_relaxed(&link->mailbox->sleeping, 1);
	atomic_thread_fence(memory_order_seq_cst);
	return !load_relaxed(&link->mailbox->rung);
}

void shm_disarm(struct link *base)
{
	store_relaxed(&shm_link_of(base)->mailbox->sleeping, 0);
}

int attention_add(struct shm_connection *connection)
{
	struct shm_link *link = connection->link;
	uint32_t bell = link->first_free;

	while (bell < link->capacity && link->connections[bell])
		bell++;
	if (bell == MAILBOX_BELLS)
		return log_error(-ENOSPC, "an endpoint can have at most %d peers on its own host",
				 MAILBOX_BELLS);
	if (bell == link->capacity) {
		uint32_t capacity = min_size(max_size(2 * (size_t)bell, 8), MAILBOX_BELLS);
		void *grown = reallocarray(link->connections, capacity, sizeof(void *));

		if (!grown)
			return log_error(-ENOMEM, "out of memory for a connection");
		link->connections = grown;
		while (link->capacity < capacity)
			link->connections[link->capacity++] = NULL;
	}
	link->connections[bell] = connection;
	link->first_free = bell + 1;
	connection->bell = bell;
	list_init(&connection->node);
	return 0;
}

void attention_remove(struct shm_connection *connection)
{
	struct shm_link *link = connection->link;

	for (unsigned int i = 0; i < link->hot_count; i++)
		if (link->hot[i] == connection)
			link->hot[i] = link->hot[--link->hot_count];
	list_remove(&connection->node);
	link->connections[connection->bell] = NULL;
	link->first_free = min_size(link->first_free, connection->bell);
}
