/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Many FI_EP_MSG connections fit an ordinary user's limits, and add nothing to a poll. */
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/compiler.h"
#include "ends.h"
#include "instructions.h"
#include "trouble.h"

#define SERVER_DESCRIPTORS 1024
/* Each endpoint that calls one listener has a name of its own, and listens at it. */
#define CLIENT_DESCRIPTORS_EACH 8
#define CONNECTIONS_MAX 900
/* After so many, the locks are biased to the polling thread. */
#define POLLS_FOR_BIAS 4100

/* All share one end's queues. */
struct crowd {
	struct end end;
	struct process *other;
	bool accepts;
	struct sockaddr_storage listener;
	struct fid_ep *endpoints[CONNECTIONS_MAX];
	size_t count;
};

static bool limit_descriptors(rlim_t count)
{
	struct rlimit limit;

	check_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = count;
	limit.rlim_max = count > limit.rlim_max ? count : limit.rlim_max;
	return !setrlimit(RLIMIT_NOFILE, &limit);
}

static struct crowd *crowd_of_server(struct process *parent)
{
	struct crowd *crowd = buffer_new(sizeof(*crowd));

	check(limit_descriptors(SERVER_DESCRIPTORS));
	*crowd = (struct crowd){.end = server_open(), .other = parent, .accepts = true};
	process_tell(parent, &crowd->end.name, sizeof(crowd->end.name));
	return crowd;
}

static struct crowd *crowd_of_client(void (*server)(struct process *, long), size_t count)
{
	if (!limit_descriptors(count * CLIENT_DESCRIPTORS_EACH + 100))
		cr_skip_test("the client needs more descriptors than the hard limit allows");

	struct crowd *crowd = buffer_new(sizeof(*crowd));

	crowd->other = process_start(server, (long)count);
	crowd->end = end_open();
	process_hear(crowd->other, &crowd->listener, sizeof(crowd->listener));
	return crowd;
}

static void add_connection(struct crowd *crowd)
{
	struct end *end = &crowd->end;
	struct fi_info *info = crowd->accepts
				       ? await_event(end, FI_CONNREQ, &end->listener->fid, 0).info
				       : connection_info();
	struct fid_ep *ep;

	check_ok(fi_endpoint(end->node->domain, info, &ep, NULL));
	fi_freeinfo(info);
	check_ok(fi_ep_bind(ep, &end->cq->fid, FI_TRANSMIT | FI_RECV));
	check_ok(fi_ep_bind(ep, &end->eq->fid, 0));
	check_ok(crowd->accepts ? fi_accept(ep, NULL, 0)
				: fi_connect(ep, &crowd->listener, NULL, 0));
	await_event(end, FI_CONNECTED, &ep->fid, 0);
	crowd->endpoints[crowd->count++] = ep;
}

/* Connects up to that count. Then each connection carries its own number each way. */
static void crowd_grow(struct crowd *crowd, size_t count)
{
	uint64_t *numbers = buffer_new(count * sizeof(*numbers));

	while (crowd->count < count)
		add_connection(crowd);
	for (uint64_t i = 0; i < count; i++) {
		check_ok(fi_recv(crowd->endpoints[i], &numbers[i], sizeof(i), NULL, 0, NULL));
		post(fi_inject(crowd->endpoints[i], &i, sizeof(i), 0));
	}
	await_many(crowd->end.cq, count);
	for (uint64_t i = 0; i < count; i++)
		check_equal(numbers[i], i);
	process_meet(crowd->other);
}

static void crowd_close(struct crowd *crowd)
{
	while (crowd->count)
		check_ok(fi_close(&crowd->endpoints[--crowd->count]->fid));
	parts_close();
	if (!crowd->accepts)
		process_join(crowd->other);
}

static void hold_connections(struct process *parent, long count)
{
	struct crowd *server = crowd_of_server(parent);

	crowd_grow(server, count);
	crowd_close(server);
}

api_test(many_connections, a_server_holds_them_under_default_limits)
{
	size_t count = rounds_of(CONNECTIONS_MAX, 120, CONNECTIONS_MAX, 500);
	struct crowd *client = crowd_of_client(hold_connections, count);

	crowd_grow(client, count);
	crowd_close(client);
}

static void poll_in_vain(void *cq)
{
	struct fi_cq_tagged_entry entry;

	check_equal(fi_cq_read(cq, &entry, 1), -FI_EAGAIN);
}

/* Free only while the service thread waits for events. */
static sem_t service_gate;

static int wait_at_gate(int epoll, struct epoll_event *events, int room, int timeout)
{
	if (timeout >= 0)
		return epoll_wait(epoll, events, room, timeout);
	check_ok(sem_post(&service_gate));

	int count = epoll_wait(epoll, events, room, timeout);

	while (sem_wait(&service_gate))
		continue;
	return count;
}

static void show_poll(struct crowd *server, size_t count)
{
	struct fid_cq *cq = server->end.cq;

	crowd_grow(server, count);
	/* Polls read a few rings that have lately had a message, until the next sleep. */
	wait_until(!fi_trywait(server->end.node->fabric, &(struct fid *){&cq->fid}, 1));
	/* That thread would take over from one that is stepped. */
	check_ok(sem_wait(&service_gate));
	for (int i = 0; i < POLLS_FOR_BIAS; i++)
		poll_in_vain(cq);
	instructions_show(server->other, poll_in_vain, cq);
	check_ok(sem_post(&service_gate));
}

static void show_polls(struct process *parent, long count)
{
	check_ok(sem_init(&service_gate, 0, 0));
	divert("epoll_wait", wait_at_gate);

	struct crowd *server = crowd_of_server(parent);

	show_poll(server, 1);
	show_poll(server, count);
	crowd_close(server);
}

api_test(many_connections, a_poll_of_their_queue_does_not_grow_with_their_number)
{
	if (THREAD_SANITIZER)
		cr_skip_test("ThreadSanitizer's own instructions vary from one access to the next");

	size_t count = rounds_of(200, 40, CONNECTIONS_MAX, 500);
	struct crowd *client = crowd_of_client(show_polls, count);

	crowd_grow(client, 1);

	size_t with_one = instructions_count(client->other);

	crowd_grow(client, count);

	size_t with_all = instructions_count(client->other);

	in_case("%zu instructions with one connection, %zu with %zu", with_one, with_all, count);
	check(with_one && with_all < with_one + count / 2);
	crowd_close(client);
}
