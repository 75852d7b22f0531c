/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Scalable endpoints, and contexts that endpoints share. */
#include <pthread.h>

#include "parts.h"

#define CONTEXTS 2
#define CONTEXT_BITS 2
#define ROUNDS 100

struct lane {
	struct fid_ep *transmit;
	struct fid_ep *receive;
	struct fid_cq *cq;
	fi_addr_t peer; /* the next lane */
	int index;
};

struct scalable {
	struct node *node;
	struct fid_ep *ep;
	fi_addr_t self;
	struct lane lanes[CONTEXTS];
};

static void ask_for_contexts(struct fi_info *hints)
{
	hints->ep_attr->tx_ctx_cnt = CONTEXTS;
	hints->ep_attr->rx_ctx_cnt = CONTEXTS;
}

static void lane_open(struct scalable *scalable, struct lane *lane)
{
	check_ok(fi_tx_context(scalable->ep, lane->index, NULL, &lane->transmit, NULL));
	part_keep(&lane->transmit->fid);
	check_ok(fi_ep_bind(lane->transmit, &lane->cq->fid, FI_TRANSMIT));
	check_ok(fi_enable(lane->transmit));
	check_ok(fi_rx_context(scalable->ep, lane->index, NULL, &lane->receive, NULL));
	part_keep(&lane->receive->fid);
	check_ok(fi_ep_bind(lane->receive, &lane->cq->fid, FI_RECV));
	check_ok(fi_enable(lane->receive));
}

static void scalable_open(struct scalable *scalable, uint64_t caps)
{
	struct node *node = node_open(&(struct options){.extra_caps = FI_NAMED_RX_CTX | caps,
							.threading = FI_THREAD_COMPLETION,
							.adjust = ask_for_contexts});
	struct fid_av *av = part_av(node, (struct fi_av_attr){.rx_ctx_bits = CONTEXT_BITS});

	scalable->node = node;
	check_ok(fi_scalable_ep(node->domain, node->info, &scalable->ep, NULL));
	part_keep(&scalable->ep->fid);
	check_ok(fi_scalable_ep_bind(scalable->ep, &av->fid, 0));
	check_ok(fi_enable(scalable->ep));
	scalable->self = insert_name(av, &scalable->ep->fid);
	for (int i = 0; i < CONTEXTS; i++) {
		scalable->lanes[i] = (struct lane){
			.cq = part_cq(node, FI_WAIT_UNSPEC, NULL),
			.peer = fi_rx_addr(scalable->self, (i + 1) % CONTEXTS, CONTEXT_BITS),
			.index = i};
		lane_open(scalable, &scalable->lanes[i]);
	}
}

static void *exchange(void *argument)
{
	struct lane *lane = argument;

	for (int round = 0; round < ROUNDS; round++) {
		int mine = round * CONTEXTS + lane->index, theirs;
		struct fi_cq_tagged_entry entry;

		post(fi_trecv(lane->receive, &theirs, sizeof(int), NULL, FI_ADDR_UNSPEC, 1, 0,
			      lane));
		post(fi_tinject(lane->transmit, &mine, sizeof(int), lane->peer, 1));
		check_equal(fi_cq_sread(lane->cq, &entry, 1, NULL, PATIENCE_MS), 1);
		check_equal(theirs, round * CONTEXTS + (lane->index + CONTEXTS - 1) % CONTEXTS);
	}
	return NULL;
}

parts_test(contexts, threads_on_their_own_contexts_reach_each_other_by_name)
{
	struct scalable scalable;
	pthread_t threads[CONTEXTS];

	scalable_open(&scalable, 0);
	for (int i = 0; i < CONTEXTS; i++)
		check_ok(pthread_create(&threads[i], NULL, exchange, &scalable.lanes[i]));
	for (int i = 0; i < CONTEXTS; i++)
		pthread_join(threads[i], NULL);
}

parts_test(contexts, transmit_attributes_may_end_where_they_did_before_version_1_9)
{
	struct node *node = node_open(&(struct options){.adjust = ask_for_contexts});
	struct fi_tx_attr attributes = {.tclass = 0x5a5a5a5a};
	struct fid_ep *scalable, *transmit;

	check_ok(fi_scalable_ep(node->domain, node->info, &scalable, NULL));
	part_keep(&scalable->fid);
	check_ok(fi_tx_context(scalable, 0, &attributes, &transmit, NULL));
	part_keep(&transmit->fid);
	check_equal(attributes.rma_iov_limit, node->info->tx_attr->rma_iov_limit);
	check_equal(attributes.tclass, 0x5a5a5a5a);
}

parts_test(contexts, a_receive_from_an_endpoint_takes_any_of_its_contexts)
{
	struct scalable scalable;
	struct lane *first = &scalable.lanes[0], *second = &scalable.lanes[1];

	scalable_open(&scalable, FI_SOURCE);

	struct region *region = region_new(scalable.node, 8);

	/* As MPICH and Open MPI do: the source of a receive names no context, or the receiver's. */
	post(fi_recv(first->receive, NULL, 0, NULL, scalable.self, first));
	post(fi_inject(second->transmit, NULL, 0, second->peer));
	check_equal(await(first->cq, first).source, scalable.self);
	post(fi_recv(second->receive, NULL, 0, NULL, first->peer, second));
	post(fi_inject(first->transmit, NULL, 0, first->peer));
	await(second->cq, second);

	post(fi_writedata(first->transmit, "written", 8, NULL, 5, first->peer,
			  region->remote.address, region->remote.key, region));
	check_equal(await(second->cq, NULL).data, 5);
	await(first->cq, region);
	check(!strcmp((char *)region->memory, "written"));
}

parts_test(contexts, a_context_has_one_direction_and_opens_once_at_a_time)
{
	struct scalable scalable;
	struct lane *first = &scalable.lanes[0], *second = &scalable.lanes[1];
	struct fid_ep *other;

	scalable_open(&scalable, 0);
	check_equal(fi_close(&scalable.ep->fid), -FI_EBUSY);
	check_equal(fi_tx_context(scalable.ep, 0, NULL, &other, NULL), -FI_EBUSY);
	check_equal(fi_rx_context(scalable.ep, CONTEXTS, NULL, &other, NULL), -FI_EINVAL);
	check_equal(fi_inject(scalable.ep, NULL, 0, scalable.self), -FI_EOPNOTSUPP);
	check_equal(fi_inject(first->receive, NULL, 0, scalable.self), -FI_EOPNOTSUPP);
	check_equal(fi_recv(first->transmit, NULL, 0, NULL, 0, NULL), -FI_EOPNOTSUPP);
	check_equal(fi_scalable_ep_bind(scalable.ep, &first->cq->fid, FI_RECV), -FI_EINVAL);

	check_ok(fi_srx_context(scalable.node->domain, NULL, &other, NULL));
	check_equal(fi_scalable_ep_bind(scalable.ep, &other->fid, 0), -FI_EINVAL);
	check_ok(fi_close(&other->fid));

	/* What was posted goes with the context. */
	post(fi_recv(second->receive, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	part_close(&second->receive->fid);
	part_close(&second->transmit->fid);
	lane_open(&scalable, second);
	post(fi_recv(second->receive, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(2)));
	post(fi_inject(first->transmit, NULL, 0, first->peer));
	await(second->cq, CONTEXT(2));
}

parts_test(contexts, a_closed_receive_context_leaves_its_buffers_alone)
{
	struct scalable scalable;
	struct lane *first = &scalable.lanes[0], *second = &scalable.lanes[1];
	char *released = buffer_new(8), *room = buffer_new(8);

	scalable_open(&scalable, 0);
	post(fi_recv(second->receive, released, 8, NULL, FI_ADDR_UNSPEC, released));
	part_close(&second->receive->fid);
	post(fi_inject(first->transmit, "message", 8, first->peer));

	check_ok(fi_rx_context(scalable.ep, 1, NULL, &second->receive, NULL));
	part_keep(&second->receive->fid);
	check_ok(fi_ep_bind(second->receive, &second->cq->fid, FI_RECV));
	check_ok(fi_enable(second->receive));
	post(fi_recv(second->receive, room, 8, NULL, FI_ADDR_UNSPEC, room));
	await(second->cq, room);
	check(!strcmp(room, "message"));
	check_filled(released, 8, 0);
}

parts_test(contexts, a_closed_transmit_context_sends_its_injects_and_no_released_buffer)
{
	struct scalable scalable;
	struct lane *first = &scalable.lanes[0], *second = &scalable.lanes[1];
	char *released = buffer_patterned(MIB, 1), *room = buffer_new(MIB);
	struct completion outcome;

	scalable_open(&scalable, 0);
	post(fi_tsend(first->transmit, released, MIB, NULL, first->peer, 1, released));
	post(fi_tinject(first->transmit, NULL, 0, first->peer, 2));
	post(fi_trecv(second->receive, NULL, 0, NULL, FI_ADDR_UNSPEC, 2, 0, second));
	await(second->cq, second);
	post(fi_tinject(first->transmit, NULL, 0, first->peer, 3));
	part_close(&first->transmit->fid);
	memset(released, 0xee, MIB);

	post(fi_trecv(second->receive, NULL, 0, NULL, FI_ADDR_UNSPEC, 3, 0, second));
	await(second->cq, second);

	/* The open direction still works, once the peer has heard of the break. */
	post(fi_recv(first->receive, NULL, 0, NULL, FI_ADDR_UNSPEC, first));
	do {
		struct fi_msg message = {.addr = second->peer, .context = second};

		post(fi_sendmsg(second->transmit, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE));
		outcome = await_any(second->cq);
	} while (outcome.error);
	await(first->cq, first);

	post(fi_trecv(second->receive, room, MIB, NULL, FI_ADDR_UNSPEC, 1, 0, room));
	check_ok(fi_cancel(&second->receive->fid, room));
	await_error(second->cq, room, FI_ECANCELED);
	check_filled(room, MIB, 0);
}

parts_test(contexts, a_context_says_which_attributes_it_got)
{
	struct scalable scalable;
	struct lane *lane = &scalable.lanes[0];
	struct fi_tx_attr transmit = {.op_flags = FI_DELIVERY_COMPLETE, .msg_order = FI_ORDER_RAW};
	struct fi_rx_attr narrow = {.caps = FI_MSG | FI_RECV}, receive = {0};

	scalable_open(&scalable, 0);

	const struct fi_info *info = scalable.node->info;

	part_close(&lane->transmit->fid);
	check_ok(fi_tx_context(scalable.ep, 0, &transmit, &lane->transmit, NULL));
	part_keep(&lane->transmit->fid);
	check_equal(transmit.caps, info->tx_attr->caps);
	check_equal(transmit.op_flags, FI_DELIVERY_COMPLETE);
	check_equal(transmit.msg_order, info->tx_attr->msg_order | FI_ORDER_RAW);
	check_equal(transmit.inject_size, info->tx_attr->inject_size);
	check_equal(transmit.size, info->tx_attr->size);
	check_equal(transmit.rma_iov_limit, info->tx_attr->rma_iov_limit);

	part_close(&lane->receive->fid);
	check_ok(fi_rx_context(scalable.ep, 0, &narrow, &lane->receive, NULL));
	check_equal(narrow.caps, FI_MSG | FI_RECV);
	check_ok(fi_close(&lane->receive->fid));

	/* The next one inherits from the endpoint, not from the one that had its index. */
	check_ok(fi_rx_context(scalable.ep, 0, &receive, &lane->receive, NULL));
	part_keep(&lane->receive->fid);
	check_equal(receive.caps, info->rx_attr->caps);
	check_equal(receive.size, info->rx_attr->size);
	check_equal(receive.iov_limit, info->rx_attr->iov_limit);
}

static void ask_for_sharing(struct fi_info *hints)
{
	hints->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;
	hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
}

parts_test(contexts, endpoints_share_receives_and_each_completes_its_own_messages)
{
	struct node *node = node_open(NULL);
	struct fi_info *info = info_get(&(struct options){.adjust = ask_for_sharing});
	struct fid_ep *shared, *eps[2];
	struct fid_stx *transmit;
	struct fid_cq *cqs[2];
	fi_addr_t to[2], sender = node_insert(node, &node->name);

	check_ok(fi_stx_context(node->domain, info->tx_attr, &transmit, NULL));
	part_keep(&transmit->fid);
	check_ok(fi_srx_context(node->domain, info->rx_attr, &shared, NULL));
	part_keep(&shared->fid);
	check_equal(fi_recv(shared, NULL, 0, NULL, sender, NULL), -FI_EOPBADSTATE);
	for (int i = 0; i < 2; i++) {
		cqs[i] = part_cq(node, FI_WAIT_NONE, NULL);
		eps[i] = part_endpoint(node, info, node->av, cqs[i]);
		check_ok(fi_ep_bind(eps[i], &transmit->fid, 0));
		check_ok(fi_ep_bind(eps[i], &shared->fid, 0));
		check_ok(fi_enable(eps[i]));
		to[i] = insert_name(node->av, &eps[i]->fid);
	}
	fi_freeinfo(info);
	check_equal(fi_close(&shared->fid), -FI_EBUSY);
	check_equal(fi_inject(shared, NULL, 0, 0), -FI_EOPNOTSUPP);

	for_few_sizes (size) {
		for (int i = 0; i < 2; i++) {
			void *room = buffer_new(size);

			in_case("%zu bytes to endpoint %d", size, i);
			post(fi_tsend(node->ep, buffer_patterned(size, i), size, NULL, to[i], 4,
				      node));
			post(fi_trecv(shared, room, size, NULL, i ? sender : FI_ADDR_UNSPEC, 4, 0,
				      room));
			check_equal(await(cqs[i], room).size, size);
			check_pattern(room, size, i);
			await(node->send_cq, node);
		}
	}

	/* The receives outlast an endpoint. */
	post(fi_recv(shared, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	post(fi_recv(shared, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(2)));
	part_close(&eps[0]->fid);
	post(fi_inject(node->ep, NULL, 0, to[1]));
	await(cqs[1], CONTEXT(1));
	check_ok(fi_cancel(&shared->fid, CONTEXT(2)));
	await_error(cqs[1], CONTEXT(2), FI_ECANCELED);
}

parts_test(contexts, a_shared_context_takes_receives_before_it_has_an_endpoint)
{
	struct node *node = node_open(NULL);
	struct fi_info *info = info_get(&(struct options){.adjust = ask_for_sharing});
	struct fid_cq *cq = part_cq(node, FI_WAIT_NONE, NULL);
	struct fid_ep *shared, *ep;

	info->ep_attr->tx_ctx_cnt = 1;
	check_ok(fi_srx_context(node->domain, info->rx_attr, &shared, NULL));
	part_keep(&shared->fid);
	post(fi_recv(shared, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	ep = part_endpoint(node, info, node->av, cq);
	fi_freeinfo(info);
	check_ok(fi_ep_bind(ep, &shared->fid, 0));
	check_ok(fi_enable(ep));
	post(fi_inject(node->ep, NULL, 0, insert_name(node->av, &ep->fid)));
	await(cq, CONTEXT(1));
}

static void *close_endpoint(void *fid)
{
	part_close(fid);
	return NULL;
}

/* A peek that finds nothing is reported at once, to one of the endpoints. Returns to which. */
static int peek_in_vain(struct fid_ep *shared, struct fid_cq *cqs[2])
{
	struct fi_msg_tagged peek = {.addr = FI_ADDR_UNSPEC, .context = CONTEXT(1)};
	struct completion completion;

	check_ok(fi_trecvmsg(shared, &peek, FI_PEEK | FI_COMPLETION));
	if (completion_take(cqs[0], &completion))
		return 0;
	check(completion_take(cqs[1], &completion));
	return 1;
}

/* The closing endpoint waits to deliver an inject to one that is not yet enabled. */
parts_test(contexts, shared_receives_are_served_while_an_endpoint_closes)
{
	struct options safe = {.threading = FI_THREAD_SAFE};
	struct node *node = node_open(&safe);
	struct node *late = node_open(&(struct options){.disabled = true, .unpolled = true});
	struct fid_ep *shared, *eps[2];
	struct fid_cq *cqs[2];
	pthread_t closer;

	safe.adjust = ask_for_sharing;

	struct fi_info *info = info_get(&safe);

	info->ep_attr->tx_ctx_cnt = 1;
	check_ok(fi_srx_context(node->domain, info->rx_attr, &shared, NULL));
	part_keep(&shared->fid);
	for (int i = 0; i < 2; i++) {
		cqs[i] = part_cq(node, FI_WAIT_NONE, NULL);
		eps[i] = part_endpoint(node, info, node->av, cqs[i]);
		check_ok(fi_ep_bind(eps[i], &shared->fid, 0));
		check_ok(fi_enable(eps[i]));
	}
	fi_freeinfo(info);
	post(fi_inject(eps[0], NULL, 0, node_insert(node, &late->name)));
	check_equal(peek_in_vain(shared, cqs), 0);
	check_ok(pthread_create(&closer, NULL, close_endpoint, &eps[0]->fid));
	wait_until(peek_in_vain(shared, cqs) == 1);
	check_ok(fi_enable(late->ep));
	check_ok(pthread_join(closer, NULL));
}
