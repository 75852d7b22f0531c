/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A program in the style of a PGAS runtime: five domains in one process, hardly any hints, and
 * nothing watched but the initiator's counter.
 */
#include "transfer.h"

#define NODES 5
#define TARGET (NODES - 1)
#define BURST 500
#define SLOT ((size_t)72)
#define SHARE (BURST * SLOT)
#define QUEUE_SIZE 64

struct program {
	struct node *nodes[NODES];
	fi_addr_t target[NODES];
	struct region *region;
	char *local;
};

static void drop_hints(struct fi_info *hints)
{
	hints->ep_attr->type = FI_EP_UNSPEC;
	hints->tx_attr->msg_order = 0;
	hints->rx_attr->msg_order = 0;
}

static void program_open(struct program *program, enum region_mode mode)
{
	for (int i = 0; i < NODES; i++)
		program->nodes[i] = node_open(&(struct options){
			.caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV |
				FI_NAMED_RX_CTX,
			.adjust = drop_hints,
			.mode = mode,
			.cq_size = QUEUE_SIZE,
			.no_cq = i % 2,
			.counters = true,
			.disabled = true,
			.unpolled = true,
		});
	for (int i = 0; i < NODES; i++) {
		for (int j = 0; j < NODES; j++)
			program->target[i] =
				node_insert(program->nodes[i], &program->nodes[j]->name);
		check_ok(fi_enable(program->nodes[i]->ep));
	}
	program->region = region_new(program->nodes[TARGET], TARGET * SHARE);
	program->local = buffer_new(TARGET * SHARE);
}

static void burst(const struct program *program, size_t index, bool reads)
{
	struct node *node = program->nodes[index];
	struct fid_cntr *counter = node->counters[reads ? READS : WRITES];
	char *local = program->local + index * SHARE;
	char *remote = (char *)program->region->memory + index * SHARE;
	uint64_t address = program->region->remote.address + index * SHARE;
	uint64_t key = program->region->remote.key;
	uint64_t goal = fi_cntr_read(counter) + BURST, seed = 2 * (goal + index) + reads;

	pattern_fill(reads ? remote : local, SHARE, seed);
	for (size_t at = 0; at < SHARE; at += SLOT)
		check_ok(reads ? fi_read(node->ep, local + at, SLOT, NULL, program->target[index],
					 address + at, key, NULL)
			       : fi_write(node->ep, local + at, SLOT, NULL, program->target[index],
					  address + at, key, NULL));
	if (index < 2)
		await_count(counter, goal);
	else
		check_ok(fi_cntr_wait(counter, goal, PATIENCE_MS));
	check_pattern(reads ? local : remote, SHARE, seed);
	check_equal(fi_cntr_read(counter), goal);
	check_equal(fi_cntr_readerr(counter), 0);
}

static void both_bursts(void *argument, size_t index)
{
	bool reads_first = index / 2;

	burst(argument, index, reads_first);
	burst(argument, index, !reads_first);
}

static void run_program(enum region_mode mode)
{
	struct program program;

	program_open(&program, mode);
	for (size_t i = 0; i < TARGET; i++)
		burst(&program, i, i / 2);
	threads_run(TARGET, both_bursts, &program);
	for (size_t i = 0; i < TARGET; i += 2) {
		await_many(program.nodes[i]->send_cq, 3 * BURST);
		check_quiet(program.nodes[i]->send_cq);
	}
}

api_test(five_domains, in_basic_mode)
{
	run_program(BASIC);
}

api_test(five_domains, in_scalable_mode)
{
	run_program(SCALABLE);
}
