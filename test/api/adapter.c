/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The description of an adapter, and what the provider asks of one. */
#include <dlfcn.h>
#include <net/if.h>
#include <unistd.h>

#include "../verbs-link/traits.h"
#include "trouble.h"

/* One that comes back is allocated by the service thread, and librdmacm 44 must sort them all. */
api_test(adapter, none_is_allocated_in_the_main_heap)
{
	only_on_verbs();
	fi_freeinfo(info_get(NULL));

	void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
	void **(*list)(int *) = dlsym(library, "ibv_get_device_list");
	void (*free_list)(void **) = dlsym(library, "ibv_free_device_list");
	void **devices = list(NULL);

	check(devices && devices[0]);
	for (void **device = devices; *device; device++)
		check((uintptr_t)*device > (uintptr_t)sbrk(0));
	free_list(devices);
	dlclose(library);
}

api_test(adapter, an_info_and_its_copy_describe_it)
{
	only_on_verbs();

	struct fi_info *original = info_get(NULL);
	struct fi_info *info = fi_dupinfo(original);

	fi_freeinfo(original);

	const struct fid_nic *nic = info->nic;

	check(nic && nic->bus_attr && *nic->device_attr->vendor_id);
	/* Soft-RoCE's is known only by its vendor, which an imitation replaces. */
	check(*nic->device_attr->driver || getenv("WEFT_TEST_PROFILE"));
	check(nic->link_attr->state == FI_LINK_UP && nic->link_attr->speed >= 1000000000);
	check(nic->link_attr->mtu >= 256 && strchr(nic->link_attr->address, ':'));
	check(strstr(strstr(fi_tostr(info, FI_TYPE_INFO), "fi_domain_attr"),
		     nic->device_attr->name));

	/* A domain has its interface's name, and answers to its device's. */
	struct fi_info *hints = fi_allocinfo();
	struct fi_info *named;

	check(if_nametoindex(info->domain_attr->name));
	hints->domain_attr->name = strdup(nic->device_attr->name);
	check_ok(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &named));
	check(!strcmp(named->domain_attr->name, nic->device_attr->name) && named->nic);
	fi_freeinfo(named);
	fi_freeinfo(hints);
	fi_freeinfo(info);
}

api_test(adapter, an_open_question_gets_each_port_once_and_nothing_worse_than_the_best)
{
	struct fi_info *hints = hints_make(NULL);
	struct fi_info *list;

	check_ok(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &list));
	for (struct fi_info *info = list; info; info = info->next) {
		check(info->nic || !on_verbs());
		check(strcmp(info->domain_attr->name, "lo") != 0 || (info == list && !info->next));
		for (struct fi_info *other = info->next; other; other = other->next)
			check(strcmp(info->domain_attr->name, other->domain_attr->name) != 0);
	}
	fi_freeinfo(list);
	fi_freeinfo(hints);
}

static void send_eight_bytes(struct process *parent, long unused)
{
	struct pair pair = pair_open(NULL);
	uint64_t word = 0;

	pair_settle(&pair);
	post(fi_trecv(pair.b->ep, &word, sizeof(word), NULL, pair.to_a, 1, 0, &word));
	post(fi_tinjectdata(pair.a->ep, &word, sizeof(word), UINT64_MAX, pair.to_b, 1));
	await(pair.b->receive_cq, &word);
	check_equal(find_census()->last_send_length, 32);
}

/* mlx5 puts so many into the completion itself. */
api_test(adapter, a_tagged_message_of_8_bytes_is_32_on_the_wire)
{
	run_under("", send_eight_bytes, 0);
}

static void ask_for_dscp(struct fi_info *hints)
{
	hints->tx_attr->tclass = fi_tc_dscp_set(40);
}

static void connect_in_class(struct process *parent, long unused)
{
	struct pair pair = pair_open(&(struct options){.adjust = ask_for_dscp});

	pair_settle(&pair);
	check_equal(pair.a->info->tx_attr->tclass, fi_tc_dscp_set(40));
	check_equal(find_census()->last_traffic_class >> 2, 40);
}

api_test(adapter, a_dscp_in_the_hints_reaches_the_queue_pair)
{
	run_under("", connect_in_class, 0);
}
