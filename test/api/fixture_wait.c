/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Waits for completions and conditions, giving the CPU away to whoever has to bring them about. */
#include "fixture.h"

#include <sched.h>
#include <unistd.h>

/* After this long, what is awaited is probably a timer or another process, so stop spinning. */
#define SPIN_SECONDS 0.002
#define QUIET_POLLS 20

void wait_step(const char *file, int line, const char *what, double start)
{
	static _Thread_local double previous_start;
	static _Thread_local unsigned steps;
	double waited = wall_seconds() - start;

	if (waited * 1000 > PATIENCE_MS)
		fail_at(file, line, "waited in vain for %s", what);
	steps = start == previous_start ? steps + 1 : 0;
	previous_start = start;
	nodes_poll();
	/* On a busy machine a yield costs a time slice, and a few polls are usually enough. */
	if (steps % 16 != 15)
		return;
	if (waited < SPIN_SECONDS)
		sched_yield();
	else
		usleep(50);
}

static void take_error(struct fid_cq *cq, struct completion *completion)
{
	struct fi_cq_err_entry entry = {0};

	check_equal(fi_cq_readerr(cq, &entry, 0), 1);
	check(entry.err > 0);
	*completion = (struct completion){entry.op_context, entry.flags, entry.len,
					  entry.buf,	    entry.data,	 entry.tag,
					  entry.olen,	    entry.err,	 FI_ADDR_NOTAVAIL};
}

bool completion_take(struct fid_cq *cq, struct completion *completion)
{
	struct fi_cq_tagged_entry entry = {0};
	fi_addr_t source = FI_ADDR_NOTAVAIL;
	ssize_t result = fi_cq_readfrom(cq, &entry, 1, &source);

	if (result == -FI_EAGAIN)
		return false;
	if (result == -FI_EAVAIL) {
		take_error(cq, completion);
		return true;
	}
	check_equal(result, 1);
	*completion = (struct completion){.context = entry.op_context,
					  .flags = entry.flags,
					  .size = entry.len,
					  .buffer = entry.buf,
					  .data = entry.data,
					  .tag = entry.tag,
					  .source = source};
	return true;
}

struct completion await_any_at(const char *file, int line, struct fid_cq *cq)
{
	double start = wall_seconds();
	struct completion completion;

	while (!completion_take(cq, &completion))
		wait_step(file, line, "a completion", start);
	return completion;
}

struct completion await_at(const char *file, int line, struct fid_cq *cq, void *context, int error)
{
	struct completion completion = await_any_at(file, line, cq);

	if (completion.context != context || completion.error != error)
		fail_at(file, line, "context %p completed with \"%s\"; expected %p with \"%s\"",
			completion.context, fi_strerror(completion.error), context,
			fi_strerror(error));
	return completion;
}

void await_many_at(const char *file, int line, struct fid_cq *cq, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct completion completion = await_any_at(file, line, cq);

		if (completion.error)
			fail_at(file, line, "completion %zu of %zu (context %p) is \"%s\"", i + 1,
				count, completion.context, fi_strerror(completion.error));
	}
}

void check_quiet_at(const char *file, int line, struct fid_cq *cq)
{
	struct completion completion;

	for (int i = 0; i < QUIET_POLLS; i++)
		nodes_poll();
	if (completion_take(cq, &completion))
		fail_at(file, line, "context %p completed with \"%s\"; expected nothing",
			completion.context, fi_strerror(completion.error));
}

void pair_settle(const struct pair *pair)
{
	struct fi_msg_tagged message = {
		.addr = FI_ADDR_UNSPEC, .tag = SETTLE_TAG, .context = CONTEXT(SETTLE_TAG)};

	post(fi_trecvmsg(pair->b->ep, &message, FI_COMPLETION));
	message.addr = pair->to_b;
	post(fi_tsendmsg(pair->a->ep, &message, FI_COMPLETION));
	await(pair->b->receive_cq, message.context);
	await(pair->a->send_cq, message.context);
}
