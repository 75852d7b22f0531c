/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A server holds many FI_EP_MSG connections within an ordinary user's limits. */
#include <sys/resource.h>

#include "parts.h"
#include "trouble.h"

#define SERVER_DESCRIPTORS 1024
/* An endpoint that connects listens at a name of its own. */
#define CLIENT_DESCRIPTORS_EACH 8

struct side {
	struct node *node;
	struct fid_eq *eq;
	struct fid_cq *cq;
	struct fi_info *info;
	struct fid_ep **endpoints;
};

static size_t connection_count(void)
{
	return rounds_of(900, 120, 900, 500);
}

static void ask_for_connections(struct fi_info *hints)
{
	hints->ep_attr->type = FI_EP_MSG;
}

static bool limit_descriptors(rlim_t count)
{
	struct rlimit limit;

	check_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = count;
	limit.rlim_max = count > limit.rlim_max ? count : limit.rlim_max;
	return !setrlimit(RLIMIT_NOFILE, &limit);
}

static struct side side_open(void)
{
	struct side side = {
		.node = node_open(NULL),
		.info = info_get(&(struct options){.caps = FI_MSG, .adjust = ask_for_connections}),
		.endpoints = buffer_new(connection_count() * sizeof(struct fid_ep *))};

	side.eq = part_eq(side.node, FI_WAIT_UNSPEC, NULL);
	side.cq = part_cq(side.node, FI_WAIT_UNSPEC, NULL);
	return side;
}

static struct fid_ep *open_endpoint(const struct side *side, struct fi_info *info)
{
	struct fid_ep *endpoint;

	check_ok(fi_endpoint(side->node->domain, info, &endpoint, NULL));
	check_ok(fi_ep_bind(endpoint, &side->cq->fid, FI_TRANSMIT | FI_RECV));
	check_ok(fi_ep_bind(endpoint, &side->eq->fid, 0));
	return endpoint;
}

static struct fi_info *await_event(const struct side *side, uint32_t expected)
{
	struct fi_eq_cm_entry entry;
	uint32_t type;

	check_equal(fi_eq_sread(side->eq, &type, &entry, sizeof(entry), PATIENCE_MS, 0),
		    sizeof(entry));
	check_equal(type, expected);
	return entry.info;
}

/* Each connection carries its own number each way. */
static void exchange_and_close(struct side *side, struct process *other)
{
	uint64_t *numbers = buffer_new(connection_count() * sizeof(*numbers));

	for (uint64_t i = 0; i < connection_count(); i++) {
		check_ok(fi_recv(side->endpoints[i], &numbers[i], sizeof(i), NULL, 0, NULL));
		post(fi_inject(side->endpoints[i], &i, sizeof(i), 0));
	}
	await_many(side->cq, connection_count());
	process_meet(other);
	for (uint64_t i = 0; i < connection_count(); i++) {
		check_equal(numbers[i], i);
		check_ok(fi_close(&side->endpoints[i]->fid));
	}
	fi_freeinfo(side->info);
}

static void serve_connections(struct process *parent, long unused)
{
	check(limit_descriptors(SERVER_DESCRIPTORS));

	struct side server = side_open();
	struct sockaddr_storage name = {0};
	struct fid_pep *listener;

	check_ok(fi_passive_ep(server.node->fabric, server.info, &listener, NULL));
	check_ok(fi_pep_bind(listener, &server.eq->fid, 0));
	check_ok(fi_listen(listener));
	check_ok(fi_getname(&listener->fid, &name, &(size_t){sizeof(name)}));
	process_tell(parent, &name, sizeof(name));
	for (size_t i = 0; i < connection_count(); i++) {
		struct fi_info *info = await_event(&server, FI_CONNREQ);

		server.endpoints[i] = open_endpoint(&server, info);
		fi_freeinfo(info);
		check_ok(fi_accept(server.endpoints[i], NULL, 0));
		await_event(&server, FI_CONNECTED);
	}
	check_ok(fi_close(&listener->fid));
	exchange_and_close(&server, parent);
	parts_close();
}

parts_test(many_connections, a_server_holds_them_under_default_limits)
{
	if (!limit_descriptors(connection_count() * CLIENT_DESCRIPTORS_EACH + 100))
		cr_skip_test("the client needs more descriptors than the hard limit allows");

	struct process *server = process_start(serve_connections, 0);
	struct side client = side_open();
	struct sockaddr_storage name;

	process_hear(server, &name, sizeof(name));
	for (size_t i = 0; i < connection_count(); i++) {
		client.endpoints[i] = open_endpoint(&client, client.info);
		check_ok(fi_connect(client.endpoints[i], &name, NULL, 0));
		await_event(&client, FI_CONNECTED);
	}
	exchange_and_close(&client, server);
	process_join(server);
}
