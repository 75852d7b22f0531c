/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Memory, descriptors or pinned memory run out at each place in turn. The first error must name the
 * shortage; it is then lifted, and the same objects must finish the work and leave nothing behind.
 */
#include "trouble.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#define SIZE RENDEZVOUS_SIZE
#define ERRORS_MAX 8

struct shortage {
	int error;
	const char *log;
	void (*lift)(void);
	size_t errors;
	size_t total;
};

struct side {
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_cntr *counter;
	struct fid_ep *ep;
	fi_addr_t peer;
};

static struct shortage shortage;

/* Returns whether to try again. */
static bool suffer(ssize_t result, const char *what)
{
	if (result >= 0)
		return false;
	/* A side that cannot send a reply ends the session, and its peer sees only that. */
	if ((result != -shortage.error && result != -FI_ECONNRESET) ||
	    ++shortage.errors > ERRORS_MAX)
		fail("%s gave \"%s\"", what, fi_strerror((int)-result));
	shortage.lift();
	check_log(shortage.log);
	return true;
}

#define insist(call) while (suffer(call, #call))

static void open_side(struct side *side, struct fid_domain *domain, struct fi_info *info)
{
	struct fi_cq_attr cq_attributes = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};

	insist(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &side->av, NULL));
	insist(fi_cq_open(domain, &cq_attributes, &side->cq, NULL));
	insist(fi_cntr_open(domain, &(struct fi_cntr_attr){0}, &side->counter, NULL));
	insist(fi_endpoint(domain, info, &side->ep, NULL));
	insist(fi_ep_bind(side->ep, &side->av->fid, 0));
	insist(fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV));
	insist(fi_ep_bind(side->ep, &side->counter->fid, FI_WRITE));
	insist(fi_enable(side->ep));
}

static int introduce(struct side *side, const struct side *other)
{
	struct sockaddr_storage name;
	size_t size = sizeof(name);
	int error = 0;

	check_ok(fi_getname(&other->ep->fid, &name, &size));

	int count = fi_av_insert(side->av, &name, 1, &side->peer, FI_SYNC_ERR, &error);

	return count ? count : -abs(error);
}

/* Returns 0 or the negative error, of the call or of its completion. */
static ssize_t perform(enum transfer_kind kind, struct side *side, struct transfer transfer)
{
	ssize_t result =
		transfer_start(kind, &(struct node){.ep = side->ep}, side->peer, &transfer);

	return result ? result : -await_any(side->cq).error;
}

static ssize_t exchange(struct side sides[2], uint8_t *out, uint8_t *in, size_t size, bool expected)
{
	static uint64_t tag;
	struct transfer send = {out, size, FI_DELIVERY_COMPLETE | (size > 4096 ? 0 : FI_INJECT),
				.tag = ++tag};
	ssize_t result = expected ? 0 : perform(TAGGED_SEND, &sides[0], send);

	memset(in, 0, size);
	if (!result)
		result = fi_trecv(sides[1].ep, in, size, NULL, sides[1].peer, tag, 0, in);
	if (result)
		return result;
	if (expected && (result = perform(TAGGED_SEND, &sides[0], send)))
		fi_cancel(&sides[1].ep->fid, in);

	struct completion received = await_any(sides[1].cq);

	check(received.context == in);
	if (!received.error)
		check_pattern(in, size, 1);
	return result ? result : -received.error;
}

static void work(struct side sides[2], struct fid_domain *domain, uint8_t *memory)
{
	uint8_t *out = memory, *in = memory + SIZE, *target = memory + 2 * SIZE;
	struct fid_mr *mr;

	insist(exchange(sides, out, in, 8, false));
	insist(exchange(sides, out, in, 3000, false));
	insist(exchange(sides, out, in, SIZE, true));
	insist(fi_mr_reg(domain, target, SIZE, REMOTE_ACCESS, 0, 0, 0, &mr, NULL));

	struct remote remote = {(uintptr_t)target, fi_mr_key(mr)};

	memset(in, 0, SIZE);
	insist(perform(WRITE, &sides[0], (struct transfer){out, SIZE, .remote = remote}));
	insist(perform(READ, &sides[0], (struct transfer){in, SIZE, .remote = remote}));
	check_pattern(in, SIZE, 1);
	insist(perform(FETCH_ADD, &sides[0],
		       (struct transfer){out, 8, .remote = remote, .result = in}));
	check_ok(fi_close(&mr->fid));
}

/* Returns the number of errors that it met. */
static size_t live(struct fi_info *info, uint8_t *memory)
{
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct side sides[2];

	shortage.errors = 0;
	log_capture();
	insist(fi_fabric(info->fabric_attr, &fabric, NULL));
	insist(fi_domain(fabric, info, &domain, NULL));
	for (int i = 0; i < 2; i++)
		open_side(&sides[i], domain, info);
	for (int i = 0; i < 2; i++)
		insist(introduce(&sides[i], &sides[!i]));
	work(sides, domain, memory);
	for (int i = 0; i < 2; i++) {
		check_quiet(sides[i].cq);
		check_ok(fi_close(&sides[i].ep->fid));
		check_ok(fi_close(&sides[i].counter->fid));
		check_ok(fi_close(&sides[i].cq->fid));
		check_ok(fi_close(&sides[i].av->fid));
	}
	check_ok(fi_close(&domain->fid));
	check_ok(fi_close(&fabric->fid));
	shortage.lift();
	shortage.total += shortage.errors;
	return shortage.errors;
}

/* Calls impose(step) for step 0, stride and so on, until a life ends that "spared" vouches for. */
static void sweep(void (*impose)(size_t step), bool (*spared)(void), size_t stride)
{
	struct fi_info *info = info_get(NULL);
	uint8_t *memory = buffer_patterned(3 * SIZE, 1);

	check_equal(live(info, memory), 0);

	struct holdings before = holdings_now();
	size_t step = random_seed() % stride;

	do {
		in_case("step %zu", step);
		impose(step);
		live(info, memory);
		await_holdings(before);
		step += stride;
	} while (!spared());
	check(shortage.total);
	fi_freeinfo(info);
}

/* ---- Memory ---- */

static _Atomic long allocations_left = -1;

static bool allocation_fails(void)
{
	if (allocations_left--)
		return false;
	errno = ENOMEM;
	return true;
}

static void *failing_malloc(size_t size)
{
	return allocation_fails() ? NULL : malloc(size);
}

static void *failing_calloc(size_t count, size_t size)
{
	return allocation_fails() ? NULL : calloc(count, size);
}

static void *failing_realloc(void *block, size_t size)
{
	return allocation_fails() ? NULL : realloc(block, size);
}

static void *failing_reallocarray(void *block, size_t count, size_t size)
{
	return allocation_fails() ? NULL : reallocarray(block, count, size);
}

static void *failing_aligned_alloc(size_t alignment, size_t size)
{
	return allocation_fails() ? NULL : aligned_alloc(alignment, size);
}

static void *failing_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	return allocation_fails() ? MAP_FAILED : mmap(at, size, protection, flags, fd, offset);
}

static void fail_allocation(size_t step)
{
	allocations_left = (long)step;
}

/* Only one allocation fails in each life. */
static void keep_counting(void)
{
}

static bool no_allocation_failed(void)
{
	return atomic_exchange(&allocations_left, -1) >= 0;
}

api_test(shortage, each_allocation_may_fail)
{
	trouble_begin();
	log_capture();
	divert("malloc", failing_malloc);
	divert("calloc", failing_calloc);
	divert("realloc", failing_realloc);
	divert("reallocarray", failing_reallocarray);
	divert("aligned_alloc", failing_aligned_alloc);
	divert("mmap", failing_mmap);
	shortage = (struct shortage){.error = FI_ENOMEM, .log = "memory", .lift = keep_counting};
	sweep(fail_allocation, no_allocation_failed, rounds_of(1, 11, 1, 1));
}

/* ---- Limits ---- */

static int resource;
static struct rlimit usual;

static void set_limit(rlim_t limit)
{
	check_ok(setrlimit(resource, &(struct rlimit){limit, usual.rlim_max}));
}

static void restore_limit(void)
{
	set_limit(usual.rlim_cur);
}

static void leave_descriptors(size_t spare)
{
	int limit = 0;

	for (; fcntl(limit, F_GETFD) >= 0 || spare--; limit++)
		;
	set_limit(limit);
}

static bool met_no_error(void)
{
	return !shortage.errors;
}

api_test(shortage, descriptors_may_run_out_at_each_place)
{
	trouble_begin();
	log_capture();
	resource = RLIMIT_NOFILE;
	check_ok(getrlimit(resource, &usual));
	shortage = (struct shortage){.error = FI_EMFILE, .log = "ulimit -n", .lift = restore_limit};
	sweep(leave_descriptors, met_no_error, rounds_of(1, 4, 1, 1));
}

static void leave_pinnable(size_t step)
{
	set_limit(step * 16 * KIB);
}

api_test(shortage, pinned_memory_may_run_out_at_each_place)
{
	if (!on_verbs() || !geteuid())
		cr_skip_test("only the verbs link pins memory, and root has no limit");
	trouble_begin();
	log_capture();
	resource = RLIMIT_MEMLOCK;
	check_ok(getrlimit(resource, &usual));
	shortage = (struct shortage){.error = FI_ENOMEM, .log = "ulimit -l", .lift = restore_limit};
	sweep(leave_pinnable, met_no_error, rounds_of(1, 4, 1, 1));
}

static struct ibv_qp *(*real_create)(struct ibv_pd *domain, struct ibv_qp_init_attr *attributes);

/* Only the side that asks first, which is the one that dials, gets any. */
static struct ibv_qp *create_for_one(struct ibv_pd *domain, struct ibv_qp_init_attr *attributes)
{
	static struct ibv_pd *_Atomic first;

	if (!first)
		first = domain;
	if (domain == first)
		return real_create(domain, attributes);
	errno = ENOMEM;
	return NULL;
}

api_test(shortage, a_peer_that_cannot_make_a_queue_pair_says_so)
{
	if (!on_verbs())
		cr_skip_test("only the verbs link has queue pairs");
	trouble_begin();
	log_capture();
	real_create = undiverted("ibv_create_qp");
	divert("ibv_create_qp", create_for_one);

	struct pair pair = pair_open(NULL);

	run_failing(FI_ENOMEM, SEND, pair, NULL, 0);
	check_log("could not take the connection");
}
