/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A buffer's current pages are the ones that travel, however earlier ones were taken away. */
#include "transfer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIZE (320 * KIB)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define JEMALLOC "libjemalloc.so.2"

struct scene {
	struct pair pair;
	struct region *region;
	uint64_t seed;
};

static struct scene scene_open(void)
{
	struct scene scene = {pair_open(NULL), NULL, 0};

	scene.region = region_new(scene.pair.b, SIZE);
	return scene;
}

/* Uses the buffer as the source and the destination of messages and of RMA. */
static void use(struct scene *scene, char *buffer)
{
	struct pair pair = scene->pair;
	uint8_t *other = scene->region->memory;

	pattern_fill(buffer, SIZE, ++scene->seed);
	start(RECEIVE, pair.b, ANY, other, SIZE);
	run(SEND, pair, buffer, SIZE);
	await(pair.b->receive_cq, NULL);
	check_pattern(other, SIZE, scene->seed);

	pattern_fill(other, SIZE, ++scene->seed);
	if (scene->seed % 2)
		run(READ, pair, buffer, SIZE, .remote = scene->region->remote);
	else {
		start(RECEIVE, pair.a, ANY, buffer, SIZE);
		start(SEND, pair.b, pair.to_a, other, SIZE);
		await(pair.a->receive_cq, NULL);
		await(pair.b->send_cq, NULL);
	}
	check_pattern(buffer, SIZE, scene->seed);

	pattern_fill(buffer, SIZE, ++scene->seed);
	run(WRITE, pair, buffer, SIZE, .remote = scene->region->remote);
	check_pattern(other, SIZE, scene->seed);
}

static void by_munmap(char *buffer)
{
	check_ok(munmap(buffer, SIZE));
	map_anew(buffer, SIZE);
}

static void by_mapping_over(char *buffer)
{
	map_anew(buffer, SIZE);
}

static void by_mapping_over_a_part(char *buffer)
{
	map_anew(buffer + 128 * KIB, 64 * KIB);
}

static void by_moving_away(char *buffer)
{
	check(mremap(buffer, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, buffer + SIZE) !=
	      MAP_FAILED);
	map_anew(buffer, SIZE);
}

static void by_moving_over(char *buffer)
{
	check(mremap(buffer + SIZE, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, buffer) == buffer);
}

static void by_shrinking(char *buffer)
{
	check(mremap(buffer, SIZE, 64 * KIB, 0) == buffer);
	map_anew(buffer + 64 * KIB, SIZE - 64 * KIB);
}

static void by_madvise(char *buffer)
{
	check_ok(madvise(buffer, SIZE, MADV_DONTNEED));
}

static void by_raw_system_calls(char *buffer)
{
	check_ok(syscall(SYS_munmap, buffer, SIZE));
	check(syscall(SYS_mmap, buffer, SIZE, WRITABLE, ANONYMOUS | MAP_FIXED, -1, 0L) ==
	      (long)buffer);
}

api_test(page_replacement, by_every_system_call)
{
	/* mremap() moves only what is one mapping, so it comes before any part is replaced. */
	static void (*const ways[])(char *buffer) = {
		by_munmap,    by_moving_away,	      by_moving_over, by_mapping_over,
		by_shrinking, by_mapping_over_a_part, by_madvise,     by_raw_system_calls,
	};
	struct scene scene = scene_open();
	char *buffer = buffer_sheltered(2 * SIZE);

	use(&scene, buffer);
	for (size_t way = 0; way < COUNT_OF(ways); way++) {
		in_case("way %zu", way);
		ways[way](buffer);
		use(&scene, buffer);
	}
}

/* These take pages away without touching the mapping. */
api_test(page_replacement, through_the_file_behind_a_mapping)
{
	struct scene scene = scene_open();
	int file = memfd_create("pages", MFD_CLOEXEC);
	char *buffer = buffer_new(SIZE);

	check_ok(ftruncate(file, SIZE));
	for (int private = 0; private < 2; private ++) {
		in_case("a %s mapping", private ? "private" : "shared");
		check(mmap(buffer, SIZE, WRITABLE, MAP_FIXED | (private ? MAP_PRIVATE : MAP_SHARED),
			   file, 0) == buffer);
		use(&scene, buffer);
		check_ok(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, SIZE));
		use(&scene, buffer);
		check_ok(ftruncate(file, 0));
		check_ok(ftruncate(file, SIZE));
		use(&scene, buffer);
	}
	close(file);
}

static void churn_the_heap(void)
{
	struct scene scene = scene_open();

	for (size_t round = 0; round < 6; round++) {
		char *buffer = malloc(SIZE + round % 2 * 5000);

		in_case("round %zu", round);
		check(buffer);
		use(&scene, buffer);
		free(buffer);
		malloc_trim(0);
	}
}

api_test(page_replacement, by_trimming_the_heap)
{
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	mallopt(M_TRIM_THRESHOLD, 0);
	churn_the_heap();
}

static void churn_jemalloc(struct process *parent, long unused)
{
	check(dlsym(RTLD_DEFAULT, "mallctl"));
	churn_the_heap();
}

api_test(page_replacement, by_jemalloc_which_purges_under_its_own_locks)
{
	if (dlsym(RTLD_DEFAULT, "__asan_init") || dlsym(RTLD_DEFAULT, "__tsan_init"))
		cr_skip_test("a sanitizer brings its own allocator");
	setenv("LD_PRELOAD", JEMALLOC, 1);
	setenv("MALLOC_CONF", "dirty_decay_ms:0,muzzy_decay_ms:0", 1);
	process_join(process_start(churn_jemalloc, 0));
}

static void limit_locked_memory(void)
{
	struct rlimit limit;

	check_ok(getrlimit(RLIMIT_MEMLOCK, &limit));
	if (limit.rlim_cur > 8 * MIB)
		limit.rlim_cur = 8 * MIB;
	check_ok(setrlimit(RLIMIT_MEMLOCK, &limit));
}

api_test(memlock, more_buffers_than_the_limit_holds_take_turns)
{
	struct pair pair;
	char *in = buffer_new(MIB), *out = buffer_new(10 * MIB);

	limit_locked_memory();
	pair = pair_open(NULL);
	for (size_t round = 0; round < 12; round++) {
		char *buffer = out + round % 10 * MIB;

		pattern_fill(buffer, MIB, round);
		start(RECEIVE, pair.b, ANY, in, MIB);
		run(SEND, pair, buffer, MIB);
		await(pair.b->receive_cq, NULL);
		check_pattern(in, MIB, round);
	}
}

api_test(memlock, a_gibibyte_moves_under_a_limit_of_8_mib)
{
	struct region *region;
	struct pair pair;
	char *local;

	if (!long_forms())
		cr_skip_test("only with --long");
	limit_locked_memory();
	pair = pair_open(NULL);
	region = region_new(pair.b, GIB);
	local = buffer_patterned(GIB, 1);
	start(RECEIVE, pair.b, ANY, region->memory, GIB);
	run(SEND, pair, local, GIB);
	await(pair.b->receive_cq, NULL);
	check_pattern(region->memory, GIB, 1);
	pattern_fill(local, GIB, 2);
	run(WRITE, pair, local, GIB, .remote = region->remote);
	memset(local, 0, GIB);
	run(READ, pair, local, GIB, .remote = region->remote);
	check_pattern(local, GIB, 2);
}
