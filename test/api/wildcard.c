/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A passive endpoint that is given only a port hears all of the host's addresses. */
#include <arpa/inet.h>

#include "ends.h"
#include "namespace.h"

#define PORT 9228
#define SERVICE "9228"

/* An adapter cannot come along into a namespace, so on verbs the host's own two must do. */
static const char *const *make_addresses(void)
{
	static const char *addresses[] = {"127.0.0.1", "10.1.0.1", "10.2.0.1", NULL};

	if (on_verbs()) {
		addresses[1] = strdup(test_address());
		addresses[2] = NULL;
		setenv("FI_WEFT_LINKS", "shm,verbs", 1);
	} else {
		namespace_enter();
		shell("ip address add 10.1.0.1/24 dev lo; ip address add 10.2.0.1/24 dev lo");
	}
	return addresses;
}

static struct sockaddr_in name_at(const char *address)
{
	return (struct sockaddr_in){AF_INET, htons(PORT), {inet_addr(address)}, {0}};
}

static int listen_at(struct end *end, const char *address)
{
	struct fi_info *hints = hints_make(
		&(struct options){.caps = FI_MSG | FI_TAGGED, .adjust = ask_for_connections});
	struct fi_info *info;

	hints->addr_format = FI_SOCKADDR_IN;
	check_ok(fi_getinfo(API_VERSION, address, SERVICE, FI_SOURCE, hints, &info));

	int error = fi_passive_ep(end->node->fabric, info, &end->listener, NULL);

	fi_freeinfo(hints);
	fi_freeinfo(info);
	if (error)
		return error;
	part_keep(&end->listener->fid);
	check_ok(fi_pep_bind(end->listener, &end->eq->fid, 0));
	return fi_listen(end->listener);
}

static struct end call_at(const char *address)
{
	struct sockaddr_in name = name_at(address);

	in_case("%s", address);
	setenv("WEFT_TEST_ADDRESS", address, 1);

	struct end client = end_open();

	open_active(&client, connection_info());
	check_ok(fi_connect(client.ep, &name, NULL, 0));
	return client;
}

parts_test(wildcard, a_port_alone_hears_every_address)
{
	const char *const *addresses = make_addresses();
	struct end server = end_open();

	check_ok(listen_at(&server, NULL));
	for (const char *const *address = addresses; *address; address++) {
		struct end client = call_at(*address);
		struct sockaddr_in name = name_at(*address);
		struct fi_info *info =
			await_event(&server, FI_CONNREQ, &server.listener->fid, 0).info;

		check(!memcmp(info->src_addr, &name, sizeof(name)));
		check(!strcmp(info->domain_attr->name, client.node->info->domain_attr->name));
		check(!strcmp(info->fabric_attr->name, client.node->info->fabric_attr->name));
		open_active(&server, info);
		end_answer(&client, &server);
		end_transfer(&client, &server, 300 * KIB);
		end_transfer(&server, &client, 8);
	}
}

parts_test(wildcard, an_address_hears_only_itself_and_keeps_a_wildcard_off_its_port)
{
	const char *const *addresses = make_addresses();
	struct end server = end_open(), second = end_open();

	check_ok(listen_at(&server, addresses[0]));

	struct end client = call_at(addresses[1]);

	await_refusal(&client);
	check_equal(listen_at(&second, NULL), -FI_EADDRINUSE);
}
