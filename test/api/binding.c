/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Orders of calls that the manuals do not promise, but which other providers take and clients use.
 */
#include "parts.h"

#include <pthread.h>
#include <stdatomic.h>

static struct fid_stx *open_transmit_context(struct node *node)
{
	struct fid_stx *shared;

	check_ok(fi_stx_context(node->domain, NULL, &shared, NULL));
	return shared;
}

parts_test(binding, counters_and_a_transmit_context_may_come_after_traffic)
{
	for_each_mode (mode) {
		struct node *target =
			node_open(&(struct options){.mode = mode, .extra_caps = FI_RMA_EVENT});
		struct pair pair = pair_join(node_open(&(struct options){.mode = mode}), target);
		struct fid_cntr *writes = part_counter(pair.a, FI_WAIT_UNSPEC, NULL);
		struct fid_cntr *landed = part_counter(target, FI_WAIT_UNSPEC, NULL);
		struct fid_stx *shared = open_transmit_context(pair.a);
		struct remote remote = region_new(target, 64 * KIB)->remote;
		void *bytes = buffer_new(64 * KIB);

		/* The first half earns direct access, of which a remote counter would not hear. */
		for (int i = 0; i < 16; i++) {
			if (i == 8) {
				check_ok(fi_ep_bind(pair.a->ep, &shared->fid, 0));
				check_ok(fi_ep_bind(pair.a->ep, &writes->fid, FI_WRITE));
				check_ok(fi_ep_bind(target->ep, &landed->fid, FI_REMOTE_WRITE));
				check_ok(fi_close(&shared->fid));
			}
			post(fi_write(pair.a->ep, bytes, 64 * KIB, NULL, pair.to_b, remote.address,
				      remote.key, bytes));
			await(pair.a->send_cq, bytes);
			pair_settle(&pair);
		}
		await_count(landed, 8);
		check_equal(fi_cntr_read(writes), 8);
		check_equal(fi_cntr_read(landed), 8);
		for (struct node **node = &pair.a; node <= &pair.b; node++) {
			check_ok(fi_close(&(*node)->ep->fid));
			(*node)->ep = NULL;
		}
	}
}

struct sender {
	struct fid_ep *ep;
	fi_addr_t self;
	atomic_ulong rounds;
	atomic_bool stop;
};

static void *send_until_stopped(void *argument)
{
	struct sender *sender = argument;

	for (; !sender->stop; sender->rounds++) {
		post(fi_recv(sender->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
		post(sender->rounds & 1 ? fi_inject(sender->ep, NULL, 0, sender->self)
					: fi_send(sender->ep, NULL, 0, NULL, sender->self, NULL));
		sched_yield();
	}
	return NULL;
}

static void let_send(struct sender *sender)
{
	unsigned long rounds = sender->rounds;

	wait_until(sender->rounds > rounds + 10);
}

parts_test(binding, a_late_one_is_safe_beside_the_posts_of_another_thread)
{
	struct node *node = node_open(&(struct options){.threading = FI_THREAD_SAFE,
							.progress = FI_PROGRESS_AUTO,
							.send_flags = FI_DELIVERY_COMPLETE});
	struct fid_cntr *sends = part_counter(node, FI_WAIT_NONE, NULL);
	struct fid_cq *cq = part_cq(node, FI_WAIT_NONE, NULL);
	struct sender sender = {.ep = part_endpoint(node, node->info, node->av, NULL)};
	pthread_t thread;

	check_ok(fi_enable(sender.ep));
	sender.self = insert_name(node->av, &sender.ep->fid);
	check_ok(pthread_create(&thread, NULL, send_until_stopped, &sender));
	let_send(&sender);
	check_ok(fi_ep_bind(sender.ep, &sends->fid, FI_SEND));

	/* One may have been under way. */
	unsigned long uncounted = sender.rounds + 1;

	let_send(&sender);
	check_ok(fi_ep_bind(sender.ep, &cq->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION));
	let_send(&sender);
	sender.stop = true;
	check_ok(pthread_join(thread, NULL));
	await_count(sends, sender.rounds - uncounted);
	check(fi_cntr_read(sends) <= sender.rounds);
	check_equal(fi_cntr_readerr(sends), 0);
}

parts_test(binding, a_late_queue_is_as_selective_as_it_was_bound)
{
	struct node *node = node_open(NULL);
	struct fid_cq *cq = part_cq(node, FI_WAIT_NONE, NULL);
	struct fid_ep *ep = part_endpoint(node, node->info, node->av, NULL);

	check_ok(fi_enable(ep));
	check_ok(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_SELECTIVE_COMPLETION));
	check_ok(fi_ep_bind(ep, &cq->fid, FI_RECV));
	post(fi_recv(ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	post(fi_send(ep, NULL, 0, NULL, insert_name(node->av, &ep->fid), CONTEXT(2)));
	await(cq, CONTEXT(1));
	check_quiet(cq);
}

parts_test(binding, one_that_changes_nothing_succeeds)
{
	struct node *node = node_open(&(struct options){.counters = true});
	struct fid_cq *cq = part_cq(node, FI_WAIT_NONE, NULL);
	struct pair pair = pair_join(node, node);

	check_ok(fi_ep_bind(node->ep, &node->av->fid, 0));
	check_ok(fi_ep_bind(node->ep, &node->send_cq->fid, FI_TRANSMIT));
	check_ok(fi_ep_bind(node->ep, &node->counters[SENDS]->fid, FI_SEND));
	check_ok(fi_ep_bind(node->ep, &cq->fid, 0));
	check_equal(fi_ep_bind(node->ep, &cq->fid, FI_RECV), -FI_EINVAL);
	check_equal(fi_ep_bind(node->ep, &node->counters[READS]->fid, FI_SEND), -FI_EINVAL);
	check_equal(
		fi_ep_bind(node->ep, &node->send_cq->fid, FI_TRANSMIT | FI_SELECTIVE_COMPLETION),
		-FI_EINVAL);
	pair_settle(&pair);
	check_equal(fi_cntr_read(node->counters[SENDS]), 1);

	struct region *region = region_new(node, 8);
	struct fid_cntr *counter = part_counter(node, FI_WAIT_NONE, NULL);

	check_ok(fi_mr_bind(region->mr, &counter->fid, FI_REMOTE_WRITE));
	check_ok(fi_mr_bind(region->mr, &counter->fid, REMOTE_ACCESS));
	check_equal(fi_mr_bind(region->mr, &node->counters[READS]->fid, FI_REMOTE_READ),
		    -FI_EINVAL);
	region_close(region);
}

parts_test(binding, an_event_queue_that_is_not_in_use_may_be_replaced)
{
	struct node *node = node_open(NULL);
	struct fid_eq *first = part_eq(node, FI_WAIT_NONE, NULL);
	struct fid_eq *second = part_eq(node, FI_WAIT_NONE, NULL);
	struct fid_ep *ep = part_endpoint(node, node->info, node->av, NULL);

	check_ok(fi_ep_bind(ep, &first->fid, 0));
	check_ok(fi_ep_bind(ep, &second->fid, 0));
	check_ok(fi_ep_bind(ep, &second->fid, 0));
	part_close(&first->fid);
	check_equal(fi_close(&second->fid), -FI_EBUSY);
}

parts_test(binding, a_receive_may_be_posted_before_the_endpoint_is_enabled)
{
	struct node *node = node_open(NULL);
	struct fid_cq *cq = part_cq(node, FI_WAIT_NONE, NULL);
	struct fid_ep *ep = part_endpoint(node, node->info, node->av, cq);
	uint64_t sent = 7, received = 0;

	check_ok(fi_recv(ep, &received, sizeof(received), NULL, node_insert(node, &node->name),
			 &received));
	check_ok(fi_enable(ep));
	post(fi_inject(node->ep, &sent, sizeof(sent), insert_name(node->av, &ep->fid)));
	await(cq, &received);
	check_equal(received, sent);
}

parts_test(binding, an_endpoint_that_never_connected_may_be_shut_down)
{
	struct node *node = node_open(NULL);
	struct fi_info *info =
		info_get(&(struct options){.caps = FI_MSG, .adjust = ask_for_connections});

	check_ok(fi_shutdown(part_endpoint(node, info, NULL, NULL), 0));
	fi_freeinfo(info);
}

parts_test(binding, a_poll_set_may_close_before_its_members)
{
	struct node *node = node_open(NULL);
	struct fid_cq *cq = part_cq(node, FI_WAIT_NONE, NULL);
	struct fid_poll *set;

	/* Through the tables, since the headers of 2.x warn of these calls. */
	check_ok(node->domain->ops->poll_open(node->domain, NULL, &set));
	check_ok(set->ops->poll_add(set, &cq->fid, 0));
	check_ok(fi_close(&set->fid));
	part_close(&cq->fid);
}

parts_test(binding, an_event_queue_needs_no_attributes_and_no_flag_to_be_written)
{
	struct node *node = node_open(NULL);
	struct fi_eq_entry entry = {.data = 7};
	struct fid_eq *eq;
	uint32_t type;

	check_ok(fi_eq_open(node->fabric, NULL, &eq, NULL));
	part_keep(&eq->fid);
	check_equal(fi_eq_write(eq, FI_NOTIFY, &entry, sizeof(entry), 0), sizeof(entry));
	entry.data = 0;
	check_equal(fi_eq_sread(eq, &type, &entry, sizeof(entry), PATIENCE_MS, 0), sizeof(entry));
	check_equal(entry.data, 7);
}
