/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a process may do to memory that it has sent or registered, and what that memory costs it. */
#include "census.h"
#include "trouble.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (256 * KIB)
#define PAGE ((size_t)getpagesize())

static void send_pattern(struct pair pair, uint8_t *out, uint8_t *in, uint64_t seed)
{
	pattern_fill(out, SIZE, seed);
	start(RECEIVE, pair.b, ANY, in, SIZE);
	run(SEND, pair, out, SIZE);
	await(pair.b->receive_cq, NULL);
	check_pattern(in, SIZE, seed);
}

static struct pair open_scalable(void)
{
	return pair_open(&(struct options){.mode = SCALABLE});
}

/* The initiator has posted before it could hear of the change: it does not poll in between. */
api_test(owner, an_access_after_a_remapping_meets_the_new_pages)
{
	static const uint64_t levels[] = {FI_DELIVERY_COMPLETE, FI_TRANSMIT_COMPLETE,
					  FI_REMOTE_CQ_DATA};
	static const size_t sizes[] = {8, 40 * KIB};
	struct pair pair =
		pair_open(&(struct options){.mode = SCALABLE, .progress = FI_PROGRESS_MANUAL});
	uint8_t *local = buffer_new(SIZE);

	for (size_t i = 0; i < 2 * (COUNT_OF(levels) + 1); i++) {
		struct region *region = region_new(pair.b, SIZE);
		size_t size = sizes[i % 2];
		bool write = i / 2 < COUNT_OF(levels);

		in_case("case %zu", i);
		for (int use = 0; use < 2; use++)
			run(READ, pair, local, SIZE / 4, .remote = region->remote);
		map_anew(region->memory, SIZE);
		pattern_fill(write ? local : region->memory, size, i);
		run(write ? WRITE : READ, pair, local, size, .remote = region->remote,
		    .flags = write ? levels[i / 2] : 0);
		check_pattern(write ? region->memory : local, size, i);
		if (write && levels[i / 2] == FI_REMOTE_CQ_DATA)
			await(pair.b->receive_cq, NULL);
		check_quiet(pair.b->receive_cq);
		region_close(region);
	}
}

api_test(owner, a_segment_attached_over_a_sent_buffer_is_what_travels_next)
{
	struct pair pair = pair_open(NULL);
	uint8_t *out = buffer_new(SIZE), *in = buffer_new(SIZE);
	int segment = shmget(IPC_PRIVATE, SIZE / 2, 0600);

	send_pattern(pair, out, in, 1);
	check(shmat(segment, out + SIZE / 2, SHM_REMAP) == out + SIZE / 2);
	check_ok(shmctl(segment, IPC_RMID, NULL));
	send_pattern(pair, out, in, 2);
}

api_test(owner, its_own_userfaultfd_keeps_memory_at_an_address_that_was_sent_from)
{
	struct pair pair = pair_open(NULL);
	uint8_t *out = buffer_new(SIZE), *other = buffer_new(SIZE), *in = buffer_new(SIZE);
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);

	if (faults < 0)
		cr_skip_test("this kernel, or its sandbox, offers no userfaultfd");
	send_pattern(pair, out, in, 1);
	map_anew(out, SIZE);
	check_ok(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}));
	check_ok(ioctl(faults, UFFDIO_REGISTER,
		       &(struct uffdio_register){.range = {(uintptr_t)out, SIZE},
						 .mode = UFFDIO_REGISTER_MODE_MISSING}));
	send_pattern(pair, other, in, 2);
	nodes_close();
	/* This fails on a range that is not registered. */
	check_ok(ioctl(faults, UFFDIO_ZEROPAGE,
		       &(struct uffdio_zeropage){.range = {(uintptr_t)out, SIZE}}));
	close(faults);
}

api_test(owner, a_mapping_can_move_after_a_part_was_sent_or_accessed)
{
	struct pair pair = open_scalable();
	uint8_t *memory = buffer_new(4 * SIZE), *place = buffer_new(8 * SIZE);
	struct region *region = region_open(pair.b, memory + 2 * SIZE, SIZE, REMOTE_ACCESS);

	send_pattern(pair, memory, buffer_new(SIZE), 1);
	warm_up(pair, region->remote, 0);
	check(mremap(memory, 4 * SIZE, 8 * SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place);
	map_anew(memory, 4 * SIZE);
	check_pattern(place, SIZE, 1);
}

api_test(owner, an_access_to_a_truncated_file_fails)
{
	static const enum transfer_kind kinds[] = {WRITE, READ, ADD};
	struct pair pair = open_scalable();
	struct region *region = region_new(pair.b, SIZE);
	uint8_t *local = buffer_new(SIZE);
	int file = map_file(region->memory, SIZE);

	warm_up(pair, region->remote, 0);
	check_ok(ftruncate(file, 0));
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		run_failing(FI_EFAULT, kinds[i], pair, local, 8, .remote = region->remote);
	run_failing(FI_EFAULT, WRITE, pair, local, SIZE, .remote = region->remote);
	close(file);
}

api_test(owner, accesses_make_only_their_own_pages_resident)
{
	const size_t size = 256 * MIB, places = 4;
	struct pair pair = open_scalable();
	struct region *region = region_new(pair.b, size);
	uint8_t *resident = buffer_new(size / PAGE);
	size_t pages = 0;

	check_ok(madvise(region->memory, size, MADV_NOHUGEPAGE));
	for (size_t i = 0; i < places; i++)
		warm_up(pair, region->remote, i * (size / places));
	check_ok(mincore(region->memory, size, resident));
	for (size_t i = 0; i < size / PAGE; i++)
		pages += resident[i] & 1;
	check_equal(pages, places);
}

api_test(owner, freed_memory_is_unpinned_without_another_call)
{
	only_on_verbs();

	struct pair pair = open_scalable();
	uint8_t *out = buffer_new(SIZE), *in = buffer_new(SIZE);
	struct region *region = region_new(pair.b, SIZE);

	send_pattern(pair, out, in, 1);
	for (int use = 0; use < 2; use++)
		run(READ, pair, in, SIZE, .remote = region->remote);
	census_begin(pair.a);
	map_anew(out, SIZE);
	map_anew(region->memory, SIZE);
	for (double start = wall_seconds(); census_so_far().deregistered_bytes < 2 * SIZE;
	     usleep(1000))
		check(wall_seconds() - start < PATIENCE_MS / 1000.0);
	census_end();
}

api_test(owner, regions_take_no_mappings)
{
	const size_t count = on_verbs() ? 24 : 2000, accesses = 20;
	struct pair pair = open_scalable();
	uint8_t *memory = buffer_new(2 * count * PAGE);
	uint64_t word = 1;

	warm_up(pair, region_new(pair.b, PAGE)->remote, 0);

	size_t before = mapping_count();

	for (size_t i = 0; i < count; i++) {
		struct region *region =
			region_open(pair.b, memory + 2 * i * PAGE, PAGE, REMOTE_ACCESS);

		for (size_t j = 0; j < accesses; j++)
			start(WRITE, pair.a, pair.to_b, &word, sizeof(word),
			      .remote = region->remote);
		await_many(pair.a->send_cq, accesses);
	}
	/* An allocator may take a few. */
	check(mapping_count() < before + count / 2);
}

static size_t lists_opened;

static FILE *count_lists(const char *path, const char *mode)
{
	lists_opened += !strcmp(path, "/proc/self/maps");
	return fopen(path, mode);
}

api_test(owner, a_short_lived_region_does_not_look_at_the_mappings)
{
	const size_t size = 64 * KIB;

	divert("fopen", count_lists);

	struct pair pair = open_scalable();
	uint8_t *memory = buffer_new(size), *out = buffer_patterned(size, 1);

	for (int round = 0; round < 5; round++) {
		struct region *region = region_open(pair.b, memory, size, REMOTE_ACCESS);

		run(WRITE, pair, out, size, .remote = region->remote);
		region_close(region);
		if (!round)
			lists_opened = 0;
	}
	check_equal(lists_opened, 0);
}

static __thread size_t locks_taken;

static int count_locks(pthread_mutex_t *mutex)
{
	locks_taken++;
	return pthread_mutex_lock(mutex);
}

static void close_counting(void *region, size_t unused)
{
	static size_t first;

	locks_taken = 0;
	region_close(region);
	if (!first)
		first = locks_taken;
	check(locks_taken && locks_taken == first);
}

/* In a thread of its own, to which no lock is biased. */
api_test(owner, closing_a_region_takes_no_lock_of_an_endpoint_that_has_not_served_it)
{
	divert("pthread_mutex_lock", count_locks);

	struct node *node =
		node_open(&(struct options){.mode = SCALABLE, .threading = FI_THREAD_SAFE});

	for (int more = 0; more < 3; more++) {
		threads_run(1, close_counting, region_new(node, PAGE));
		node_open(&(struct options){
			.mode = SCALABLE, .threading = FI_THREAD_SAFE, .neighbor = node});
	}
}

static struct process *receiver;

static ssize_t stop_and_write(pid_t process, const struct iovec *from, unsigned long from_count,
			      const struct iovec *to, unsigned long to_count, unsigned long flags)
{
	raise(SIGSTOP);

	ssize_t copied = process_vm_writev(process, from, from_count, to, to_count, flags);

	process_tell(receiver, &copied, sizeof(copied));
	return copied;
}

static void send_until_stopped(struct process *parent, long unused)
{
	receiver = parent;
	divert("process_vm_writev", stop_and_write);

	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(parent, node);
	uint8_t *out = buffer_patterned(16 * SIZE, 1);

	do
		start(SEND, node, peer, out, 16 * SIZE);
	while (!await_any(node->send_cq).error);
}

api_test(owner, a_sender_that_was_stopped_writes_nothing_after_the_close)
{
	if (!on_shm())
		cr_skip_test("only a sender on this host writes into a receive's buffer");
	setenv("FI_WEFT_LINGER", "10ms", 1);

	struct process *child = process_start(send_until_stopped, 0);
	struct node *node = node_open(NULL);
	uint8_t *in = buffer_new(16 * SIZE);
	struct completion done;
	ssize_t copied;

	process_connect(child, node);
	start(RECEIVE, node, ANY, in, 16 * SIZE);
	for (double start = wall_seconds(); !waitpid(child->pid, NULL, WUNTRACED | WNOHANG);) {
		if (completion_take(node->receive_cq, &done))
			start(RECEIVE, node, ANY, in, 16 * SIZE);
		if (wall_seconds() - start > 30)
			cr_skip_test("the sender never took a share of a copy: that needs ptrace "
				     "rights");
	}
	node_close(node);
	memset(in, 0, 16 * SIZE);
	process_resume(child);
	process_hear(child, &copied, sizeof(copied));
	check_filled(in, 16 * SIZE, 0);
	process_join(child);
}
