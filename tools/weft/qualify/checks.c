/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The checks of weft qualify. Both sides run each. */
#include "weft/qualify/checks.h"

#include <signal.h>
#include <stdlib.h>

#include <rdma/fi_rma.h>

#include "weft/bench/tests.h"
#include "weft/output.h"

#define ROUNDS 3
#define ADDITIONS 200
#define WRITES 16
#define WRITE_SIZE (16 * KIB)
#define BREAK_ATTEMPTS 20

/* One of this side's regions, and the partner's counterpart. */
struct region {
	uint64_t *words;
	struct fid_mr *mr;
	struct {
		uint64_t address;
		uint64_t key;
	} theirs;
};

static bool region_open(struct tester *tester, struct region *region, size_t size)
{
	*region = (struct region){.words = allocate(1, size)};
	if (!tester_register(tester, region->words, size, FI_REMOTE_READ | FI_REMOTE_WRITE,
			     &region->mr))
		return false;

	bool virtual = tester->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
	uint64_t ours[] = {virtual ? (uintptr_t)region->words : 0, fi_mr_key(region->mr)};

	return oob_swap(tester->oob, ours, &region->theirs, sizeof(ours));
}

static bool region_revoke(struct tester *tester, struct region *region)
{
	struct fid_mr *mr = region->mr;

	region->mr = NULL;
	return !mr || tester_check(tester, fi_close(&mr->fid), "close a region");
}

/* Passes a verdict on. */
static bool region_close(struct tester *tester, struct region *region, bool good)
{
	good = region_revoke(tester, region) && good;
	free(region->words);
	return good;
}

static void start_write(struct conversation *conversation, const struct region *region,
			size_t offset, size_t size, void *context)
{
	struct tester *tester = &conversation->tester;
	struct fi_msg_rma message = {
		.msg_iov = &(struct iovec){(char *)conversation->outgoing + offset, size},
		.iov_count = 1,
		.addr = tester->peer,
		.rma_iov = &(struct fi_rma_iov){region->theirs.address + offset, size,
						region->theirs.key},
		.rma_iov_count = 1,
		.context = context};

	tester_post(tester, "write",
		    fi_writemsg(tester->endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE));
}

static bool read_from(struct conversation *conversation, const struct region *region, size_t size,
		      void *context)
{
	struct tester *tester = &conversation->tester;

	tester_post(tester, "read",
		    fi_read(tester->endpoint, conversation->incoming, size, NULL, tester->peer,
			    region->theirs.address, region->theirs.key, context));
	return tester_wait(tester);
}

static bool pass_messages(struct conversation *conversation, void *meeting)
{
	for (int i = 0; i < ROUNDS; i++)
		if (!conversation_pass_all_sizes(conversation))
			return false;
	return true;
}

static bool write_and_read(struct conversation *conversation, struct region *region, size_t size)
{
	struct tester *tester = &conversation->tester;

	conversation_fill(conversation, size);
	start_write(conversation, region, 0, size, tester_next_context(tester));
	return tester_wait(tester) && oob_barrier(tester->oob) &&
	       conversation_verify(conversation, region->words, size, "a write") &&
	       read_from(conversation, region, size, tester_next_context(tester)) &&
	       (!memcmp(conversation->incoming, conversation->outgoing, size) ||
		refuse("a read of %zu bytes arrived changed", size)) &&
	       oob_barrier(tester->oob);
}

static bool access_memory(struct conversation *conversation, void *meeting)
{
	static const size_t sizes[] = {8, 4 * KIB, 64 * KIB, CONVERSATION_LARGEST};
	struct region region;
	bool good = region_open(&conversation->tester, &region, CONVERSATION_LARGEST);

	for (size_t i = 0; good && i < ROUNDS * ARRAY_SIZE(sizes); i++)
		good = write_and_read(conversation, &region, sizes[i % ARRAY_SIZE(sizes)]);
	return region_close(&conversation->tester, &region, good);
}

static bool add_atomically(struct conversation *conversation, void *meeting)
{
	return trial_run(&(struct trial){.transport = &tester_transport,
					 .self = &conversation->tester,
					 .work = &fetch_add_work,
					 .settings.rounds = ADDITIONS,
					 .leader = conversation->tester.oob->leader,
					 .size = sizeof(uint64_t)},
			 &(struct figures){0});
}

/* Writes to both of the partner's regions, while each side closes its doomed one. */
static bool write_across_closing(struct conversation *conversation, struct region *kept,
				 struct region *doomed)
{
	struct tester *tester = &conversation->tester;
	const size_t size = WRITES * WRITE_SIZE;

	conversation_fill(conversation, size);
	tester_receive(tester, conversation->incoming, size, NULL, conversation->round);
	for (size_t i = 0; i < WRITES; i++) {
		start_write(conversation, kept, i * WRITE_SIZE, WRITE_SIZE,
			    tester_next_context(tester));
		start_write(conversation, doomed, i * WRITE_SIZE, WRITE_SIZE,
			    tester_may_fail(tester));
		if (i == WRITES / 2) {
			tester_send(tester, conversation->outgoing, size, NULL,
				    conversation->round);
			if (!region_revoke(tester, doomed))
				return false;
			memset(doomed->words, 0, size);
		}
	}
	if (!tester_wait(tester) || !oob_barrier(tester->oob))
		return false;

	uint64_t refusals = tester->refusals;

	start_write(conversation, doomed, 0, size, tester_may_fail(tester));
	if (!tester_wait(tester) || !oob_barrier(tester->oob))
		return false;
	if (tester->refusals == refusals)
		return refuse("a write to a closed region succeeded");
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		if (doomed->words[i])
			return refuse("a region was written after it had been closed");
	return conversation_verify(conversation, kept->words, size, "a write") &&
	       conversation_verify(conversation, conversation->incoming, size, "a message");
}

static bool revoke_under_traffic(struct conversation *conversation, void *meeting)
{
	struct tester *tester = &conversation->tester;
	struct region kept = {0};
	struct region doomed = {0};
	bool good = region_open(tester, &kept, WRITES * WRITE_SIZE) &&
		    region_open(tester, &doomed, WRITES * WRITE_SIZE);

	/* By then the adapter moves the bytes. */
	for (int i = 0; good && i < ROUNDS; i++)
		good = write_and_read(conversation, &kept, WRITES * WRITE_SIZE) &&
		       write_and_read(conversation, &doomed, WRITES * WRITE_SIZE);
	good = good && write_across_closing(conversation, &kept, &doomed);
	return region_close(tester, &kept, region_close(tester, &doomed, good));
}

/* An adapter that refuses a write ends its queue pair. */
static bool force_reconnect(struct conversation *conversation, void *meeting)
{
	for (int i = 0; i < BREAK_ATTEMPTS; i++) {
		if (!revoke_under_traffic(conversation, meeting))
			return false;

		uint64_t ours = conversation_facts(conversation).reconnects;
		uint64_t theirs;

		if (!oob_swap(conversation->tester.oob, &ours, &theirs, sizeof(ours)))
			return false;
		if (ours && theirs)
			return conversation_pass_all_sizes(conversation);
	}
	return refuse("%d regions were closed under writes, and no queue pair broke",
		      BREAK_ATTEMPTS);
}

static bool outlive_peer(struct conversation *conversation, void *state)
{
	struct meeting *meeting = state;
	struct tester *tester = &conversation->tester;
	struct region region;
	bool good = region_open(tester, &region, WRITE_SIZE) &&
		    write_and_read(conversation, &region, WRITE_SIZE);

	if (good && !tester->oob->leader) {
		meeting->follower_dies = true;
		raise(SIGKILL);
	}
	if (good) {
		meeting->follower_dies = true;
		tester->oob = NULL;
	}
	while (good && !tester->refusals)
		good = read_from(conversation, &region, WRITE_SIZE, tester_may_fail(tester));
	return region_close(tester, &region, good);
}

const struct qualification qualifications[] = {
	{"messages", "8 B to 1 MiB arrive intact", pass_messages, false},
	{"rma", "writes and reads of basic regions are intact", access_memory, false},
	{"rma", "writes and reads of scalable regions are intact", access_memory, true},
	{"atomics", "fetch-adds give the right sum", add_atomically, false},
	{"revocation",
	 "a basic region closed under writes stays untouched, and other writes succeed",
	 revoke_under_traffic, false},
	{"revocation",
	 "a scalable region closed under writes stays untouched, and other writes succeed",
	 revoke_under_traffic, true},
	{"reconnect", "a queue pair is broken under traffic, and nothing is lost", force_reconnect,
	 false},
	{"killed-peer", "reads from a killed process end in an error", outlive_peer, false},
	{0},
};

bool qualification_work(struct meeting *meeting, struct oob *oob)
{
	const struct qualification *qualification = meeting->argument;

	return conversation_run(
		(struct tester_wish){.address = meeting->address,
				     .capabilities = FI_RMA | FI_ATOMIC,
				     .scalable_regions = qualification->scalable_regions},
		oob, qualification->body, meeting);
}
