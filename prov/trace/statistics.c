/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gives endpoints and peers their slots and ids, and tells the trace their names. */
#include "trace/statistics.h"

#include <pthread.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/path.h"
#include "trace/file.h"
#include "trace/statistics_table.h"

/* Slots never move, so the table grows by chunks, each twice as large as the last. */
#define FIRST_CHUNK (64 * KIB)
#define CHUNKS_MAX 20

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct table {
	int fd;
	struct statistics_slot *chunks[CHUNKS_MAX];
	size_t chunk_count;
	size_t fresh; /* slots at the end of the last chunk that were never used */
	struct statistics_slot *free;
	size_t slot_count;
	struct hash endpoints; /* by id */
} table = {.fd = -1};
static uint16_t last_endpoint;
static uint32_t last_peer;

static size_t chunk_size(size_t index)
{
	return FIRST_CHUNK << index;
}

static size_t chunk_slots(size_t index)
{
	return chunk_size(index) / sizeof(struct statistics_slot);
}

/* The inherited slots become the child's own, and free, so that closing them does nothing. */
static void disown_in_child(void)
{
	for (size_t i = 0; i < table.chunk_count; i++)
		(void)mmap(table.chunks[i], chunk_size(i), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	table = (struct table){.fd = -1};
	pthread_mutex_init(&mutex, NULL);
}

static void register_fork_handlers(void)
{
	pthread_atfork(NULL, NULL, disown_in_child);
}

/* Without the file the counts still work, unseen by "weft top". */
static bool grow(void)
{
	size_t size = chunk_size(table.chunk_count);
	size_t offset = size - FIRST_CHUNK;

	if (table.chunk_count == CHUNKS_MAX)
		return false;
	if (!table.chunk_count && table.fd < 0)
		table.fd = descriptor_mark_private(memfd_create(STATISTICS_FILE_NAME, MFD_CLOEXEC));

	bool shared = table.fd >= 0 && file_size_allowed(offset + size) &&
		      !ftruncate(table.fd, (off_t)(offset + size));
	void *chunk = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS,
			   shared ? table.fd : -1, shared ? (off_t)offset : 0);

	if (chunk == MAP_FAILED)
		return false;
	table.chunks[table.chunk_count] = chunk;
	table.fresh = chunk_slots(table.chunk_count++);
	return true;
}

static void release_if_empty(void)
{
	if (table.slot_count)
		return;
	while (table.chunk_count) {
		table.chunk_count--;
		munmap(table.chunks[table.chunk_count], chunk_size(table.chunk_count));
	}
	descriptor_close(table.fd);
	hash_clear(&table.endpoints);
	table = (struct table){.fd = -1};
}

static void set_name(struct statistics_slot *slot, const char *name)
{
	(void)snprintf(slot->name, sizeof(slot->name), "%s", name);
	trace_file_name(slot->subject.peer ? TRACE_BLOCK_PEER : TRACE_BLOCK_ENDPOINT,
			slot->subject.peer, slot->subject.endpoint, name);
}

static struct statistics_slot *take_slot(struct trace_subject subject)
{
	struct statistics_slot *slot = table.free;

	if (slot) {
		table.free = slot->next;
	} else if (table.fresh || grow()) {
		size_t last = table.chunk_count - 1;

		slot = &table.chunks[last][chunk_slots(last) - table.fresh--];
	} else {
		return NULL;
	}
	memset(slot, 0, sizeof(*slot));
	slot->subject = subject;
	table.slot_count++;
	return slot;
}

static struct statistics_slot *open_slot(const char *name, struct trace_subject subject)
{
	struct statistics_slot *slot = take_slot(subject);

	if (slot) {
		set_name(slot, name);
		slot->kind = subject.peer ? STATISTICS_PEER : STATISTICS_ENDPOINT;
	}
	return slot;
}

static void close_slot(struct statistics_slot *slot)
{
	slot->kind = STATISTICS_FREE;
	slot->next = table.free;
	table.free = slot;
	table.slot_count--;
	release_if_empty();
}

struct endpoint_statistics *statistics_open_endpoint(const char *name,
						     struct trace_subject *subject)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct statistics_slot *slot = NULL;

	pthread_once(&once, register_fork_handlers);
	pthread_mutex_lock(&mutex);
	if (table.endpoints.count < UINT16_MAX && hash_reserve(&table.endpoints)) {
		while (!++last_endpoint || hash_find(&table.endpoints, last_endpoint))
			continue;
		slot = open_slot(name, (struct trace_subject){.endpoint = last_endpoint});
	}
	if (slot) {
		hash_set(&table.endpoints, last_endpoint, slot);
		*subject = slot->subject;
	}
	release_if_empty();
	pthread_mutex_unlock(&mutex);
	return slot ? &slot->endpoint : NULL;
}

static void rename_slot(struct statistics_slot *slot, const char *name)
{
	pthread_mutex_lock(&mutex);
	if (slot->kind != STATISTICS_FREE)
		set_name(slot, name);
	pthread_mutex_unlock(&mutex);
}

void statistics_rename_endpoint(struct endpoint_statistics *endpoint, const char *name)
{
	rename_slot(container_of(endpoint, struct statistics_slot, endpoint), name);
}

void statistics_set_pending(struct endpoint_statistics *endpoint, const struct pending *entries,
			    size_t count)
{
	struct statistics_slot *owner = container_of(endpoint, struct statistics_slot, endpoint);

	if (count && !owner->next && owner->kind != STATISTICS_FREE) {
		pthread_mutex_lock(&mutex);
		owner->next = take_slot(owner->subject);
		if (owner->next)
			owner->next->kind = STATISTICS_PENDING;
		pthread_mutex_unlock(&mutex);
	}
	if (!owner->next)
		return;

	_Atomic uint64_t *words = owner->next->pending;

	store_relaxed(&words[PENDING_POSTED], load_relaxed(&endpoint->receives_posted));
	for (size_t i = 0; i < count; i++, words += PENDING_WORDS) {
		store_relaxed(&words[0], entries[i].source);
		store_relaxed(&words[1], entries[i].tag);
		store_relaxed(&words[2], entries[i].size << PENDING_FLAG_BITS | entries[i].flags);
	}
	if (count < PENDING_MAX)
		store_relaxed(&words[2], 0);
}

void statistics_close_endpoint(struct endpoint_statistics *endpoint)
{
	struct statistics_slot *slot = container_of(endpoint, struct statistics_slot, endpoint);

	pthread_mutex_lock(&mutex);
	if (slot->kind != STATISTICS_FREE) {
		trace_file_name(TRACE_BLOCK_CLOSE, 0, slot->subject.endpoint, slot->name);
		hash_remove(&table.endpoints, slot->subject.endpoint);
		if (slot->next)
			close_slot(slot->next);
		close_slot(slot);
	}
	pthread_mutex_unlock(&mutex);
}

struct peer_statistics *statistics_open_peer(struct endpoint_statistics *endpoint, const char *name,
					     struct trace_subject *subject)
{
	struct statistics_slot *owner = container_of(endpoint, struct statistics_slot, endpoint);

	pthread_mutex_lock(&mutex);
	if (!++last_peer)
		last_peer++;

	struct statistics_slot *slot =
		open_slot(name, (struct trace_subject){.peer = last_peer,
						       .endpoint = owner->subject.endpoint});

	if (slot) {
		slot->next = owner;
		*subject = slot->subject;
	}
	pthread_mutex_unlock(&mutex);
	return slot ? &slot->peer : NULL;
}

void statistics_rename_peer(struct peer_statistics *peer, const char *name)
{
	rename_slot(container_of(peer, struct statistics_slot, peer), name);
}

void statistics_set_link(struct peer_statistics *peer, uint8_t link)
{
	pthread_mutex_lock(&mutex);
	container_of(peer, struct statistics_slot, peer)->subject.link = link;
	pthread_mutex_unlock(&mutex);
}

void statistics_close_peer(struct peer_statistics *peer)
{
	struct statistics_slot *slot = container_of(peer, struct statistics_slot, peer);

	pthread_mutex_lock(&mutex);
	if (slot->kind != STATISTICS_FREE) {
		for (size_t i = 0; i < sizeof(*peer) / sizeof(*slot->values); i++)
			if (!statistic_is_level[i])
				add_unshared(&slot->next->values[i],
					     load_relaxed(&slot->values[i]));
		close_slot(slot);
	}
	pthread_mutex_unlock(&mutex);
}

bool statistics_in_use(void)
{
	pthread_mutex_lock(&mutex);

	bool used = table.slot_count;

	pthread_mutex_unlock(&mutex);
	return used;
}

static void copy_slots(struct statistics_slot *copy, size_t count)
{
	for (size_t chunk = 0; count; chunk++)
		for (size_t at = 0; count && at < chunk_slots(chunk); at++) {
			struct statistics_slot *slot = &table.chunks[chunk][at];

			if (slot->kind == STATISTICS_FREE)
				continue;
			*copy = (struct statistics_slot){.kind = slot->kind,
							 .subject = slot->subject};
			memcpy(copy->name, slot->name, sizeof(copy->name));
			for (size_t i = 0; i < STATISTIC_COUNT; i++)
				store_relaxed(&copy->values[i], load_relaxed(&slot->values[i]));
			copy++;
			count--;
		}
}

int statistics_read(fi_weft_statistics_visitor *visit, void *argument)
{
	if (!visit)
		return log_error(-FI_EINVAL, "reading statistics needs a callback");
	pthread_mutex_lock(&mutex);

	size_t count = table.slot_count;
	struct statistics_slot *copy = aligned_alloc(CACHE_LINE, (count + 1) * sizeof(*copy));

	if (copy)
		copy_slots(copy, count);
	pthread_mutex_unlock(&mutex);
	if (!copy)
		return log_error(-FI_ENOMEM, "out of memory for %zu rows of statistics", count);
	statistics_visit(copy, count, visit, argument);
	free(copy);
	return 0;
}
