/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Address vectors, and the sources that completions report. */
#include "parts.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

static struct sockaddr_in name_of(const char *ip, int port)
{
	struct sockaddr_in name = {.sin_family = AF_INET, .sin_port = htons(port)};

	check_equal(inet_pton(AF_INET, ip, &name.sin_addr), 1);
	return name;
}

static void check_entry(struct fid_av *av, fi_addr_t address, const char *expected)
{
	struct sockaddr_storage name;
	size_t size = sizeof(name);
	char text[64];

	check_ok(fi_av_lookup(av, address, &name, &size));
	check_equal(size, sizeof(struct sockaddr_in));
	size = sizeof(text);
	check(fi_av_straddr(av, &name, text, &size) == text);
	in_case("%s", text);
	check(!strcmp(text + strlen("fi_sockaddr_in://"), expected));
	check_equal(size, strlen(text) + 1);
}

parts_test(addresses, an_insertion_takes_the_lowest_free_index_and_a_bad_address_fails_alone)
{
	struct fid_av *av = part_av(node_open(NULL), (struct fi_av_attr){.type = FI_AV_MAP});
	struct sockaddr_in names[] = {name_of("127.0.0.1", 1),
				      {0},
				      name_of("0.0.0.0", 3),
				      name_of("127.0.0.1", 4),
				      name_of("127.0.0.1", 5)};
	fi_addr_t addresses[COUNT_OF(names)];
	int errors[COUNT_OF(names)];
	size_t size = 2;

	check_equal(fi_av_insert(av, names, 5, addresses, FI_SYNC_ERR, errors), 3);
	check(addresses[0] == 0 && addresses[3] == 1 && addresses[4] == 2);
	check(addresses[1] == FI_ADDR_NOTAVAIL && addresses[2] == FI_ADDR_NOTAVAIL);
	check(!errors[0] && errors[1] == FI_EINVAL && errors[2] == FI_EADDRNOTAVAIL && !errors[3]);
	check_entry(av, 1, "127.0.0.1:4");
	check_ok(fi_av_lookup(av, 0, &names[1], &size));
	check(size == sizeof(*names) && names[1].sin_family == AF_INET && !names[1].sin_port);

	check_ok(fi_av_remove(av, &addresses[3], 1, 0));
	check_equal(fi_av_remove(av, &addresses[3], 1, 0), -FI_EINVAL);
	check_equal(fi_av_lookup(av, 1, &names[1], &size), -FI_EINVAL);
	check_equal(fi_av_lookup(av, FI_ADDR_NOTAVAIL, &names[1], &size), -FI_EINVAL);
	check_equal(fi_av_insertsvc(av, "127.0.0.9", "6", addresses, 0, NULL), 1);
	check_equal(addresses[0], 1);
	check_entry(av, 1, "127.0.0.9:6");
	check_equal(fi_av_insert(av, names, 1, addresses, FI_PEEK, NULL), -FI_EBADFLAGS);
}

parts_test(addresses, a_symmetric_insertion_counts_through_nodes_and_ports)
{
	struct fid_av *av = part_av(node_open(NULL), (struct fi_av_attr){.flags = FI_SYMMETRIC});

	check_equal(fi_av_insertsym(av, "127.0.0.255", 2, "5000", 2, NULL, 0, NULL), 4);
	check_entry(av, 1, "127.0.0.255:5001");
	check_entry(av, 2, "127.0.1.0:5000");
	check_equal(fi_av_insertsym(av, "127.0.0.1", 1, "65535", 3, NULL, 0, NULL), 1);
	check_equal(fi_av_insertsym(av, "localhost", 2, "7", 1, NULL, 0, NULL), 1);
	check_equal(fi_av_insertsvc(av, "fi_sockaddr_in://127.0.0.3:9", NULL, NULL, 0, NULL), 1);
	check_entry(av, 6, "127.0.0.3:9");
}

parts_test(addresses, with_events_each_failure_is_reported_and_then_the_count)
{
	struct node *node = node_open(NULL);
	struct fid_eq *eq = part_eq(node, FI_WAIT_UNSPEC, NULL);
	struct fid_av *av = part_av(node, (struct fi_av_attr){.flags = FI_EVENT});
	struct sockaddr_in names[] = {name_of("127.0.0.1", 1), {0}};
	struct fi_eq_err_entry error = {0};
	struct fi_eq_entry entry;
	uint32_t type;

	check_equal(fi_av_insert(av, names, 2, NULL, 0, NULL), -FI_ENOEQ);
	check_ok(av->fid.ops->bind(&av->fid, &eq->fid, 0));
	check_ok(fi_av_insert(av, names, 2, NULL, 0, names));
	check_equal(fi_eq_read(eq, &type, &entry, sizeof(entry), 0), -FI_EAVAIL);
	check_equal(fi_eq_readerr(eq, &error, 0), sizeof(error));
	check(error.fid == &av->fid && error.context == names && error.data == 1 && error.err);
	check_equal(fi_eq_read(eq, &type, &entry, sizeof(entry), 0), sizeof(entry));
	check(type == FI_AV_COMPLETE && entry.context == names && entry.data == 1);
}

api_test(addresses, an_index_that_is_given_out_again_leads_to_its_new_owner)
{
	struct pair first = pair_open(NULL);
	struct node *next = node_open(NULL);

	pair_settle(&first);
	check_ok(fi_av_remove(first.a->av, &first.to_b, 1, 0));
	check_equal(fi_inject(first.a->ep, NULL, 0, first.to_b), -FI_EINVAL);

	struct pair second = pair_join(first.a, next);

	check_equal(second.to_b, first.to_b);
	pair_settle(&second);
}

static const char *shared_name(long number)
{
	static char name[64];

	snprintf(name, sizeof(name), "../test vector/%ld", number);
	return name;
}

static void send_by_the_shared_vector(struct process *parent, long number)
{
	struct node *node = node_open(NULL);
	struct fi_av_attr attributes = {.name = shared_name(number), .flags = FI_READ};
	struct fid_av *av;

	check_ok(fi_av_open(node->domain, &attributes, &av, NULL));
	part_keep(&av->fid);
	check_equal(fi_av_insert(av, &node->name, 1, NULL, 0, NULL), -FI_EACCES);

	struct fid_ep *ep = part_endpoint(node, node->info, av, node->send_cq);

	check_ok(fi_enable(ep));
	process_meet(parent);
	process_meet(parent);
	post(fi_inject(ep, &number, sizeof(number), ((fi_addr_t *)attributes.map_addr)[1]));
	process_meet(parent);
	parts_close();
}

parts_test(addresses, a_named_vector_is_shared_for_as_long_as_anyone_has_it_open)
{
	struct node *node = node_open(NULL);
	/* The port tells this test from others that run at the same time. */
	long number = (long)getpid() << 16 | ((struct sockaddr_in *)&node->name)->sin_port;
	struct fi_av_attr reader = {.name = shared_name(number), .flags = FI_READ};
	struct fid_av *av;
	fi_addr_t address;
	long received;

	check_equal(fi_av_open(node->domain, &reader, &av, NULL), -FI_ENOENT);
	av = part_av(node, (struct fi_av_attr){.name = reader.name});
	check_equal(fi_av_insertsvc(av, "127.0.0.1", "1", &address, 0, NULL), 1);

	struct process *child = process_start(send_by_the_shared_vector, number);

	process_meet(child);
	check_equal(insert_name(av, &node->ep->fid), 1);
	check_equal(fi_av_remove(av, &address, 1, 0), -FI_EBUSY);
	process_meet(child);
	post(fi_recv(node->ep, &received, sizeof(received), NULL, FI_ADDR_UNSPEC, &received));
	await(node->receive_cq, &received);
	check_equal(received, number);
	process_meet(child);
	process_join(child);
	check_ok(fi_av_remove(av, &address, 1, 0));
	part_close(&av->fid);
	check_equal(fi_av_open(node->domain, &reader, &av, NULL), -FI_ENOENT);
}

static void send_from(struct node *sender, fi_addr_t to, struct node *receiver)
{
	post(fi_recv(receiver->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	post(fi_injectdata(sender->ep, NULL, 0, 77, to));
}

api_test(addresses, a_source_is_known_for_as_long_as_it_is_in_the_vector)
{
	struct node *receiver = node_open(&(struct options){.extra_caps = FI_SOURCE});
	struct node *sender = node_open(NULL);
	fi_addr_t to = node_insert(sender, &receiver->name);

	send_from(sender, to, receiver);
	check_equal(await(receiver->receive_cq, CONTEXT(1)).source, FI_ADDR_NOTAVAIL);
	node_insert(receiver, &receiver->name);

	fi_addr_t from = node_insert(receiver, &sender->name);

	send_from(sender, to, receiver);
	check_equal(await(receiver->receive_cq, CONTEXT(1)).source, from);
	check_ok(fi_av_remove(receiver->av, &from, 1, 0));
	send_from(sender, to, receiver);
	check_equal(await(receiver->receive_cq, CONTEXT(1)).source, FI_ADDR_NOTAVAIL);
}

api_test(addresses, an_unknown_source_is_an_error_that_carries_its_name)
{
	struct node *receiver =
		node_open(&(struct options){.extra_caps = FI_SOURCE | FI_SOURCE_ERR});
	struct node *sender = node_open(NULL);
	fi_addr_t to = node_insert(sender, &receiver->name);
	struct sockaddr_storage own_room;
	struct fi_cq_err_entry errors[] = {
		{0}, {.err_data = &own_room, .err_data_size = sizeof(own_room)}};

	for (size_t i = 0; i < COUNT_OF(errors); i++) {
		send_from(sender, to, receiver);
		wait_until(fi_cq_read(receiver->receive_cq, NULL, 0) == -FI_EAVAIL);
		check_equal(fi_cq_readerr(receiver->receive_cq, &errors[i], 0), 1);
		check_equal(errors[i].err, FI_EADDRNOTAVAIL);
		check(errors[i].op_context == CONTEXT(1) && errors[i].data == 77);
		check_equal(errors[i].err_data_size, sender->name_size);
		check(!memcmp(errors[i].err_data, &sender->name, sender->name_size));
	}
	check(errors[1].err_data == &own_room);

	fi_addr_t from = node_insert(receiver, &own_room);

	send_from(sender, to, receiver);
	check_equal(await(receiver->receive_cq, CONTEXT(1)).source, from);
}

/* In libfabric 1.17 both rounds have the older entry. */
api_test(addresses, an_error_entry_has_a_source_from_version_1_20_on)
{
	const uint32_t versions[] = {API_VERSION, fi_version()};
	const size_t at = offsetof(struct fi_cq_err_entry, err_data_size) / sizeof(fi_addr_t) + 1;
	const fi_addr_t untouched = 4711;

	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		struct node *receiver = node_open(&(struct options){
			.version = versions[i], .extra_caps = FI_SOURCE | FI_SOURCE_ERR});
		struct node *sender = node_open(NULL);
		union {
			fi_addr_t words[16];
			struct fi_cq_err_entry entry;
		} error = {0};

		in_case("version %#x", versions[i]);
		error.words[at] = untouched;
		send_from(sender, node_insert(sender, &receiver->name), receiver);
		wait_until(fi_cq_readerr(receiver->receive_cq, &error.entry, 0) == 1);
		check_equal(error.entry.err, FI_EADDRNOTAVAIL);
		check_equal(error.words[at],
			    versions[i] >= FI_VERSION(1, 20) ? FI_ADDR_NOTAVAIL : untouched);
	}
}
