/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Triggered operations and deferred work. */
#include "parts.h"

#include <rdma/fi_trigger.h>

static const struct options triggering = {.extra_caps = FI_TRIGGER, .counters = true};

static struct fi_triggered_context when(struct fid_cntr *counter, size_t threshold)
{
	return (struct fi_triggered_context){.event_type = FI_TRIGGER_THRESHOLD,
					     .trigger.threshold = {counter, threshold}};
}

static void send_triggered(const struct pair *pair, int *word, struct fi_triggered_context *context)
{
	struct iovec iov = {word, sizeof(*word)};

	check_ok(fi_sendmsg(pair->a->ep, &(struct fi_msg){&iov, NULL, 1, pair->to_b, context, 0},
			    FI_TRIGGER));
}

static int receive_word(struct node *node)
{
	int word;

	post(fi_recv(node->ep, &word, sizeof(word), NULL, FI_ADDR_UNSPEC, &word));
	await(node->receive_cq, &word);
	return word;
}

parts_test(triggers, they_start_in_the_order_of_their_thresholds_and_read_their_buffers_then)
{
	static const size_t thresholds[] = {3, 2, 3, 1, 9};
	static const int order[] = {3, 1, 0, 2};
	struct pair pair = pair_open(&triggering);
	struct fid_cntr *counter = part_counter(pair.a, FI_WAIT_NONE, NULL);
	struct fi_triggered_context contexts[5];
	int words[5] = {0};

	for (int i = 0; i < 5; i++) {
		contexts[i] = when(counter, thresholds[i]);
		send_triggered(&pair, &words[i], &contexts[i]);
		words[i] = 100 + i;
	}
	check_ok(fi_cntr_adderr(counter, 5));
	pair_settle(&pair);
	check_equal(fi_close(&counter->fid), -FI_EBUSY);
	check_ok(fi_cntr_add(counter, 8));
	for (int i = 0; i < 4; i++) {
		check_equal(receive_word(pair.b), 100 + order[i]);
		await(pair.a->send_cq, &contexts[order[i]]);
	}

	in_case("a threshold that has been reached");
	contexts[0] = when(counter, 8);
	send_triggered(&pair, &words[0], &contexts[0]);
	await(pair.a->send_cq, &contexts[0]);
	check_ok(fi_cancel(&pair.a->ep->fid, &contexts[4]));
	await_error(pair.a->send_cq, &contexts[4], FI_ECANCELED);
	check_equal(fi_cntr_readerr(pair.a->counters[SENDS]), 1);
}

api_test(triggers, a_chain_runs_while_its_application_makes_no_call)
{
	struct options idle = triggering;

	idle.unpolled = true;

	struct node *relay = node_open(&idle);
	struct pair pair = pair_join(relay, node_open(NULL));
	struct region *region = region_new(pair.b, 16);
	struct remote at = region->remote;
	struct fi_triggered_context write = when(relay->counters[RECEIVES], 1);
	struct fi_triggered_context add = when(relay->counters[WRITES], 1);
	struct fi_triggered_context notify = when(relay->counters[READS], 1);
	uint64_t word, one = 1, old;
	struct fid_ep *alias = NULL;

	check_ok(fi_ep_alias(relay->ep, &alias, FI_TRANSMIT | FI_TRIGGER));
	check_ok(fi_send(alias, &old, sizeof(int), NULL, pair.to_b, &notify));
	check_ok(fi_fetch_atomic(alias, &one, 1, NULL, &old, NULL, pair.to_b, at.address, at.key,
				 FI_UINT64, FI_SUM, &add));
	check_ok(fi_write(alias, &word, 8, NULL, pair.to_b, at.address, at.key, &write));
	check_ok(fi_close(&alias->fid));
	check_ok(fi_recv(relay->ep, &word, 8, NULL, FI_ADDR_UNSPEC, NULL));
	post(fi_inject(pair.b->ep, &(uint64_t){41}, 8, pair.to_a));
	check_equal(receive_word(pair.b), 41);
	check_equal(*(uint64_t *)region->memory, 42);
	/* Only this gives the buffers on the stack back. */
	await_count(relay->counters[SENDS], 1);
}

parts_test(triggers, one_that_cannot_start_fails_and_one_that_waits_goes_with_its_endpoint)
{
	struct pair pair = pair_open(&triggering);
	struct fid_cntr *counter = part_counter(pair.a, FI_WAIT_NONE, NULL);
	struct fi_triggered_context lost = when(counter, 1), late = when(counter, 2);
	struct fi_triggered_context foreign = when(pair.b->counters[SENDS], 1);
	int word = 0;

	check_equal(fi_sendmsg(pair.a->ep, &(struct fi_msg){.context = &foreign}, FI_TRIGGER),
		    -FI_EINVAL);
	send_triggered(&pair, &word, &late);
	pair.to_b++;
	send_triggered(&pair, &word, &lost);
	check_ok(fi_cntr_set(counter, 1));
	await_error(pair.a->send_cq, &lost, FI_EINVAL);
	check_ok(fi_close(&pair.a->ep->fid));
	pair.a->ep = NULL;
	check_ok(fi_cntr_set(counter, 2));
	check_quiet(pair.a->send_cq);
}

parts_test(triggers, more_fall_due_at_once_than_a_peer_accepts)
{
	struct pair pair = pair_open(&(struct options){.selective = true, .counters = true});
	struct fid_cntr *counter = part_counter(pair.a, FI_WAIT_NONE, NULL);
	struct fi_triggered_context context = when(counter, 1);
	size_t count = pair.a->info->tx_attr->size + 200;
	int word = 0;

	for (size_t i = 0; i < count; i++)
		send_triggered(&pair, &word, &context);
	check_ok(fi_cntr_add(counter, 1));
	await_count(pair.a->counters[SENDS], count);
	check_equal(fi_cntr_readerr(pair.a->counters[SENDS]), 0);
}

parts_test(triggers, deferred_work_counts_errors_and_reports_only_to_its_own_counter)
{
	struct pair pair = pair_open(&triggering);
	struct fid *domain = &pair.a->domain->fid;
	struct fid_cntr *start = part_counter(pair.a, FI_WAIT_NONE, NULL);
	struct fid_cntr *done = part_counter(pair.a, FI_WAIT_UNSPEC, NULL);
	int word = 7;
	struct iovec iov = {&word, sizeof(word)};
	struct fi_op_msg send = {pair.a->ep, {&iov, NULL, 1, pair.to_b, NULL, 0}, 0};
	struct fi_op_cntr add = {done, 10};
	struct fi_deferred_work first = {.threshold = 2,
					 .triggering_cntr = start,
					 .completion_cntr = done,
					 .op_type = FI_OP_SEND,
					 .op.msg = &send};
	struct fi_deferred_work second = {.threshold = 1,
					  .triggering_cntr = done,
					  .op_type = FI_OP_CNTR_ADD,
					  .op.cntr = &add};
	struct fi_deferred_work cancelled = first, flushed = first, uncounted = first;

	flushed.threshold = 3;
	uncounted.completion_cntr = NULL;
	check_ok(fi_control(domain, FI_QUEUE_WORK, &first));
	check_ok(fi_control(domain, FI_QUEUE_WORK, &second));
	check_ok(fi_control(domain, FI_QUEUE_WORK, &cancelled));
	check_ok(fi_control(domain, FI_QUEUE_WORK, &flushed));
	check_ok(fi_control(domain, FI_QUEUE_WORK, &uncounted));
	check_ok(fi_control(domain, FI_CANCEL_WORK, &cancelled));
	check_equal(fi_control(domain, FI_CANCEL_WORK, &cancelled), -FI_ENOENT);
	check_ok(fi_cntr_add(start, 1));
	check_ok(fi_cntr_adderr(start, 1));
	check_ok(fi_cntr_wait(done, 11, PATIENCE_MS));
	check_equal(receive_word(pair.b), 7);
	check_equal(receive_word(pair.b), 7);
	check_ok(fi_control(domain, FI_FLUSH_WORK, NULL));
	check_ok(fi_cntr_add(start, 1));
	pair_settle(&pair);
	check_equal(fi_cntr_read(done), 11);
	check_equal(fi_cntr_read(pair.a->counters[SENDS]), 1);
}

parts_test(triggers, a_completion_counter_stays_open_until_its_work_is_done)
{
	struct pair pair = pair_open(&triggering);
	struct fid_cntr *start = part_counter(pair.a, FI_WAIT_NONE, NULL);
	struct iovec iov = {buffer_new(MIB), MIB};
	struct fi_op_msg message = {pair.a->ep, {&iov, NULL, 1, pair.to_b, NULL, 0}, 0};
	void *other = buffer_new(MIB);

	for (int sends = 0; sends < 2; sends++) {
		struct fid_cntr *done = part_counter(pair.a, FI_WAIT_NONE, NULL);
		struct fi_deferred_work work = {.triggering_cntr = start,
						.completion_cntr = done,
						.op_type = sends ? FI_OP_SEND : FI_OP_RECV,
						.op.msg = &message};

		check_ok(fi_control(&pair.a->domain->fid, FI_QUEUE_WORK, &work));
		check_equal(fi_close(&done->fid), -FI_EBUSY);
		post(sends ? fi_recv(pair.b->ep, other, MIB, NULL, FI_ADDR_UNSPEC, NULL)
			   : fi_send(pair.b->ep, other, MIB, NULL, pair.to_a, NULL));
		await(sends ? pair.b->receive_cq : pair.b->send_cq, NULL);
		await_count(done, 1);
		part_close(&done->fid);
	}
}

parts_test(triggers, what_has_fallen_due_starts_though_its_counter_is_set_back)
{
	struct pair pair = pair_open(&triggering);
	struct fid *domain = &pair.a->domain->fid;
	struct fid_cntr *start = part_counter(pair.a, FI_WAIT_NONE, NULL);
	struct fid_cntr *gate = part_counter(pair.a, FI_WAIT_NONE, NULL);
	struct fi_triggered_context context = when(gate, 1);
	struct fi_op_cntr open = {gate, 1}, shut = {gate, 0};
	struct fi_deferred_work opening = {.threshold = 1,
					   .triggering_cntr = start,
					   .op_type = FI_OP_CNTR_ADD,
					   .op.cntr = &open};
	struct fi_deferred_work shutting = opening;
	int word = 7;

	in_case("by deferred work");
	shutting.op_type = FI_OP_CNTR_SET;
	shutting.op.cntr = &shut;
	send_triggered(&pair, &word, &context);
	check_ok(fi_control(domain, FI_QUEUE_WORK, &opening));
	check_ok(fi_control(domain, FI_QUEUE_WORK, &shutting));
	check_ok(fi_cntr_add(start, 1));
	await(pair.a->send_cq, &context);

	in_case("by the application");
	send_triggered(&pair, &word, &context);
	check_ok(fi_cntr_add(gate, 1));
	check_ok(fi_cntr_set(gate, 0));
	await(pair.a->send_cq, &context);

	in_case("its errors");
	opening.threshold = 2;
	check_ok(fi_control(domain, FI_QUEUE_WORK, &opening));
	check_ok(fi_cntr_adderr(start, 1));
	check_ok(fi_cntr_seterr(start, 0));
	await_count(gate, 1);
}

parts_test(triggers, a_shared_receive_that_never_starts_is_reported_to_an_endpoint)
{
	struct node *node = node_open(&triggering);
	struct fid_cntr *counter = part_counter(node, FI_WAIT_NONE, NULL);
	struct fi_triggered_context context = when(counter, 1);
	struct fi_msg from_nobody = {.addr = 5, .context = &context};
	struct fid_ep *shared, *eps[2];
	struct fid_cq *cqs[2];

	check_ok(fi_srx_context(node->domain, node->info->rx_attr, &shared, NULL));
	part_keep(&shared->fid);
	for (int i = 0; i < 2; i++) {
		cqs[i] = part_cq(node, FI_WAIT_NONE, NULL);
		eps[i] = part_endpoint(node, node->info, node->av, cqs[i]);
		check_ok(fi_ep_bind(eps[i], &shared->fid, 0));
		check_ok(fi_enable(eps[i]));
	}
	check_ok(fi_recvmsg(shared, &from_nobody, FI_TRIGGER));
	check_ok(fi_cancel(&shared->fid, &context));
	await_error(cqs[0], &context, FI_ECANCELED);

	check_ok(fi_recvmsg(shared, &from_nobody, FI_TRIGGER));
	part_close(&eps[0]->fid);
	check_ok(fi_cntr_add(counter, 1));
	await_error(cqs[1], &context, FI_EINVAL);
}
