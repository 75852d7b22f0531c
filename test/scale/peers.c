/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The memory of one connected peer: among all on one host, and at the hub of a star on verbs. */
#include <stdlib.h>
#include <unistd.h>

#include "scale.h"

#define SITES_PER_WORKER 16
#define SHM_LIMIT_KIB 64
#define VERBS_LIMIT_KIB 8
/* Enough to touch every slot of a ring, and all the bulk pages that short messages use. */
#define MESSAGES 160
#define MESSAGE_MAX 200

struct board {
	atomic_size_t arrivals;
	atomic_long bytes;
	struct sockaddr_in names[];
};

static struct board *board_new(size_t names)
{
	return shared_new(sizeof(struct board) + names * sizeof(struct sockaddr_in));
}

static void meet(struct board *board, size_t parties)
{
	size_t goal = (board->arrivals++ / parties + 1) * parties;

	wait_for(board->arrivals >= goal);
}

static size_t workers_for(size_t count)
{
	return max_size(2, (count + SITES_PER_WORKER - 1) / SITES_PER_WORKER);
}

/* A worker has every so-many-th site. Returns how many it has. */
static size_t open_share(struct board *board, struct site *sites, size_t count, size_t worker)
{
	size_t own = 0;

	for (size_t i = worker; i < count; i += workers_for(count), own++) {
		site_open(&sites[own]);
		board->names[i] = sites[own].name;
	}
	return own;
}

static void exchange(struct site *sites, size_t own, size_t count, size_t worker, uint64_t round)
{
	size_t length = round % 4 ? 8 : MESSAGE_MAX;
	char bytes[MESSAGE_MAX] = {0};

	for (size_t i = 0; i < own; i++)
		for (size_t peer = 0; peer < count; peer++)
			if (peer != worker + i * workers_for(count))
				site_inject(&sites[i], peer, round, bytes, length);
	for (size_t i = 0; i < own; i++)
		for (size_t peer = 1; peer < count; peer++)
			site_receive(&sites[i], round, bytes, length);
}

static void join_all(struct board *board, size_t count, size_t worker)
{
	struct site sites[SITES_PER_WORKER];
	size_t own = open_share(board, sites, count, worker);
	size_t workers = workers_for(count);

	meet(board, workers);
	for (size_t i = 0; i < own; i++)
		for (size_t peer = 0; peer < count; peer++)
			site_insert(&sites[i], &board->names[peer]);
	board->bytes -= resident_bytes();
	meet(board, workers);
	for (uint64_t round = 0; round < MESSAGES; round++)
		exchange(sites, own, count, worker, round);
	meet(board, workers);
	board->bytes += resident_bytes();
	meet(board, workers);
}

static pid_t *start_workers(struct board *board, size_t count,
			    void (*body)(struct board *board, size_t count, size_t worker))
{
	pid_t *workers = shared_new(workers_for(count) * sizeof(*workers));

	for (size_t i = 0; i < workers_for(count); i++) {
		pid_t worker = worker_start();

		if (!worker) {
			body(board, count, i);
			_exit(0);
		}
		workers[i] = worker;
	}
	return workers;
}

bool measure_all_to_all(size_t count)
{
	struct board *board = board_new(count);
	pid_t *workers = start_workers(board, count, join_all);

	for (size_t i = 0; i < workers_for(count); i++)
		worker_join(workers[i]);

	double each = (double)board->bytes / (double)(count * (count - 1)) / KIB;

	return report(
		each <= SHM_LIMIT_KIB,
		"%zu endpoints of %zu processes, all to all, take %.1f KiB for each peer (limit "
		"%d)",
		count, workers_for(count), each, SHM_LIMIT_KIB);
}

/* The hub's name is the last on the board. */
static void answer_hub(struct board *board, size_t count, size_t worker)
{
	struct site sites[SITES_PER_WORKER];
	size_t own = open_share(board, sites, count, worker);
	char bytes[MESSAGE_MAX];

	meet(board, workers_for(count) + 1);
	for (size_t i = 0; i < own; i++) {
		fi_addr_t hub = site_insert(&sites[i], &board->names[count]);

		site_receive(&sites[i], 0, bytes, sizeof(bytes));
		site_inject(&sites[i], hub, 0, bytes, sizeof(bytes));
	}
	meet(board, workers_for(count) + 1);
}

bool measure_verbs_peers(size_t count)
{
	/* The first peer also pays for the link, and is not counted. */
	struct board *board = board_new(++count + 1);
	pid_t *workers = start_workers(board, count, answer_hub);
	char bytes[MESSAGE_MAX] = {0};
	ssize_t heap = 0, pinned = 0;
	struct site hub;

	site_open(&hub);
	board->names[count] = hub.name;
	meet(board, workers_for(count) + 1);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t peer = site_insert(&hub, &board->names[i]);

		for (int message = 0; message < 40; message++)
			site_inject(&hub, peer, !!message, bytes, sizeof(bytes));
		site_receive(&hub, 0, bytes, sizeof(bytes));
		if (!i) {
			heap = heap_bytes();
			pinned = pinned_bytes();
		}
	}

	double each = (double)(heap_bytes() - heap) / (double)(count - 1) / KIB;

	pinned = pinned_bytes() - pinned;
	meet(board, workers_for(count) + 1);
	for (size_t i = 0; i < workers_for(count); i++)
		worker_join(workers[i]);
	return report(
		each <= VERBS_LIMIT_KIB,
		"%zu peers take %.1f KiB of heap each (limit %d); the pinned buffers that they "
		"share grew by %zd KiB",
		count - 1, each, VERBS_LIMIT_KIB, pinned / 1024);
}
