/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens, connects and uses FI_EP_MSG endpoints. */
#include "ends.h"

struct fi_info *connection_info(void)
{
	return info_get(&(struct options){.caps = DEFAULT_CAPS & ~FI_DIRECTED_RECV,
					  .threading = FI_THREAD_SAFE,
					  .adjust = ask_for_connections});
}

struct end end_open(void)
{
	struct end end = {.node = node_open(&(struct options){.threading = FI_THREAD_SAFE})};

	end.eq = part_eq(end.node, FI_WAIT_UNSPEC, NULL);
	end.cq = part_cq(end.node, FI_WAIT_UNSPEC, NULL);
	return end;
}

/* Frees the info. */
void open_active(struct end *end, struct fi_info *info)
{
	end->ep = part_endpoint(end->node, info, NULL, end->cq);
	check_ok(fi_ep_bind(end->ep, &end->eq->fid, 0));
	fi_freeinfo(info);
}

void open_passive(struct end *end)
{
	struct fi_info *info = connection_info();

	check_ok(fi_passive_ep(end->node->fabric, info, &end->listener, NULL));
	part_keep(&end->listener->fid);
	fi_freeinfo(info);
	end->name_size = sizeof(end->name);
	check_ok(fi_getname(&end->listener->fid, &end->name, &end->name_size));
}

struct end server_open(void)
{
	struct end server = end_open();

	open_passive(&server);
	check_equal(fi_listen(server.listener), -FI_ENOEQ);
	check_ok(fi_pep_bind(server.listener, &server.eq->fid, 0));
	check_ok(fi_listen(server.listener));
	return server;
}

struct event await_event(struct end *end, uint32_t type, struct fid *fid, size_t data_size)
{
	struct event event;
	uint32_t found;

	check_equal(fi_eq_sread(end->eq, &found, &event, sizeof(event), PATIENCE_MS, 0),
		    sizeof(struct fi_eq_cm_entry) + data_size);
	check_equal(found, type);
	check(event.fid == fid);
	return event;
}

struct fi_eq_err_entry await_refusal(struct end *client)
{
	struct fi_eq_err_entry error = {0};
	struct event event;
	uint32_t type;

	check_equal(fi_eq_sread(client->eq, &type, &event, sizeof(event), PATIENCE_MS, 0),
		    -FI_EAVAIL);
	check_equal(fi_eq_readerr(client->eq, &error, 0), sizeof(error));
	check_equal(error.err, FI_ECONNREFUSED);
	check(error.fid == &client->ep->fid);
	return error;
}

/* Returns the request's info. */
struct fi_info *end_dial(struct end *client, struct end *server)
{
	check_ok(fi_connect(client->ep, &server->name, NULL, 0));
	return await_event(server, FI_CONNREQ, &server->listener->fid, 0).info;
}

void end_answer(struct end *client, struct end *server)
{
	check_ok(fi_accept(server->ep, NULL, 0));
	await_event(server, FI_CONNECTED, &server->ep->fid, 0);
	await_event(client, FI_CONNECTED, &client->ep->fid, 0);
}

void end_join(struct end *client, struct end *server)
{
	open_active(client, connection_info());
	open_active(server, end_dial(client, server));
	end_answer(client, server);
}

void check_name(struct fid_ep *ep, bool of_peer, const struct end *listener)
{
	struct sockaddr_storage name;
	size_t size = sizeof(name);

	check_ok(of_peer ? fi_getpeer(ep, &name, &size) : fi_getname(&ep->fid, &name, &size));
	check(size == listener->name_size && !memcmp(&name, &listener->name, size));
}

/* The address is one that a connected endpoint has to ignore. */
void end_transfer(struct end *from, struct end *to, size_t size)
{
	void *room = buffer_new(size);

	post(fi_trecv(to->ep, room, size, NULL, 5, 9, 0, room));
	post(fi_tsend(from->ep, buffer_patterned(size, size), size, NULL, 5, 9, from));
	check_equal(await(to->cq, room).size, size);
	await(from->cq, from);
	check_pattern(room, size, size);
}
