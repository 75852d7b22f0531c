/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The objects' life cycles, and what they answer to calls that make no sense. */
#include "parts.h"
#include "trouble.h"

#include <dlfcn.h>
#include <netinet/in.h>
#include <stdio.h>

#include <rdma/fi_collective.h>

/* The options of libfabric 2.x. */
enum {
	SHARED_MEMORY_PERMITTED = 11,
	MAX_MSG_SIZE,
	INJECT_MSG_SIZE = 16
};

parts_test(objects, none_closes_while_another_needs_it)
{
	struct node *node = node_open(&(struct options){.counters = true});
	struct fid_cntr *counter = part_counter(node, FI_WAIT_NONE, NULL);
	struct region *region = region_new(node, 64);

	check_ok(fi_mr_bind(region->mr, &counter->fid, FI_REMOTE_WRITE));
	check_equal(fi_close(&counter->fid), -FI_EBUSY);
	check_equal(fi_close(&node->counters[SENDS]->fid), -FI_EBUSY);
	check_equal(fi_close(&node->send_cq->fid), -FI_EBUSY);
	check_equal(fi_close(&node->av->fid), -FI_EBUSY);
	check_equal(fi_close(&node->domain->fid), -FI_EBUSY);
	check_equal(fi_close(&node->fabric->fid), -FI_EBUSY);
	region_close(region);

	struct pair pair = pair_join(node, node);

	pair_settle(&pair);
}

parts_test(objects, an_endpoint_is_bound_first_then_enabled_then_used)
{
	struct node *node = node_open(NULL);
	struct node *other = node_open(NULL);
	struct fid_cq *cq = part_cq(node, FI_WAIT_NONE, NULL);
	struct fid_cntr *counter = part_counter(node, FI_WAIT_NONE, NULL);
	struct fid_ep *ep = part_endpoint(node, node->info, NULL, NULL);

	check_equal(fi_enable(ep), -FI_ENOAV);
	check_equal(fi_inject(ep, NULL, 0, 0), -FI_EOPBADSTATE);
	check_equal(fi_recv(ep, NULL, 0, NULL, 0, NULL), -FI_EOPBADSTATE);
	check_equal(fi_write(ep, NULL, 0, NULL, 0, 0, 0, NULL), -FI_EOPBADSTATE);
	check_equal(fi_ep_bind(ep, &other->av->fid, 0), -FI_EINVAL);
	check_equal(fi_ep_bind(ep, &other->send_cq->fid, FI_TRANSMIT), -FI_EINVAL);
	check_equal(fi_ep_bind(ep, &node->fabric->fid, 0), -FI_EINVAL);
	check_equal(fi_ep_bind(ep, &cq->fid, FI_PEEK), -FI_EBADFLAGS);
	check_equal(fi_ep_bind(ep, &counter->fid, FI_PEEK), -FI_EBADFLAGS);
	check_ok(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT));
	check_equal(fi_ep_bind(ep, &node->send_cq->fid, FI_TRANSMIT | FI_RECV), -FI_EINVAL);
	check_ok(fi_ep_bind(ep, &cq->fid, FI_RECV));
	check_ok(fi_ep_bind(ep, &node->av->fid, 0));
	check_ok(fi_enable(ep));
	check_ok(fi_enable(ep));

	post(fi_recv(ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	post(fi_inject(ep, NULL, 0, insert_name(node->av, &ep->fid)));
	await(cq, CONTEXT(1));
}

api_test(objects, attributes_that_make_no_sense_are_refused)
{
	struct node *node = node_open(NULL);
	struct fid_domain *domain = node->domain;
	struct fi_info *info = fi_dupinfo(node->info);
	struct iovec iov[5] = {0};
	struct fid_cntr *counter;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct fid_mr *mr;

	check_equal(fi_cq_open(domain, &(struct fi_cq_attr){.format = 9}, &cq, NULL), -FI_EINVAL);
	check_equal(fi_cq_open(domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_SET}, &cq, NULL),
		    -FI_EINVAL);
	check_equal(fi_cq_open(domain, &(struct fi_cq_attr){.wait_obj = 4}, &cq, NULL), -FI_ENOSYS);
	check_equal(fi_cntr_open(domain, &(struct fi_cntr_attr){.events = 1}, &counter, NULL),
		    -FI_ENOSYS);
	check_equal(fi_av_open(domain, &(struct fi_av_attr){.rx_ctx_bits = 64}, &av, NULL),
		    -FI_EINVAL);
	check_equal(fi_av_open(domain, &(struct fi_av_attr){.flags = FI_READ}, &av, NULL),
		    -FI_EINVAL);
	check_equal(fi_mr_reg(domain, iov, 8, REMOTE_ACCESS, 1, 0, 0, &mr, NULL), -FI_EINVAL);
	check_equal(fi_mr_reg(domain, iov, SIZE_MAX, REMOTE_ACCESS, 0, 0, 0, &mr, NULL),
		    -FI_EINVAL);
	check_equal(fi_mr_reg(domain, iov, 8, REMOTE_ACCESS, 0, 0, 1ULL << 40, &mr, NULL),
		    -FI_EBADFLAGS);
	check_equal(fi_mr_regv(domain, iov, 5, REMOTE_ACCESS, 0, 0, 0, &mr, NULL), -FI_EINVAL);
	info->tx_attr->inject_size++;
	check_equal(fi_endpoint(domain, info, &ep, NULL), -FI_EINVAL);
	info->tx_attr->inject_size--;
	memcpy(info->src_addr, &node->name, info->src_addrlen);
	check_equal(fi_endpoint(domain, info, &ep, NULL), -FI_EADDRINUSE);
	fi_freeinfo(info);
	check_equal(fi_barrier(node->ep, 0, NULL), -FI_ENOSYS);
	check_equal(fi_connect(node->ep, &node->name, NULL, 0), -FI_EOPNOTSUPP);
	check_equal(fi_tx_context(node->ep, 0, NULL, &ep, NULL), -FI_EINVAL);
}

api_test(objects, operations_that_make_no_sense_are_refused_and_never_complete)
{
	struct pair pair = pair_open(NULL);
	struct fid_ep *ep = pair.a->ep;
	char *buffer = buffer_new(8 * KIB);
	struct iovec iov[5] = {{buffer, 8}, {buffer, SIZE_MAX}};
	struct fi_msg_tagged tagged = {.msg_iov = iov, .iov_count = 1, .addr = pair.to_b};
	struct fi_msg message = {.msg_iov = iov, .iov_count = 2, .addr = pair.to_b};
	struct fi_rma_iov remote = {.len = 9};
	struct fi_msg_rma rma = {iov, NULL, 1, pair.to_b, &remote, 1, NULL, 0};
	struct fi_ioc one = {buffer, 1}, two = {buffer, 2};
	struct fi_rma_ioc element = {.count = 1};
	struct fi_msg_atomic atomic = {&one, NULL,    1,      pair.to_b, &element,
				       1,    FI_INT8, FI_SUM, NULL,	 0};

	check_equal(fi_inject(ep, buffer, 4097, pair.to_b), -FI_EMSGSIZE);
	check_equal(fi_inject_write(ep, buffer, 4097, pair.to_b, 0, 0), -FI_EMSGSIZE);
	check_equal(fi_sendv(ep, iov, NULL, 5, pair.to_b, NULL), -FI_EINVAL);
	check_equal(fi_sendv(ep, NULL, NULL, 1, pair.to_b, NULL), -FI_EINVAL);
	check_equal(fi_sendmsg(ep, &message, 0), -FI_EMSGSIZE);
	check_equal(fi_send(ep, buffer, 8, NULL, pair.to_b + 1, NULL), -FI_EINVAL);
	check_equal(fi_tsendmsg(ep, &tagged, FI_COMMIT_COMPLETE), -FI_EBADFLAGS);
	check_equal(fi_tsendmsg(ep, &tagged, FI_TRIGGER), -FI_EINVAL);
	check_equal(fi_recvv(ep, iov, NULL, 5, FI_ADDR_UNSPEC, NULL), -FI_EINVAL);
	check_equal(fi_recvmsg(ep, &message, FI_MULTI_RECV), -FI_EINVAL);
	check_equal(fi_recvmsg(ep, &message, FI_PEEK), -FI_EBADFLAGS);
	check_equal(fi_trecvmsg(ep, &tagged, FI_DISCARD), -FI_EBADFLAGS);
	check_equal(fi_trecvmsg(ep, &tagged, FI_PEEK | FI_CLAIM), -FI_EINVAL);
	check_equal(fi_writemsg(ep, &rma, 0), -FI_EINVAL);
	check_equal(fi_readv(ep, iov, NULL, 5, pair.to_b, 0, 0, NULL), -FI_EINVAL);
	check_equal(fi_atomic(ep, buffer, 513, NULL, pair.to_b, 0, 0, FI_UINT64, FI_SUM, NULL),
		    -FI_EMSGSIZE);
	check_equal(
		fi_atomic(ep, buffer, 1ULL << 61, NULL, pair.to_b, 0, 0, FI_INT64, FI_SUM, NULL),
		-FI_EMSGSIZE);
	check_equal(fi_atomic(ep, buffer, 1, NULL, pair.to_b, 0, 0, FI_UINT64, FI_CSWAP, NULL),
		    -FI_EOPNOTSUPP);
	check_equal(fi_atomic(ep, buffer, 1, NULL, pair.to_b, 0, 0, 200, FI_SUM, NULL),
		    -FI_EOPNOTSUPP);
	check_equal(fi_fetch_atomicv(ep, &one, NULL, 1, &two, NULL, 1, pair.to_b, 0, 0, FI_INT8,
				     FI_SUM, NULL),
		    -FI_EINVAL);
	check_equal(fi_atomicmsg(ep, &atomic, FI_TAGGED), -FI_EBADFLAGS);
	pair_settle(&pair);
	check_quiet(pair.a->send_cq);
	check_quiet(pair.a->receive_cq);
}

api_test(objects, a_missing_message_structure_is_refused)
{
	struct fid_ep *ep = node_open(NULL)->ep;
	struct fi_ioc one = {buffer_new(8), 1};

	check_equal(fi_sendmsg(ep, NULL, 0), -FI_EINVAL);
	check_equal(fi_recvmsg(ep, NULL, 0), -FI_EINVAL);
	check_equal(fi_tsendmsg(ep, NULL, 0), -FI_EINVAL);
	check_equal(fi_trecvmsg(ep, NULL, 0), -FI_EINVAL);
	check_equal(fi_writemsg(ep, NULL, 0), -FI_EINVAL);
	check_equal(fi_readmsg(ep, NULL, 0), -FI_EINVAL);
	check_equal(fi_atomicmsg(ep, NULL, 0), -FI_EINVAL);
	check_equal(fi_fetch_atomicmsg(ep, NULL, &one, NULL, 1, 0), -FI_EINVAL);
	check_equal(fi_compare_atomicmsg(ep, NULL, &one, NULL, 1, &one, NULL, 1, 0), -FI_EINVAL);
}

api_test(objects, a_match_complete_send_waits_for_its_receive)
{
	struct pair pair = pair_open(NULL);
	struct fi_msg_tagged message = {.addr = pair.to_b, .tag = 1, .context = CONTEXT(1)};

	post(fi_tsendmsg(pair.a->ep, &message, FI_MATCH_COMPLETE));
	pair_settle(&pair);
	check_quiet(pair.a->send_cq);
	post(fi_trecv(pair.b->ep, NULL, 0, NULL, pair.to_a, 1, 0, CONTEXT(2)));
	await(pair.b->receive_cq, CONTEXT(2));
	await(pair.a->send_cq, CONTEXT(1));
}

static size_t size_option(struct fid_ep *ep, int name)
{
	size_t value, size = sizeof(value);

	check_ok(fi_getopt(&ep->fid, FI_OPT_ENDPOINT, name, &value, &size));
	check_equal(size, sizeof(value));
	return value;
}

api_test(objects, options_are_read_and_set_and_unknown_ones_say_so)
{
	struct node *node = node_open(NULL);
	struct fid *fid = &node->ep->fid;
	size_t value = 300, size = 1;
	bool no = false;

	check_ok(fi_setopt(fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &value, sizeof(value)));
	check_equal(size_option(node->ep, FI_OPT_MIN_MULTI_RECV), 300);
	check_equal(size_option(node->ep, MAX_MSG_SIZE), node->info->ep_attr->max_msg_size);
	check_equal(size_option(node->ep, INJECT_MSG_SIZE), node->info->tx_attr->inject_size);
	check_ok(fi_setopt(fid, FI_OPT_ENDPOINT, INJECT_MSG_SIZE, &value, sizeof(value)));
	check_equal(size_option(node->ep, INJECT_MSG_SIZE), 300);
	value = 4097;
	check_equal(fi_setopt(fid, FI_OPT_ENDPOINT, INJECT_MSG_SIZE, &value, sizeof(value)),
		    -FI_EINVAL);
	check_equal(fi_setopt(fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &value, 4), -FI_EINVAL);
	check_equal(fi_getopt(fid, FI_OPT_ENDPOINT, MAX_MSG_SIZE, &value, &size), -FI_ETOOSMALL);
	check_equal(size, sizeof(value));
	check_equal(fi_setopt(fid, FI_OPT_ENDPOINT, SHARED_MEMORY_PERMITTED, &no, sizeof(no)),
		    on_shm() ? -FI_EOPNOTSUPP : 0);
	check_equal(fi_setopt(fid, FI_OPT_ENDPOINT, 999, &value, size), -FI_ENOPROTOOPT);
	check_equal(fi_getopt(fid, FI_OPT_ENDPOINT, 999, &value, &size), -FI_ENOPROTOOPT);
	check_equal(fi_getopt(fid, 1, FI_OPT_MIN_MULTI_RECV, &value, &size), -FI_ENOPROTOOPT);
}

/* Firewalls are told this range, which lies below the ports that dials take. */
api_test(objects, endpoints_listen_from_port_10240_to_32767)
{
	struct node *first = node_open(NULL);

	for (int i = 0; i < 24; i++) {
		uint16_t port = port_of(&node_open(&(struct options){.neighbor = first})->name);

		check(port >= 10240 && port <= 32767);
	}
}

api_test(objects, an_endpoint_takes_another_name_until_it_is_enabled)
{
	struct node *node = node_open(&(struct options){.disabled = true});
	struct node *other = node_open(NULL);
	struct sockaddr_in any = {.sin_family = AF_INET};
	size_t size = 0;

	check_equal(fi_getname(&node->ep->fid, NULL, &size), -FI_ETOOSMALL);
	check_equal(size, sizeof(any));
	check_equal(fi_setname(&node->ep->fid, &other->name, size), -FI_EADDRINUSE);
	check_equal(fi_setname(&node->ep->fid, &any, 3), -FI_EINVAL);
	check_ok(fi_setname(&node->ep->fid, &any, size));
	check_ok(fi_getname(&node->ep->fid, &node->name, &size));
	check_ok(fi_enable(node->ep));
	check_equal(fi_setname(&node->ep->fid, &any, size), -FI_EOPBADSTATE);

	struct pair pair = pair_join(other, node);

	pair_settle(&pair);
}

api_test(objects, an_alias_differs_only_in_its_default_flags)
{
	struct node *a = node_open(&(struct options){.selective = true, .disabled = true});
	struct pair pair = pair_join(a, node_open(NULL));
	uint64_t flags = FI_TRANSMIT;
	struct fid_ep *alias = NULL;

	check_equal(fi_ep_alias(a->ep, &alias, FI_TRANSMIT | FI_RECV), -FI_EINVAL);
	check_ok(fi_ep_alias(a->ep, &alias, FI_TRANSMIT | FI_COMPLETION));
	check_ok(fi_enable(a->ep));
	check_equal(fi_close(&a->ep->fid), -FI_EBUSY);
	check_ok(fi_control(&alias->fid, FI_GETOPSFLAG, &flags));
	check_equal(flags, FI_COMPLETION);
	post(fi_send(a->ep, NULL, 0, NULL, pair.to_b, CONTEXT(1)));
	post(fi_send(alias, NULL, 0, NULL, pair.to_b, CONTEXT(2)));
	await(a->send_cq, CONTEXT(2));

	check_ok(fi_control(&alias->fid, FI_SETOPSFLAG, &(uint64_t){FI_TRANSMIT}));
	check_ok(fi_control(&a->ep->fid, FI_SETOPSFLAG, &(uint64_t){FI_TRANSMIT | FI_COMPLETION}));
	post(fi_send(alias, NULL, 0, NULL, pair.to_b, CONTEXT(3)));
	post(fi_send(a->ep, NULL, 0, NULL, pair.to_b, CONTEXT(4)));
	await(a->send_cq, CONTEXT(4));
	check_ok(fi_close(&alias->fid));
	pair_settle(&pair);
}

parts_test(objects, a_domain_reports_registrations_to_its_event_queue_if_asked)
{
	struct node *node = node_open(NULL);
	struct fid_eq *eq = part_eq(node, FI_WAIT_UNSPEC, NULL);
	struct fi_eq_entry entry;
	struct fid_domain *domain;
	struct fid_mr *mr;
	uint32_t type;

	check_ok(fi_domain(node->fabric, node->info, &domain, NULL));
	part_keep(&domain->fid);
	/* FI_REG_MR, in a call that the headers of 2.x warn of. */
	check_ok(domain->fid.ops->bind(&domain->fid, &eq->fid, 1ULL << 59));
	check_ok(fi_mr_reg(domain, &entry, 8, FI_REMOTE_READ, 0, 0, 0, &mr, CONTEXT(5)));
	part_keep(&mr->fid);
	check_equal(fi_eq_sread(eq, &type, &entry, sizeof(entry), PATIENCE_MS, 0), sizeof(entry));
	check(type == FI_MR_COMPLETE && entry.fid == &mr->fid && entry.context == CONTEXT(5));
	check_equal(fi_close(&eq->fid), -FI_EBUSY);
}

api_test(objects, the_debug_hook_passes_traffic_through)
{
	setenv("FI_HOOK", "debug", 1);

	/* The hook refuses any other threading level. */
	struct pair pair = pair_open(&(struct options){.threading = FI_THREAD_DOMAIN});
	Dl_info caller;

	check(dladdr((void *)pair.a->ep->tagged->send, &caller));
	if (strstr(caller.dli_fname, "libweft"))
		cr_skip_test("this libfabric was built without the debug hook");

	struct fi_context sent, received;
	char room[6];

	post(fi_trecv(pair.b->ep, room, sizeof(room), NULL, pair.to_a, 3, 0, &received));
	post(fi_tsend(pair.a->ep, "hello", sizeof(room), NULL, pair.to_b, 3, &sent));
	await(pair.b->receive_cq, &received);
	await(pair.a->send_cq, &sent);
	check(!strcmp(room, "hello"));
}

api_test(objects, fi_tostr_gives_their_address)
{
	struct fid *fid = &node_open(&(struct options){0})->domain->fid;
	char address[32];

	check(snprintf(address, sizeof(address), "%p", (void *)fid) > 0);
	check(strstr(fi_tostr(fid, FI_TYPE_FID), address));
}
