/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ordered accesses keep the order of their posting, whatever befalls them on the way. */
#include "trouble.h"

/* More than a link takes at once, so that some wait behind those that are under way. */
#define BURST 150

#define SLOW_SIZE (512 * KIB)

struct scene {
	struct pair pair;
	struct region *target;
	struct region *other;
	uint8_t bytes[BURST][BURST];
};

/* Manual progress keeps what the target says unread until the test polls. */
static void scene_open(struct scene *scene, enum region_mode mode)
{
	uint64_t zero = 0;

	in_case("%s regions", mode == BASIC ? "basic" : "scalable");
	scene->pair = pair_open(
		&(struct options){.order = FI_ORDER_RMA_WAW | FI_ORDER_RMA_RAW | FI_ORDER_RMA_RAR,
				  .progress = FI_PROGRESS_MANUAL,
				  .mode = mode});
	scene->target = region_new(scene->pair.b, BURST);
	scene->other = region_new(scene->pair.b, SLOW_SIZE);
	for (int i = 0; i < 3; i++) {
		run(WRITE, scene->pair, &zero, 8, .remote = scene->target->remote);
		run(WRITE, scene->pair, &zero, 8, .remote = scene->other->remote);
	}
}

/* Each access reaches from its own byte to the end, so a write that passes any other leaves a mark.
 */
static void start_burst(struct scene *scene, enum transfer_kind kind)
{
	for (size_t i = 0; i < BURST; i++)
		start(kind, scene->pair.a, scene->pair.to_b,
		      memset(scene->bytes[i], (int)i + 1, BURST), BURST - i,
		      .remote = scene->target->remote, .offset = i);
}

static void check_writes(const struct scene *scene)
{
	for (size_t i = 0; i < BURST; i++)
		check(landed(scene->target->memory + i, scene->bytes[i], 1));
}

/* On verbs this breaks the queue pair under all that follows. */
static void start_doomed_write(struct scene *scene)
{
	static uint64_t word;
	struct remote closed = scene->other->remote;

	region_close(scene->other);
	start(WRITE, scene->pair.a, scene->pair.to_b, &word, 8, .remote = closed,
	      .context = CONTEXT(1));
}

api_test(ordered_trouble, writes_behind_a_refused_one_all_end_in_order)
{
	for_each_mode (mode) {
		struct scene scene;

		scene_open(&scene, mode);
		start_doomed_write(&scene);
		start_burst(&scene, WRITE);
		await_error(scene.pair.a->send_cq, CONTEXT(1), FI_ENOKEY);
		await_many(scene.pair.a->send_cq, BURST);
		check_writes(&scene);
		fixture_reset();
	}
}

api_test(ordered_trouble, reads_behind_a_refused_write_all_end)
{
	for_each_mode (mode) {
		struct scene scene;

		scene_open(&scene, mode);
		start_doomed_write(&scene);
		start_burst(&scene, READ);
		await_error(scene.pair.a->send_cq, CONTEXT(1), FI_ENOKEY);
		await_many(scene.pair.a->send_cq, BURST);
		for (size_t i = 0; i < BURST; i++)
			check_filled(scene.bytes[i], BURST - i, 0);
		fixture_reset();
	}
}

/* The slow write ahead of them lets the news of the refresh come before their refusals. */
api_test(ordered_trouble, a_write_that_has_heard_of_a_refresh_passes_none_that_have_not)
{
	for_each_mode (mode) {
		struct scene scene;

		scene_open(&scene, mode);

		struct pair pair = scene.pair;
		uint8_t *slow = buffer_new(SLOW_SIZE);

		/* With its buffer registered, the next is posted before the service thread would
		 * poll. */
		run(WRITE, pair, slow, SLOW_SIZE, .remote = scene.other->remote);
		check_ok(fi_mr_refresh(scene.target->mr,
				       &(struct iovec){scene.target->memory, BURST}, 1, 0));
		start(WRITE, pair.a, pair.to_b, slow, SLOW_SIZE, .remote = scene.other->remote);
		start_burst(&scene, WRITE);
		await_many(pair.a->send_cq, 1 + BURST);
		check_writes(&scene);
		fixture_reset();
	}
}
