/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The spellings of the atomic calls, and atomicity among peers, links and endpoints. */
#include "transfer.h"

#include <complex.h>

#define MOST 512 /* words in one operation */

static void cut(struct fi_ioc *pieces, size_t piece_count, uint64_t *words, size_t count)
{
	for (size_t i = 0; i < piece_count; i++) {
		size_t taken = i + 1 == piece_count ? count : count / 3;

		pieces[i] = (struct fi_ioc){words, taken};
		words += taken;
		count -= taken;
	}
}

static void check_multiples(const uint64_t *words, size_t count, uint64_t factor)
{
	for (size_t i = 0; i < count; i++)
		check_equal(words[i], (i + 1) * factor);
}

/* Each call adds the operands to the target once more, but for the two that compare. */
static void call_in_every_form(struct pair pair, size_t count)
{
	struct region *region = region_new(pair.b, (MOST + 1) * sizeof(uint64_t));
	uint64_t address = region->remote.address, key = region->remote.key;
	uint64_t *target = (uint64_t *)region->memory;
	uint64_t operand[MOST], compare[MOST], result[MOST];
	struct fi_ioc operands[4], compares[2], results[3];
	struct fi_rma_ioc halves[] = {{address, count / 2, key},
				      {address + count / 2 * 8, count - count / 2, key}};
	struct fi_msg_atomic message = {operands, NULL,	     4,	     pair.to_b, halves,
					2,	  FI_UINT64, FI_SUM, target,	0};
	struct fid_cq *cq = pair.a->send_cq;
	struct fid_ep *ep = pair.a->ep;

	in_case("mode %d, %zu words", pair.b->options.mode, count);
	for (size_t i = 0; i < count; i++) {
		operand[i] = i + 1;
		compare[i] = 4 * (i + 1);
	}
	cut(operands, 4, operand, count);
	cut(compares, 2, compare, count);
	cut(results, 3, result, count);

	check_ok(fi_atomicv(ep, operands, NULL, 4, pair.to_b, address, key, FI_UINT64, FI_SUM,
			    target));
	check_equal(await(cq, target).flags, FI_ATOMIC | FI_WRITE);
	check_ok(fi_atomicmsg(ep, &message, 0));
	await(cq, target);
	check_ok(fi_fetch_atomicv(ep, operands, NULL, 4, results, NULL, 3, pair.to_b, address, key,
				  FI_UINT64, FI_SUM, target));
	check_equal(await(cq, target).flags, FI_ATOMIC | FI_READ);
	check_multiples(result, count, 2);
	check_ok(fi_fetch_atomicmsg(ep, &message, results, NULL, 3, 0));
	await(cq, target);
	check_multiples(result, count, 3);

	check_ok(fi_compare_atomicv(ep, operands, NULL, 4, compares, NULL, 2, results, NULL, 3,
				    pair.to_b, address, key, FI_UINT64, FI_CSWAP, target));
	check_equal(await(cq, target).flags, FI_ATOMIC | FI_READ);
	check_multiples(result, count, 4);
	check_multiples(target, count, 1);
	message.op = FI_CSWAP_GT;
	memset(operand, 0, sizeof(operand));
	check_ok(fi_compare_atomicmsg(ep, &message, compares, NULL, 2, results, NULL, 3, 0));
	await(cq, target);
	check_multiples(result, count, 1);
	check_filled(target, region->size, 0);
}

api_test(atomic, vectors_and_messages_up_to_the_largest_count)
{
	for_each_mode (mode) {
		struct pair pair = pair_open(&(struct options){.mode = mode});

		call_in_every_form(pair, 1);
		call_in_every_form(pair, 11);
		call_in_every_form(pair, MOST);
	}
}

api_test(atomic, an_injected_one_is_copied_at_once_and_may_carry_data)
{
	struct pair pair = pair_open(&(struct options){.counters = true});
	struct region *region = region_new(pair.b, sizeof(uint64_t));
	uint64_t word = 3, old = 0;
	struct completion done;

	check_ok(fi_inject_atomic(pair.a->ep, &word, 1, pair.to_b, region->remote.address,
				  region->remote.key, FI_UINT64, FI_SUM));
	word = 4;
	start(FETCH_ADD, pair.a, pair.to_b, &word, sizeof(word), .remote = region->remote,
	      .result = &old, .flags = FI_INJECT, .context = &old);
	word = 5;
	await(pair.a->send_cq, &old);
	await_count(pair.a->counters[WRITES], 1);
	run(ADD, pair, &word, sizeof(word), .remote = region->remote, .flags = FI_REMOTE_CQ_DATA,
	    .data = 77);
	done = await(pair.b->receive_cq, NULL);
	check_equal(done.flags, FI_ATOMIC | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
	check_equal(done.data, 77);
	check_equal(*(uint64_t *)region->memory, 12);
}

#define TARGETS 2
#define INITIATORS 2
#define BATCH 25

/* The processor can update the first two in one step, and the last it cannot. */
struct totals {
	uint64_t tickets;
	double real;
	long double complex wide;
};

static size_t batches(void)
{
	return on_verbs() && !long_forms() ? 2 : 100;
}

static void add_to_totals(struct process *parent, long unused)
{
	static const struct totals ones = {1, 1, 1 + I};
	struct node *node = node_open(&(struct options){.mode = SCALABLE});
	uint64_t tickets[BATCH * TARGETS], sum = 0;
	fi_addr_t targets[TARGETS];

	for (int i = 0; i < TARGETS; i++)
		targets[i] = process_connect(parent, node);
	process_meet(parent);
	for (size_t batch = 0; batch < batches(); batch++) {
		for (size_t i = 0; i < COUNT_OF(tickets); i++) {
			fi_addr_t to = targets[i % TARGETS];

			check_ok(fi_fetch_atomic(node->ep, &ones.tickets, 1, NULL, &tickets[i],
						 NULL, to, 0, 1, FI_UINT64, FI_SUM, NULL));
			check_ok(fi_atomic(node->ep, &ones.real, 1, NULL, to,
					   offsetof(struct totals, real), 1, FI_DOUBLE, FI_SUM,
					   NULL));
			check_ok(fi_atomic(node->ep, &ones.wide, 1, NULL, to,
					   offsetof(struct totals, wide), 1, FI_LONG_DOUBLE_COMPLEX,
					   FI_SUM, NULL));
		}
		await_many(node->send_cq, 3 * COUNT_OF(tickets));
		for (size_t i = 0; i < COUNT_OF(tickets); i++)
			sum += tickets[i];
	}
	process_tell(parent, &sum, sizeof(sum));
}

/* This thread serves one target and the provider's the other. On verbs, one peer comes by shm. */
api_test(atomic, no_update_is_lost_among_peers_links_and_endpoints)
{
	uint64_t count = batches() * BATCH * TARGETS * INITIATORS, sum = 0;
	struct totals *totals = buffer_new(sizeof(*totals));
	struct process *children[INITIATORS];
	struct node *targets[TARGETS];

	children[0] = process_start(add_to_totals, 0);
	setenv("FI_WEFT_LINKS", "shm", 1);
	children[1] = process_start(add_to_totals, 0);
	setenv("FI_WEFT_LINKS", on_tcp() ? "shm,tcp" : "shm,verbs", 1);
	for (int t = 0; t < TARGETS; t++) {
		targets[t] = node_open(&(struct options){.mode = SCALABLE, .unpolled = t});
		region_open_keyed(targets[t], totals, sizeof(*totals), REMOTE_ACCESS, 1);
		for (int i = 0; i < INITIATORS; i++)
			process_connect(children[i], targets[t]);
	}
	for (int i = 0; i < INITIATORS; i++)
		process_meet(children[i]);
	for (int i = 0; i < INITIATORS; i++) {
		uint64_t part;

		process_hear(children[i], &part, sizeof(part));
		process_join(children[i]);
		sum += part;
	}
	nodes_close();
	check_equal(totals->tickets, count);
	check_equal(sum, count * (count - 1) / 2);
	check(totals->real == (double)count);
	check(totals->wide == (long double)count * (1 + I));
}

#define CROWD 4

struct crowd {
	struct pair pairs[CROWD];
	struct remote remotes[CROWD];
};

static void add_through_own_endpoint(void *argument, size_t index)
{
	const struct crowd *crowd = argument;
	uint64_t ones[MOST];

	for (size_t i = 0; i < MOST; i++)
		ones[i] = 1;
	for (size_t i = 0; i < 4 * batches(); i++)
		run(ADD, crowd->pairs[index], ones, sizeof(ones), .remote = crowd->remotes[index]);
}

/* Each thread is its own target, so that all of them work on the same words at once. */
api_test(atomic, no_update_is_lost_among_threads_with_a_domain_each)
{
	uint64_t *words = buffer_new(MOST * sizeof(*words));
	struct crowd crowd;

	for (int i = 0; i < CROWD; i++) {
		struct node *node = node_open(&(struct options){.mode = i % 2});

		crowd.pairs[i] = (struct pair){node, node, 0, node_insert(node, &node->name)};
		crowd.remotes[i] =
			region_open(node, words, MOST * sizeof(*words), REMOTE_ACCESS)->remote;
	}
	threads_run(CROWD, add_through_own_endpoint, &crowd);
	for (size_t i = 0; i < MOST; i++)
		check_equal(words[i], 4 * batches() * CROWD);
}
