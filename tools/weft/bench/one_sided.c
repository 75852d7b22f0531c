/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Writes, reads and fetch-adds. The follower exposes a buffer, and polls while it
 * waits for the leader's next word.
 */
#include <inttypes.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "weft/bench/tests.h"
#include "weft/output.h"

struct target {
	uint64_t address;
	uint64_t key;
};

/* One trial runs at a time. */
static struct target target;
static struct fid_mr *exposed;

static bool expose(struct trial *trial, const struct buffer *buffer)
{
	struct tester *tester = trial->self;
	struct target ours = {0};

	if (!trial->leader) {
		if (!tester_register(tester, buffer->bytes, max_size(buffer->length, 1),
				     FI_REMOTE_READ | FI_REMOTE_WRITE, &exposed))
			return false;
		ours.key = fi_mr_key(exposed);
		if (tester->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR)
			ours.address = (uintptr_t)buffer->bytes;
	}
	return trial_swap(trial, &ours, &target, sizeof(target));
}

static bool withdraw(struct trial *trial)
{
	return trial->leader ||
	       tester_check(trial->self, fi_close(&exposed->fid), "close a region");
}

static bool prepare_write(struct trial *trial)
{
	return expose(trial, &trial->in);
}

static bool write_windows(struct trial *trial, uint64_t rounds, unsigned int window, uint64_t level)
{
	struct tester *tester = trial->self;
	struct fi_msg_rma message = {
		.msg_iov = &(struct iovec){trial->out.bytes, trial->size},
		.desc = &trial->out.descriptor,
		.iov_count = 1,
		.addr = tester->peer,
		.rma_iov = &(struct fi_rma_iov){target.address, trial->size, target.key},
		.rma_iov_count = 1,
	};

	for (; rounds && trial->leader && !tester->failed; rounds--) {
		for (unsigned int left = window; left--;) {
			message.context = tester_next_context(tester);
			tester_post(tester, "write",
				    fi_writemsg(tester->endpoint, &message,
						FI_COMPLETION | level | (left ? FI_MORE : 0)));
		}
		tester_wait(tester);
	}
	return !tester->failed;
}

static bool run_write(struct trial *trial, uint64_t rounds)
{
	return write_windows(trial, rounds, 1, FI_DELIVERY_COMPLETE);
}

static bool run_write_rate(struct trial *trial, uint64_t rounds)
{
	return write_windows(trial, rounds, WINDOW, FI_TRANSMIT_COMPLETE);
}

static bool conclude_write(struct trial *trial)
{
	return withdraw(trial) && (trial->leader || trial_verify(trial, &trial->in));
}

static bool prepare_read(struct trial *trial)
{
	return expose(trial, &trial->out);
}

static bool run_read(struct trial *trial, uint64_t rounds)
{
	struct tester *tester = trial->self;

	for (; rounds && trial->leader && !tester->failed; rounds--) {
		void *context = tester_next_context(tester);

		tester_post(tester, "read",
			    fi_read(tester->endpoint, trial->in.bytes, trial->size,
				    trial->in.descriptor, tester->peer, target.address, target.key,
				    context));
		tester_wait(tester);
	}
	return !tester->failed;
}

static bool conclude_read(struct trial *trial)
{
	return withdraw(trial) && (!trial->leader || trial_verify(trial, &trial->in));
}

/* The leader says when it has done with a region, and is told of the next. */
static bool renew(struct trial *trial, const struct buffer *buffer)
{
	char unused = 0;

	return trial_swap(trial, &unused, &unused, sizeof(unused)) && withdraw(trial) &&
	       expose(trial, buffer);
}

static bool run_first_write(struct trial *trial, uint64_t rounds)
{
	while (rounds && write_windows(trial, 1, 1, FI_TRANSMIT_COMPLETE) &&
	       renew(trial, &trial->in))
		rounds--;
	return !rounds;
}

static bool run_first_read(struct trial *trial, uint64_t rounds)
{
	while (rounds && run_read(trial, 1) && renew(trial, &trial->out))
		rounds--;
	return !rounds;
}

static bool prepare_fetch_add(struct trial *trial)
{
	memcpy(trial->out.bytes, &(uint64_t){1}, sizeof(uint64_t));
	return expose(trial, &trial->in);
}

static bool run_fetch_add(struct trial *trial, uint64_t rounds)
{
	struct tester *tester = trial->self;

	for (; rounds && trial->leader && !tester->failed; rounds--) {
		void *context = tester_next_context(tester);

		tester_post(tester, "fetch and add",
			    fi_fetch_atomic(tester->endpoint, trial->out.bytes, 1,
					    trial->out.descriptor, trial->in.bytes,
					    trial->in.descriptor, tester->peer, target.address,
					    target.key, FI_UINT64, FI_SUM, context));
		tester_wait(tester);
	}
	return !tester->failed;
}

/* The follower holds the sum, and the leader what it was before the last addition. */
static bool conclude_fetch_add(struct trial *trial)
{
	uint64_t expected = trial->rounds_done - trial->leader;
	uint64_t found;

	memcpy(&found, trial->in.bytes, sizeof(found));
	return withdraw(trial) &&
	       (found == expected ||
		refuse("fetch-add gave %" PRIu64 " instead of %" PRIu64, found, expected));
}

#define ONE_SIDED_WORK(name, kind, count)                                                        \
	{                                                                                        \
		.run = run_##name, .operations = (count), .slots = 1, .prepare = prepare_##kind, \
		.conclude = conclude_##kind                                                      \
	}

const struct work write_work = ONE_SIDED_WORK(write, write, 1);
const struct work read_work = ONE_SIDED_WORK(read, read, 1);
const struct work write_rate_work = ONE_SIDED_WORK(write_rate, write, WINDOW);
const struct work first_write_work = ONE_SIDED_WORK(first_write, write, 1);
const struct work first_read_work = ONE_SIDED_WORK(first_read, read, 1);
const struct work fetch_add_work = ONE_SIDED_WORK(fetch_add, fetch_add, 1);
