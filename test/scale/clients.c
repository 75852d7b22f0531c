/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Clients that come and go: what the server keeps of them, and how soon it learns of a death. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scale.h"

#define WARM_UP 8
#define OPERATIONS 4
/* Pools and tables may still take a step: far less than a few bytes for each of many clients. */
#define HEAP_SLACK (32 * KIB)

struct desk {
	struct sockaddr_in server;
	atomic_size_t called; /* clients that the server has asked for */
	atomic_size_t gone;
	_Atomic uint64_t killed_at;
};

enum {
	TAG_NAME,
	TAG_UNWANTED,
	TAG_END,
};

static char payload[260 * KIB];

/* It never takes the server's large messages, so that they are under way when it goes. */
static void visit(const struct desk *desk, bool doomed)
{
	struct site site;

	site_open(&site);

	fi_addr_t server = site_insert(&site, &desk->server);

	site_inject(&site, server, TAG_NAME, &site.name, sizeof(site.name));
	site_receive(&site, TAG_END, NULL, 0);
	if (!doomed)
		site_close(&site);
}

/* The server has threads, so its clients come from a process that has none. */
static void breed(struct desk *desk, size_t count, size_t doomed_every)
{
	for (size_t i = 0; i < count; i++) {
		wait_for(desk->called > i);

		bool doomed = i % doomed_every == 0;
		pid_t client = worker_start();

		if (!client) {
			visit(desk, doomed);
			desk->killed_at = clock_now();
			if (doomed)
				raise(SIGKILL);
			_exit(0);
		}
		waitpid(client, NULL, 0);
		desk->gone++;
	}
}

static pid_t open_desk(struct desk *desk, struct site *site, size_t count, size_t doomed_every)
{
	pid_t breeder = worker_start();

	if (!breeder) {
		breed(desk, count, doomed_every);
		_exit(0);
	}
	site_open(site);
	desk->server = site->name;
	return breeder;
}

static void offer(struct site *site, fi_addr_t client)
{
	must(fi_tsend(site->endpoint, payload, sizeof(payload), NULL, client, TAG_UNWANTED, NULL));
}

static void await_error(struct site *site)
{
	if (!site_await(site))
		give_up("a send that no receive matched", "it succeeded");
}

/* Returns when all operations to the client have failed. */
static fi_addr_t serve(struct desk *desk, struct site *site)
{
	struct sockaddr_in name;

	desk->called++;
	site_receive(site, TAG_NAME, &name, sizeof(name));

	fi_addr_t client = site_insert(site, &name);

	for (int i = 0; i < OPERATIONS; i++)
		offer(site, client);
	site_inject(site, client, TAG_END, NULL, 0);
	for (int i = 0; i < OPERATIONS; i++)
		await_error(site);
	return client;
}

static void serve_many(struct desk *desk, struct site *site, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		fi_addr_t client = serve(desk, site);

		must(fi_av_remove(site->av, &client, 1, 0));
	}
	wait_for(desk->gone == desk->called);
	/* This waits for the service thread to finish with the last client. */
	fi_cq_read(site->cq, NULL, 0);
}

bool measure_churn(size_t count)
{
	struct desk *desk = shared_new(sizeof(*desk));
	struct site site;
	pid_t breeder = open_desk(desk, &site, WARM_UP + count, 2);

	serve_many(desk, &site, WARM_UP);

	ssize_t heap = heap_bytes(), descriptors = open_descriptors(), mappings = link_mappings();

	serve_many(desk, &site, count);
	worker_join(breeder);
	heap = heap_bytes() - heap;
	descriptors = open_descriptors() - descriptors;
	mappings = link_mappings() - mappings;
	return report(
		heap <= (ssize_t)HEAP_SLACK && descriptors <= 0 && mappings <= 0,
		"%zu clients came and went, half of them killed: the server has %+zd bytes of "
		"heap, %+zd descriptors, and %+zd mappings of rings and queue pairs",
		count, heap, descriptors, mappings);
}

/* The times depend on the machine's load, so they are reported and not judged. */
bool measure_deaths(size_t count)
{
	struct desk *desk = shared_new(sizeof(*desk));
	struct site site;
	pid_t breeder = open_desk(desk, &site, count, 1);
	uint64_t longest = 0;
	fi_addr_t client = 0;

	for (size_t i = 0; i < count; i++) {
		client = serve(desk, &site);
		longest = max_size(longest, clock_now() - desk->killed_at);
	}
	worker_join(breeder);

	uint64_t start = clock_now();

	offer(&site, client);
	await_error(&site);
	return report(true,
		      "%zu killed peers' operations all failed, within %.1f ms; a later one failed "
		      "after %.1f s",
		      count, (double)longest / MILLISECOND, (double)(clock_now() - start) / SECOND);
}
