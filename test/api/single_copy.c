/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Large writes and reads on one host, which go straight from one process's memory to the other's.
 */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "transfer.h"
#include "trouble.h"

#define SIZE MIB
#define THREE_PIECES (9 * MIB + 5)
/* A call that moves no more only checks who the peer is. */
#define WORDS 64
#define for_both_kinds(kind) for (enum transfer_kind kind = WRITE; (kind) <= READ; (kind)++)

/* Runs before each of the provider's copies, and may give an error for it. */
static int (*_Atomic before_copy)(void);
static atomic_size_t bytes_copied;

static ssize_t watch_copy(__typeof__(process_vm_readv) *call, pid_t process,
			  const struct iovec *local, unsigned long local_count,
			  const struct iovec *remote, unsigned long remote_count)
{
	int (*hook)(void) = before_copy;
	size_t longest = 0;

	for (size_t i = 0; i < local_count; i++)
		if (local[i].iov_len > longest)
			longest = local[i].iov_len;
	if (longest > WORDS && hook && (errno = hook()))
		return -1;

	ssize_t copied = call(process, local, local_count, remote, remote_count, 0);

	if (copied > WORDS)
		bytes_copied += longest;
	return copied;
}

static ssize_t watch_read(pid_t process, const struct iovec *local, unsigned long local_count,
			  const struct iovec *remote, unsigned long remote_count,
			  unsigned long flags)
{
	return watch_copy(process_vm_readv, process, local, local_count, remote, remote_count);
}

static ssize_t watch_write(pid_t process, const struct iovec *local, unsigned long local_count,
			   const struct iovec *remote, unsigned long remote_count,
			   unsigned long flags)
{
	return watch_copy(process_vm_writev, process, local, local_count, remote, remote_count);
}

static void watch_copies(void)
{
	divert("process_vm_readv", watch_read);
	divert("process_vm_writev", watch_write);
}

static void copies_begin(void)
{
	if (!on_shm())
		cr_skip_test(
			"only a peer on this host reaches the other's memory by a system call");
	watch_copies();
}

/* Moves a pattern, with CQ data if it is a write, and checks all that both sides are told. */
static void access_whole(struct pair pair, enum transfer_kind kind, size_t size)
{
	struct fid_cntr *counter = pair.b->counters[kind == WRITE ? REMOTE_WRITES : REMOTE_READS];
	uint64_t counted = fi_cntr_read(counter);
	struct region *region = region_new(pair.b, size);
	uint8_t *buffer = buffer_new(size);

	in_case("%s of %zu bytes", transfer_name(kind), size);
	pattern_fill(kind == WRITE ? buffer : region->memory, size, size);
	run(kind, pair, buffer, size, .remote = region->remote, .data = 7,
	    .flags = kind == WRITE ? FI_REMOTE_CQ_DATA : 0);
	check_pattern(kind == WRITE ? region->memory : buffer, size, size);
	if (kind == WRITE) {
		struct completion told = await_any(pair.b->receive_cq);

		check(!told.error && told.data == 7 && told.size == size);
	}
	check_quiet(pair.b->receive_cq);
	check_equal(fi_cntr_read(counter), counted + 1);
}

static struct pair counted_pair(uint64_t order)
{
	return pair_open(
		&(struct options){.extra_caps = FI_RMA_EVENT, .counters = true, .order = order});
}

api_test(single_copy, each_byte_of_a_large_access_is_copied_once)
{
	static const size_t sizes[] = {128 * KIB, 128 * KIB + 1, SIZE, THREE_PIECES};

	copies_begin();

	struct pair pair = counted_pair(0);

	for_each_of(size, sizes, COUNT_OF(sizes))
	{
		for_both_kinds(kind)
		{
			bytes_copied = 0;
			access_whole(pair, kind, size);
			check_equal(bytes_copied, size > 128 * KIB ? size : 0);
		}
	}
}

static atomic_int copies_allowed;

static int refuse_in_time(void)
{
	return copies_allowed-- > 0 ? 0 : EPERM;
}

static void go_on_in_frames(uint64_t order)
{
	copies_begin();
	before_copy = refuse_in_time;
	for (int allowed = 0; allowed < 3; allowed++) {
		for_both_kinds(kind)
		{
			struct pair pair = counted_pair(order);

			copies_allowed = allowed;
			access_whole(pair, kind, 5 * MIB);
			check(copies_allowed < 0);
			copies_allowed = 1;
			access_whole(pair, kind, SIZE);
			check_equal(copies_allowed, 1);
			fixture_reset();
		}
	}
}

api_test(single_copy, an_access_goes_on_in_frames_from_where_copies_are_refused)
{
	go_on_in_frames(0);
}

api_test(single_copy, so_does_one_that_keeps_an_order)
{
	go_on_in_frames(FI_ORDER_RMA_RAW);
}

api_test(single_copy, a_hole_on_either_side_fails_only_its_access)
{
	copies_begin();

	struct pair pair = pair_open(&(struct options){.mode = SCALABLE});
	uint8_t *whole = buffer_new(SIZE), *holed = buffer_sheltered(SIZE);
	struct remote sound = region_new(pair.b, SIZE)->remote;
	struct remote broken = region_open(pair.b, holed, SIZE, REMOTE_ACCESS)->remote;

	check_ok(munmap(holed + SIZE / 4 * 3, getpagesize()));
	for_both_kinds(kind)
	{
		run_failing(FI_EFAULT, kind, pair, holed, SIZE, .remote = sound);
		run_failing(FI_EFAULT, kind, pair, whole, SIZE, .remote = broken);
		run(kind, pair, whole, SIZE, .remote = sound);
	}
}

api_test(single_copy, what_is_posted_behind_a_write_does_not_overtake_it)
{
	copies_begin();

	struct pair pair = pair_open(NULL);
	struct region *region = region_new(pair.b, THREE_PIECES);

	pair_settle(&pair);
	start(RECEIVE, pair.b, ANY, NULL, 0);
	start(WRITE, pair.a, pair.to_b, buffer_patterned(THREE_PIECES, 1), THREE_PIECES,
	      .remote = region->remote);
	start(SEND, pair.a, pair.to_b, NULL, 0);
	await(pair.b->receive_cq, NULL);
	check_pattern(region->memory, THREE_PIECES, 1);
}

static int stop_once(void)
{
	before_copy = NULL;
	return raise(SIGSTOP);
}

static _Atomic pid_t stopping;

static int await_stop(void)
{
	before_copy = NULL;
	check_equal(waitpid(stopping, NULL, WUNTRACED), stopping);
	stopping = 0;
	return 0;
}

/* Only a process that may trace both its parent and its child shares copies with them. */
static void find_out_rights(struct process *parent, long unused)
{
	char byte = 0;
	struct iovec nowhere = {&byte, 1};
	bool may = process_vm_readv(getppid(), &nowhere, 1, &nowhere, 1, 0) == 1 || errno == EFAULT;

	process_tell(parent, &may, sizeof(may));
}

static void require_rights(void)
{
	struct process *child = process_start(find_out_rights, 0);
	bool may;

	process_hear(child, &may, sizeof(may));
	process_join(child);
	if (!may)
		cr_skip_test("copies between processes need ptrace rights");
}

/* It stops between taking its share and copying it. */
static void initiate_until_stopped(struct process *parent, long kind)
{
	watch_copies();

	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(parent, node);
	uint8_t *buffer = memset(buffer_new(SIZE), 1, SIZE);
	struct remote remote;

	process_hear(parent, &remote, sizeof(remote));
	before_copy = stop_once;
	start(kind, node, peer, buffer, SIZE, .remote = remote);
	await_error(node->send_cq, NULL, FI_ENOKEY);
	check(!memchr(buffer, 2, SIZE));
	check_equal(bytes_copied, 0);
	process_meet(parent);

	process_hear(parent, &remote, sizeof(remote));
	before_copy = stop_once;
	start(kind, node, peer, buffer, SIZE, .remote = remote);
	await(node->send_cq, NULL);
	check(bytes_copied);
	process_meet(parent);
}

static struct region *serve_until_stopped(struct process *child, struct node *node)
{
	struct region *region = region_new(node, SIZE);

	stopping = child->pid;
	before_copy = await_stop;
	process_tell(child, &region->remote, sizeof(region->remote));
	wait_until(!stopping);
	return region;
}

api_test(single_copy, an_initiator_that_was_stopped_finds_a_closed_region_out_of_reach)
{
	copies_begin();
	require_rights();
	for_both_kinds(kind)
	{
		struct process *child = process_start(initiate_until_stopped, kind);
		struct node *node = node_open(NULL);

		process_connect(child, node);

		struct region *region = serve_until_stopped(child, node);
		uint8_t *memory = region->memory;

		region_close(region);
		memset(memory, 2, SIZE);
		process_resume(child);
		process_meet(child);
		check_filled(memory, SIZE, 2);
		/* The next region is within reach again. */
		serve_until_stopped(child, node);
		process_resume(child);
		process_meet(child);
		process_join(child);
	}
}

/* It stops before its first copy. */
static void serve_and_stop(struct process *parent, long unused)
{
	watch_copies();

	struct node *node = node_open(NULL);
	struct region *region = region_new(node, SIZE);

	process_connect(parent, node);
	before_copy = stop_once;
	process_tell(parent, &region->remote, sizeof(region->remote));
	process_meet(parent);
	node_close(node);
	check_equal(bytes_copied, 0);
}

api_test(single_copy, a_target_that_was_stopped_finds_a_closed_initiator_out_of_reach)
{
	copies_begin();
	require_rights();
	for_both_kinds(kind)
	{
		struct process *child = process_start(serve_and_stop, 0);
		struct node *node = node_open(NULL);
		fi_addr_t peer = process_connect(child, node);
		uint8_t *buffer = buffer_new(SIZE);
		struct remote remote;

		process_hear(child, &remote, sizeof(remote));
		start(kind, node, peer, buffer, SIZE, .remote = remote);
		wait_until(waitpid(child->pid, NULL, WUNTRACED | WNOHANG));
		node_close(node);
		memset(buffer, 2, SIZE);
		process_resume(child);
		process_meet(child);
		process_join(child);
		check_filled(buffer, SIZE, 2);
	}
}
