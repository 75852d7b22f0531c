/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_EP_MSG and FI_EP_DGRAM. */
#include <netinet/in.h>
#include <pthread.h>

#include "ends.h"

#define CALLERS 3

parts_test(connections, data_travels_with_the_request_and_the_answer)
{
	struct end server = server_open(), client = end_open();
	char *question = buffer_patterned(DATA_SIZE, 1);
	size_t limit, size = sizeof(limit);
	struct event event;
	uint32_t type;

	check_ok(fi_getopt(&server.listener->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &limit,
			   &size));
	check_equal(limit, DATA_SIZE);
	open_active(&client, connection_info());
	post(fi_recv(client.ep, &limit, sizeof(limit), NULL, 0, &limit));
	check_ok(fi_enable(client.ep));
	check_equal(fi_inject(client.ep, NULL, 0, 0), -FI_ENOTCONN);
	check_equal(fi_accept(client.ep, NULL, 0), -FI_EINVAL);
	check_equal(fi_connect(client.ep, &server.name, NULL, 1), -FI_EINVAL);
	check_ok(fi_connect(client.ep, &server.name, question, DATA_SIZE));
	check_equal(fi_connect(client.ep, &server.name, NULL, 0), -FI_EISCONN);

	check_equal(fi_eq_sread(server.eq, &type, &event, sizeof(event) - 6, PATIENCE_MS, FI_PEEK),
		    sizeof(event) - 6);
	fi_freeinfo(event.info);
	event = await_event(&server, FI_CONNREQ, &server.listener->fid, DATA_SIZE);
	check_pattern(event.data, DATA_SIZE, 1);
	open_active(&server, event.info);
	check_ok(fi_accept(server.ep, "yes", 4));
	await_event(&server, FI_CONNECTED, &server.ep->fid, 0);
	post(fi_inject(server.ep, &size, sizeof(size), FI_ADDR_UNSPEC));
	event = await_event(&client, FI_CONNECTED, &client.ep->fid, 4);
	check(!strcmp(event.data, "yes"));
	await(client.cq, &limit);
	check_equal(limit, size);
	check_name(client.ep, true, &server);
	check_name(server.ep, false, &server);
}

parts_test(connections, data_that_does_not_fit_is_cut_off)
{
	struct end server = server_open(), client = end_open();
	char *data = buffer_patterned(KIB, 1);
	struct event event;

	for (int accepting = 0; accepting <= 1; accepting++) {
		open_active(&client, connection_info());
		check_ok(fi_connect(client.ep, &server.name, data, KIB));
		event = await_event(&server, FI_CONNREQ, &server.listener->fid, DATA_SIZE);
		check_pattern(event.data, DATA_SIZE, 1);
		if (accepting)
			break;
		check_ok(fi_reject(server.listener, event.info->handle, data, KIB));
		fi_freeinfo(event.info);
		check_equal(await_refusal(&client).err_data_size, DATA_SIZE);
	}
	open_active(&server, event.info);
	check_ok(fi_accept(server.ep, data, KIB));
	event = await_event(&client, FI_CONNECTED, &client.ep->fid, DATA_SIZE);
	check_pattern(event.data, DATA_SIZE, 1);
}

parts_test(connections, a_connection_carries_messages_rma_and_atomics_beyond_its_listener)
{
	struct end server = server_open(), client = end_open();

	end_join(&client, &server);
	part_close(&server.listener->fid);
	for_few_sizes (size) {
		end_transfer(&client, &server, size);
		end_transfer(&server, &client, size);
	}

	struct region *region = region_new(server.node, 64 * KIB);
	struct remote at = region->remote;
	uint64_t *words = buffer_new(64 * KIB), one = 1, old;

	words[0] = 41;
	post(fi_write(client.ep, words, 64 * KIB, NULL, 0, at.address, at.key, words));
	await(client.cq, words);
	post(fi_fetch_atomic(client.ep, &one, 1, NULL, &old, NULL, 0, at.address, at.key, FI_UINT64,
			     FI_SUM, &old));
	await(client.cq, &old);
	post(fi_read(client.ep, words, 8, NULL, 0, at.address, at.key, words));
	await(client.cq, words);
	check(old == 41 && words[0] == 42);
}

parts_test(connections, a_peek_at_an_error_leaves_the_order_of_events)
{
	struct end server = server_open(), client = end_open();
	struct fi_eq_err_entry error = {0};
	struct fi_eq_entry note = {0};
	uint32_t type;

	check_equal(fi_eq_write(client.eq, FI_NOTIFY, &note, sizeof(note), 0), sizeof(note));
	open_active(&client, connection_info());

	struct fi_info *request = end_dial(&client, &server);

	check_ok(fi_reject(server.listener, request->handle, NULL, 0));
	fi_freeinfo(request);
	wait_until(fi_eq_readerr(client.eq, &error, FI_PEEK) > 0);
	check_equal(fi_eq_read(client.eq, &type, &note, sizeof(note), 0), sizeof(note));
	await_refusal(&client);
}

parts_test(connections, a_request_that_is_rejected_or_dropped_is_refused)
{
	struct end server = server_open(), client = end_open();
	struct fi_info *request;
	struct event event;
	uint32_t type;

	open_active(&client, connection_info());
	request = end_dial(&client, &server);
	check_ok(fi_reject(server.listener, request->handle, "no", 3));
	check_equal(fi_reject(server.listener, request->handle, NULL, 0), -FI_EINVAL);
	fi_freeinfo(request);

	struct fi_eq_err_entry error = await_refusal(&client);

	check(error.err_data_size == 3 && !strcmp(error.err_data, "no"));
	part_close(&client.ep->fid);

	in_case("the endpoint that was opened for it closes");
	open_active(&client, connection_info());
	open_active(&server, end_dial(&client, &server));
	part_close(&server.ep->fid);
	await_refusal(&client);
	part_close(&client.ep->fid);

	in_case("the listener closes with the event unread");
	open_active(&client, connection_info());
	check_ok(fi_connect(client.ep, &server.name, NULL, 0));
	check_equal(fi_eq_sread(server.eq, &type, &event, 1, PATIENCE_MS, 0), -FI_ETOOSMALL);
	part_close(&server.listener->fid);
	check_equal(fi_eq_read(server.eq, &type, &event, sizeof(event), 0), -FI_EAGAIN);
	await_refusal(&client);
}

parts_test(connections, an_error_entry_can_be_used_again_without_being_cleared)
{
	static const char *const reasons[] = {"no", "certainly not"};
	struct end server = server_open(), client = end_open();
	struct fi_eq_err_entry error = {0};

	for (size_t i = 0; i < COUNT_OF(reasons); i++) {
		size_t size = strlen(reasons[i]) + 1;

		open_active(&client, connection_info());

		struct fi_info *request = end_dial(&client, &server);

		check_ok(fi_reject(server.listener, request->handle, reasons[i], size));
		fi_freeinfo(request);
		wait_until(fi_eq_readerr(client.eq, &error, 0) == sizeof(error));
		check_equal(error.err_data_size, size);
		check(!strcmp(error.err_data, reasons[i]));
	}
}

parts_test(connections, the_peer_hears_of_a_shutdown_or_a_close_after_the_last_message)
{
	struct end server = server_open(), client = end_open();

	for (int closing = 0; closing <= 1; closing++) {
		char last[4];

		in_case("%s", closing ? "close" : "shutdown");
		end_join(&client, &server);
		post(fi_recv(server.ep, last, sizeof(last), NULL, 0, last));
		post(fi_inject(client.ep, "bye", 4, 0));
		if (!closing) {
			check_ok(fi_shutdown(client.ep, 0));
			await_event(&client, FI_SHUTDOWN, &client.ep->fid, 0);
		} else {
			part_close(&client.ep->fid);
		}
		await_event(&server, FI_SHUTDOWN, &server.ep->fid, 0);
		await(server.cq, last);
		check(!strcmp(last, "bye"));
		check(fi_inject(server.ep, NULL, 0, 0) < 0);
		check_ok(fi_shutdown(server.ep, 0));
		part_close(&server.ep->fid);
		if (!closing)
			part_close(&client.ep->fid);
	}
}

parts_test(connections, an_endpoint_takes_over_the_name_of_a_passive_one)
{
	struct end server = server_open(), client = end_open();
	struct fi_info *info = connection_info();

	open_passive(&client);
	info->handle = &client.listener->fid;
	open_active(&client, info);
	part_close(&client.listener->fid);
	check_name(client.ep, false, &client);
	open_active(&server, end_dial(&client, &server));
	end_answer(&client, &server);
	check_name(server.ep, true, &client);
	end_transfer(&client, &server, 100);
}

struct callers {
	struct end ends[CALLERS];
	struct end *server;
};

static void *dial_in_turn(void *argument)
{
	struct callers *callers = argument;

	for (struct end *end = callers->ends; end < callers->ends + CALLERS; end++) {
		check_ok(fi_connect(end->ep, &callers->server->name, NULL, 0));
		await_event(end, FI_CONNECTED, &end->ep->fid, 0);
	}
	return NULL;
}

static struct sockaddr_in name_of(struct fid_ep *ep, bool of_peer)
{
	struct sockaddr_in name = {0};
	size_t size = sizeof(name);

	check_ok(of_peer ? fi_getpeer(ep, &name, &size) : fi_getname(&ep->fid, &name, &size));
	return name;
}

/* Connects the client's endpoint, and returns the port by which both sides know it. */
static uint16_t port_of_call(struct end *client, struct end *server)
{
	open_active(server, end_dial(client, server));
	end_answer(client, server);
	end_transfer(client, server, 100);
	check_equal(name_of(server->ep, true).sin_port, name_of(client->ep, false).sin_port);
	return name_of(client->ep, false).sin_port;
}

parts_test(connections, callers_share_a_name_but_no_listener_hears_one_twice)
{
	struct end servers[] = {server_open(), server_open()}, client = end_open();
	uint16_t ports[2][2];

	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 2; i++) {
			open_active(&client, connection_info());
			ports[round][i] = port_of_call(&client, &servers[i]);
		}
		check_equal(ports[round][0], ports[round][1]);
		/* Not even after a close, which a server may hear of late. */
		part_close(&client.ep->fid);
		await_event(&servers[1], FI_SHUTDOWN, &servers[1].ep->fid, 0);
	}
	check(ports[0][0] != ports[1][0]);
}

parts_test(connections, a_name_that_was_read_or_set_before_the_call_holds)
{
	struct end server = server_open(), client = end_open();

	open_active(&client, connection_info());

	struct fid_ep *first = client.ep;
	uint16_t shared = port_of_call(&client, &server);

	for (int set = 0; set < 2; set++) {
		struct sockaddr_in any = name_of(first, false);

		any.sin_port = 0;
		open_active(&client, connection_info());
		if (set)
			check_ok(fi_setname(&client.ep->fid, &any, sizeof(any)));

		uint16_t told = name_of(client.ep, false).sin_port;

		check(told != shared);
		check_equal(port_of_call(&client, &server), told);
		check_equal(name_of(first, false).sin_port, shared);
	}
}

parts_test(connections, an_acceptance_is_reported_before_the_request_that_it_leads_to)
{
	struct end server = server_open(), client = end_open();
	struct callers callers = {.server = &server};
	pthread_t thread;

	for (int i = 0; i < CALLERS; i++) {
		open_active(&client, connection_info());
		callers.ends[i] = client;
	}
	check_ok(pthread_create(&thread, NULL, dial_in_turn, &callers));
	for (int i = 0; i < CALLERS; i++) {
		open_active(&server,
			    await_event(&server, FI_CONNREQ, &server.listener->fid, 0).info);
		check_ok(fi_accept(server.ep, NULL, 0));
		await_event(&server, FI_CONNECTED, &server.ep->fid, 0);
	}
	pthread_join(thread, NULL);
}

parts_test(connections, connections_share_a_receive_context)
{
	struct end server = server_open(), client = end_open();
	struct fi_info *info = connection_info();
	struct fid_ep *shared;
	int room[2];

	check_ok(fi_srx_context(server.node->domain, info->rx_attr, &shared, NULL));
	part_keep(&shared->fid);
	fi_freeinfo(info);
	for (int i = 0; i < 2; i++)
		post(fi_recv(shared, &room[i], sizeof(int), NULL, 0, &room[i]));
	for (int i = 0; i < 2; i++) {
		open_active(&client, connection_info());
		open_active(&server, end_dial(&client, &server));
		check_ok(fi_ep_bind(server.ep, &shared->fid, 0));
		end_answer(&client, &server);
		post(fi_inject(client.ep, &i, sizeof(i), 0));
		await(server.cq, &room[i]);
		check_equal(room[i], i);
	}
}

static void ask_for_datagrams(struct fi_info *hints)
{
	hints->ep_attr->type = FI_EP_DGRAM;
}

api_test(datagrams, they_carry_messages_and_rma_up_to_their_size)
{
	struct pair pair = pair_open(
		&(struct options){.caps = DEFAULT_CAPS & ~FI_ATOMIC, .adjust = ask_for_datagrams});
	size_t size = pair.a->info->ep_attr->max_msg_size;
	struct region *region = region_new(pair.b, size);
	void *data = buffer_patterned(size + 1, 3), *room = buffer_new(size);

	check_equal(fi_send(pair.a->ep, data, size + 1, NULL, pair.to_b, NULL), -FI_EMSGSIZE);
	post(fi_send(pair.a->ep, data, size, NULL, pair.to_b, data));
	await(pair.a->send_cq, data);
	post(fi_recv(pair.b->ep, room, size, NULL, pair.to_a, room));
	check_equal(await(pair.b->receive_cq, room).size, size);
	check_pattern(room, size, 3);
	post(fi_writedata(pair.a->ep, data, size, NULL, 8, pair.to_b, region->remote.address,
			  region->remote.key, data));
	await(pair.a->send_cq, data);
	check_equal(await(pair.b->receive_cq, NULL).data, 8);
	check_pattern(region->memory, size, 3);
	pair_settle(&pair);
}

static void *shut_down(void *ep)
{
	check_ok(fi_shutdown(ep, 0));
	return NULL;
}

/* There is more than the link has room for, so the first shutdown has to wait. */
parts_test(connections, two_threads_may_shut_down_at_once)
{
	struct end server = server_open(), client = end_open();
	void *bytes = buffer_new(4 * KIB);
	pthread_t other;

	end_join(&client, &server);
	for (int i = 0; i < 500; i++)
		post(fi_inject(client.ep, bytes, 4 * KIB, 0));
	check_ok(pthread_create(&other, NULL, shut_down, client.ep));
	shut_down(client.ep);
	check_ok(pthread_join(other, NULL));
	await_event(&client, FI_SHUTDOWN, &client.ep->fid, 0);
	await_event(&server, FI_SHUTDOWN, &server.ep->fid, 0);
}
