/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Checked writes, reads and atomics between two processes, in both directions, ordered and not, for
 * as long as a script disturbs the network. They meet through files in the current directory. Each
 * adds a line to "accesses.RANK" after each round, and they end when "stop" exists.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_rma.h>

#define SLOTS 4
#define SLOT_WORDS 2500
/* More than a link takes at once. */
#define WORD_WRITES 70

#define check(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

static const size_t lengths[SLOTS] = {1, 30, 600, SLOT_WORDS};

struct memory {
	uint64_t slots[SLOTS][SLOT_WORDS];
	uint64_t rounds;
};

struct card {
	struct sockaddr_storage name;
	uint64_t address;
	uint64_t key;
};

struct lane {
	bool ordered;
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct fid_av *av;
	struct card peer;
	size_t posted;
	struct memory exposed, old, new, fetched;
};

static int rank;

_Noreturn static void fail(int line, const char *condition)
{
	printf("wrong result in rank %d, line %d: %s is false\n", rank, line, condition);
	exit(1);
}

static void get_info(const char *address, bool ordered, struct fi_info **info)
{
	struct fi_info *hints = fi_allocinfo();

	check(hints);
	hints->caps = FI_RMA | FI_ATOMIC;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = ordered ? FI_ORDER_RMA_WAW | FI_ORDER_RMA_RAW : 0;
	/* Each kind of region is met with an order in one rank, and without in the other. */
	hints->domain_attr->mr_mode =
		ordered == rank ? FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY : 0;
	hints->fabric_attr->prov_name = strdup("weft");
	check(!fi_getinfo(FI_VERSION(1, 17), address, NULL, FI_SOURCE, hints, info));
	fi_freeinfo(hints);
}

/* Writes this side's file, and reads the other's once it is there. */
static void swap(const char *subject, const void *ours, void *theirs, size_t size)
{
	char path[32];

	snprintf(path, sizeof(path), "%s.%d", subject, rank);

	FILE *file = fopen(path, "w");

	check(file && fwrite(ours, size, 1, file) == 1 && !fclose(file));
	snprintf(path, sizeof(path), "%s.%d", subject, !rank);
	for (bool whole = false; !whole; usleep(100000)) {
		file = fopen(path, "r");
		whole = file && fread(theirs, size, 1, file) == 1;
		check(!file || !fclose(file));
	}
}

static void lane_open(struct lane *lane, const char *address)
{
	struct fi_cq_attr queue = {.wait_obj = FI_WAIT_UNSPEC};
	struct card card = {0};
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fi_info *info;
	struct fid_mr *mr;

	get_info(address, lane->ordered, &info);
	check(!fi_fabric(info->fabric_attr, &fabric, NULL));
	check(!fi_domain(fabric, info, &domain, NULL));
	check(!fi_cq_open(domain, &queue, &lane->cq, NULL));
	check(!fi_av_open(domain, &(struct fi_av_attr){0}, &lane->av, NULL));
	check(!fi_endpoint(domain, info, &lane->ep, NULL));
	check(!fi_ep_bind(lane->ep, &lane->cq->fid, FI_TRANSMIT | FI_RECV));
	check(!fi_ep_bind(lane->ep, &lane->av->fid, 0) && !fi_enable(lane->ep));
	check(!fi_mr_reg(domain, &lane->exposed, sizeof(lane->exposed),
			 FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0, &mr, NULL));
	check(!fi_getname(&lane->ep->fid, &card.name, &(size_t){sizeof(card.name)}));
	card.address = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)&lane->exposed : 0;
	card.key = fi_mr_key(mr);
	fi_freeinfo(info);
	swap(lane->ordered ? "ordered" : "unordered", &card, &lane->peer, sizeof(card));
	check(fi_av_insert(lane->av, &lane->peer.name, 1, NULL, 0, NULL) == 1);
}

static void await_all(struct lane *lane)
{
	struct fi_cq_err_entry entry = {0};

	while (lane->posted) {
		ssize_t taken = fi_cq_sread(lane->cq, &entry, 1, NULL, -1);

		if (taken == -FI_EAVAIL && fi_cq_readerr(lane->cq, &entry, 0) == 1)
			printf("an access has failed: %s\n", fi_strerror(entry.err));
		check(taken == 1 || taken == -FI_EAGAIN);
		lane->posted -= taken == 1;
	}
}

static void write_slot(struct lane *lane, size_t slot, const uint64_t *words)
{
	check(!fi_write(lane->ep, words, lengths[slot] * sizeof(*words), NULL, 0,
			lane->peer.address + slot * sizeof(lane->exposed.slots[0]), lane->peer.key,
			NULL));
	lane->posted++;
}

static void run_round(struct lane *lane, uint64_t round)
{
	static const uint64_t one = 1;

	for (size_t slot = 0; slot < SLOTS; slot++) {
		for (size_t i = 0; i < SLOT_WORDS; i++)
			lane->old.slots[slot][i] =
				~(lane->new.slots[slot][i] = round << 32 | slot << 16 | i);
		/* With an order, nothing of these may be left. */
		for (size_t i = 0; lane->ordered && i < (slot ? 1 : WORD_WRITES); i++)
			write_slot(lane, slot, lane->old.slots[slot] + i);
		write_slot(lane, slot, lane->new.slots[slot]);
	}
	if (!lane->ordered)
		await_all(lane);
	for (size_t slot = 0; slot < SLOTS; slot++, lane->posted++)
		check(!fi_read(lane->ep, lane->fetched.slots[slot], lengths[slot] * sizeof(one),
			       NULL, 0, lane->peer.address + slot * sizeof(lane->exposed.slots[0]),
			       lane->peer.key, NULL));
	check(!fi_fetch_atomic(lane->ep, &one, 1, NULL, &lane->fetched.rounds, NULL, 0,
			       lane->peer.address + offsetof(struct memory, rounds), lane->peer.key,
			       FI_UINT64, FI_SUM, NULL));
	lane->posted++;
	await_all(lane);
	check(lane->fetched.rounds == round);
	for (size_t slot = 0; slot < SLOTS; slot++)
		check(!memcmp(lane->fetched.slots[slot], lane->new.slots[slot],
			      lengths[slot] * sizeof(one)));
}

int main(int argc, char **argv)
{
	static struct lane lanes[2];
	char path[32], end = 0;

	check(argc == 3);
	rank = !strcmp(argv[1], "1");
	lanes[1].ordered = true;
	lane_open(&lanes[0], argv[2]);
	lane_open(&lanes[1], argv[2]);
	snprintf(path, sizeof(path), "accesses.%d", rank);
	for (uint64_t round = 0; access("stop", F_OK); round++) {
		run_round(&lanes[0], round);
		run_round(&lanes[1], round);

		FILE *file = fopen(path, "a");

		check(file && fputs("\n", file) >= 0 && !fclose(file));
		/* The script that disturbs the network needs the processor too. */
		usleep(200000);
	}
	swap("end", &end, &end, 1);
	return 0;
}
