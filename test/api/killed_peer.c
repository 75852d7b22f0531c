/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A peer is killed at a random moment of each kind of traffic. */
#include "trouble.h"

#include <signal.h>

#define DEPTH 6
#define PATTERN 7
/* The region's first part is only read, its second is written, and its last word is added to. */
#define PART RENDEZVOUS_SIZE
#define REGION_SIZE (2 * PART + 8)

static const enum transfer_kind kinds[] = {SEND, TAGGED_RECEIVE, WRITE, READ, ADD, FETCH_ADD};

struct operation {
	enum transfer_kind kind;
	size_t size;
	uint8_t *buffer;
	uint64_t result;
	bool open;
	size_t round;
};

/* Operations on earlier victims may still be dialling while the next one is at work. */
struct ledger {
	struct node *node;
	uint64_t random;
	struct operation *operations;
	size_t count;
	size_t open;
	size_t open_in_round;
	size_t round;
	size_t first_living; /* the round */
	size_t counts[COUNTER_KINDS][2];
};

static size_t random_size(uint64_t *random)
{
	const size_t sizes[] = {8, 3000, 12000, PART / 4, PART};

	return sizes[random_next(random) % COUNT_OF(sizes)];
}

/* Takes messages for ever, and keeps some of its own waiting for the parent's receives. */
static void victim(struct process *parent, long seed)
{
	struct node *node = node_open(NULL);
	uint8_t *memory = buffer_patterned(REGION_SIZE, PATTERN);
	struct region *region = region_open(node, memory, REGION_SIZE, REMOTE_ACCESS);
	uint8_t *sink = buffer_new(PART);
	fi_addr_t peer = process_connect(parent, node);
	uint64_t random = seed;
	struct completion done;

	process_tell(parent, &region->remote, sizeof(region->remote));
	start(RECEIVE, node, ANY, sink, PART);
	for (int i = 0; i < DEPTH; i++)
		start(TAGGED_SEND, node, peer, memory, random_size(&random),
		      .flags = FI_MATCH_COMPLETE);
	for (;;) {
		bool received;

		wait_until((received = completion_take(node->receive_cq, &done)) ||
			   completion_take(node->send_cq, &done));
		check_ok(done.error);
		if (received)
			start(RECEIVE, node, ANY, sink, PART);
		else
			start(TAGGED_SEND, node, peer, memory, random_size(&random),
			      .flags = FI_MATCH_COMPLETE);
	}
}

static enum counter_kind counter_of(enum transfer_kind kind)
{
	if (kind == SEND || kind == TAGGED_RECEIVE)
		return kind == SEND ? SENDS : RECEIVES;
	return kind == READ || kind == FETCH_ADD ? READS : WRITES;
}

static void begin(struct ledger *ledger, enum transfer_kind kind, const struct server *target)
{
	struct operation *operation = &ledger->operations[ledger->count++];
	bool atomic = kind == ADD || kind == FETCH_ADD;
	size_t size = kind == TAGGED_RECEIVE ? PART : atomic ? 8 : random_size(&ledger->random);
	bool acknowledged = kind == SEND && random_next(&ledger->random) % 2;

	*operation = (struct operation){kind, size, calloc(1, size), 0, true, ledger->round};
	check(operation->buffer);
	start(kind, ledger->node, target->address, operation->buffer, size, .context = operation,
	      .remote = target->remote, .result = &operation->result,
	      .offset = atomic ? 2 * PART : (kind == WRITE) * PART,
	      .flags = acknowledged ? FI_DELIVERY_COMPLETE : 0);
	ledger->open++;
	ledger->open_in_round++;
}

static bool take(struct ledger *ledger)
{
	struct completion done;

	if (!completion_take(ledger->node->send_cq, &done) &&
	    !completion_take(ledger->node->receive_cq, &done))
		return false;

	struct operation *operation = done.context;

	check(operation >= ledger->operations && operation < ledger->operations + ledger->count);
	check(operation->open);
	if (done.error && operation->round >= ledger->first_living)
		fail("a %s with a living peer gave \"%s\"", transfer_name(operation->kind),
		     fi_strerror(done.error));
	if (!done.error && operation->kind == READ)
		check_pattern(operation->buffer, operation->size, PATTERN);
	if (!done.error && operation->kind == TAGGED_RECEIVE)
		check_pattern(operation->buffer, done.size, PATTERN);
	free(operation->buffer);
	operation->open = false;
	ledger->open--;
	ledger->open_in_round -= operation->round == ledger->round;
	ledger->counts[counter_of(operation->kind)][!!done.error]++;
	return true;
}

#define STEPS_MAX 40
#define OPERATIONS_PER_ROUND (STEPS_MAX + DEPTH + COUNT_OF(kinds))

/* Every seventh round mixes all kinds, and so does the first. */
static enum transfer_kind choose(struct ledger *ledger)
{
	size_t turn = ledger->round % (COUNT_OF(kinds) + 1);

	return kinds[turn && !(on_verbs() && !long_forms())
			     ? turn - 1
			     : random_next(&ledger->random) % COUNT_OF(kinds)];
}

static void run_round(struct ledger *ledger, struct process *process)
{
	struct server target = {.address = process_connect(process, ledger->node)};
	size_t steps = random_next(&ledger->random) % STEPS_MAX;
	size_t first = ledger->count;

	process_hear(process, &target.remote, sizeof(target.remote));
	for (ledger->open_in_round = 0; steps; steps--) {
		wait_until((take(ledger), ledger->open_in_round < DEPTH));
		begin(ledger, choose(ledger), &target);
	}
	for (size_t polls = random_next(&ledger->random) % 64; polls; polls--)
		take(ledger);
	check_ok(kill(process->pid, SIGKILL));
	ledger->first_living++;
	for (int i = 0; i < DEPTH; i++)
		begin(ledger, choose(ledger), &target);
	process_kill(process);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		begin(ledger, kinds[i], &target);
	/* A receive that a message has matched is beyond this, and must end by itself. */
	for (size_t i = first; i < ledger->count; i++)
		if (ledger->operations[i].open && ledger->operations[i].kind == TAGGED_RECEIVE)
			fi_cancel(&ledger->node->ep->fid, &ledger->operations[i]);
}

api_test(killed_peer, each_operation_completes_once_whenever_the_peer_dies)
{
	size_t rounds = rounds_of(7, 3, 700, 70);

	trouble_begin();

	struct process *bystander = process_start(serve, 0);
	struct process *next = process_start(victim, 0);
	struct ledger ledger = {
		.node = node_open(&(struct options){.counters = true}),
		.random = random_seed(),
		.operations = buffer_new(rounds * OPERATIONS_PER_ROUND * sizeof(struct operation))};
	struct server server = server_meet(bystander, ledger.node);

	check_ok(server_echo(&server, 8, 1));
	ledger.counts[SENDS][0] = ledger.counts[RECEIVES][0] = 1;
	for (; ledger.round < rounds; ledger.round++) {
		struct process *process = next;

		in_case("round %zu of seed %llu", ledger.round, (unsigned long long)random_seed());
		if (ledger.round + 1 < rounds)
			next = process_start(victim, (long)random_next(&ledger.random));
		run_round(&ledger, process);
	}
	wait_until((take(&ledger), !ledger.open));
	check_quiet(ledger.node->send_cq);
	check_quiet(ledger.node->receive_cq);
	for (enum counter_kind kind = SENDS; kind <= WRITES; kind++) {
		check_equal(fi_cntr_read(ledger.node->counters[kind]), ledger.counts[kind][0]);
		check_equal(fi_cntr_readerr(ledger.node->counters[kind]), ledger.counts[kind][1]);
	}
	/* No read or write that was posted after a death can have succeeded. */
	check(ledger.counts[READS][1] >= 2 * rounds && ledger.counts[WRITES][1] >= 2 * rounds);
	server_exercise(&server);
}

static void offer_and_wait(struct process *parent, long count)
{
	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(parent, node);

	for (long tag = 0; tag < count; tag++)
		start(TAGGED_SEND, node, peer, buffer_new(MIB), MIB, .tag = tag);
	process_meet(parent);
}

api_test(killed_peer, receives_that_it_had_begun_to_fill_fail_and_others_stay)
{
	trouble_begin();
	/* So that a message cannot be fetched from a stopped sender. An adapter always can. */
	setenv("FI_WEFT_SINGLE_COPY", "no", 1);

	struct process *child = process_start(offer_and_wait, 3);
	struct node *node = node_open(&(struct options){.counters = true});
	fi_addr_t peer = process_connect(child, node);
	uint8_t *buffer = buffer_new(MIB);
	struct fi_context claim;
	uint64_t word = 0;

	await_peek(node, peer, 0, FI_CLAIM, &claim);
	await_arrival(node, peer, 2);
	process_stop(child);
	if (!on_verbs())
		start(TAGGED_RECEIVE, node, peer, buffer, MIB, .tag = 1, .context = CONTEXT(1));
	start(TAGGED_RECEIVE, node, ANY, &word, 8, .tag = 9, .context = &word);
	start(SEND, node, peer, buffer, MIB, .context = buffer);
	process_kill(child);
	await_error(node->send_cq, buffer, FI_ECONNRESET);
	if (!on_verbs())
		await_error(node->receive_cq, CONTEXT(1), FI_ECONNRESET);
	start(TAGGED_RECEIVE, node, peer, buffer, MIB, .flags = FI_CLAIM, .context = &claim);
	await_error(node->receive_cq, &claim, FI_ECONNRESET);
	check_equal(fi_cntr_readerr(node->counters[RECEIVES]), 1 + !on_verbs());

	/* Its last offer went with it, and the receive that nothing had matched still works. */
	start(TAGGED_RECEIVE, node, ANY, NULL, 0, .tag = 2, .flags = FI_PEEK);
	await_error(node->receive_cq, NULL, FI_ENOMSG);

	struct pair pair = pair_join(node_open(NULL), node);

	run(TAGGED_SEND, pair, &(uint64_t){42}, 8, .tag = 9);
	await(node->receive_cq, &word);
	check_equal(word, 42);
}
