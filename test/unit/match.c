/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of core/match, against arrays that are searched from their start. */
#include "core/match.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "unit.h"

#define SEEDS 24
#define STEPS 6000
#define DEPTH_MAX 400
#define MANY 100000
#define BUCKET_MAX 32

/* It is a receive or a message, as the test needs. */
struct item {
	struct posted posted;
	struct unexpected unexpected;
};

struct key {
	uint64_t source;
	uint64_t tag;
	uint64_t ignore;
};

struct model {
	uint64_t seed;
	uint64_t tags;	/* how many different ones there are */
	uint64_t masks; /* likewise */
	struct key keys[DEPTH_MAX];
	struct item *items[DEPTH_MAX];
	size_t count;
};

static struct key draw_key(struct model *model, bool receive)
{
	static const uint64_t masks[] = {0, 0xff, UINT64_MAX, 1, 2, 6, 0xf0, UINT64_C(0xff) << 56};
	uint64_t tag = draw(&model->seed, model->tags);
	struct key key = {1 + draw(&model->seed, 4), tag | (tag & 3) << 62, 0};

	if (receive && !draw(&model->seed, 3))
		key.source = MATCH_ANY_SOURCE;
	if (receive && !draw(&model->seed, 4))
		key.ignore = masks[draw(&model->seed, model->masks)];
	return key;
}

static bool accepts(struct key receive, struct key message)
{
	return (receive.source == MATCH_ANY_SOURCE || receive.source == message.source) &&
	       (receive.tag | receive.ignore) == (message.tag | receive.ignore);
}

static struct item *add_item(struct model *model, struct key key)
{
	struct item *item = malloc(sizeof(*item));

	cr_assert(item);
	memset(item, 0xa5, sizeof(*item)); /* as a recycled one might be */
	item->posted.source = item->unexpected.source = key.source;
	item->posted.tag = item->unexpected.tag = key.tag;
	item->posted.ignore = key.ignore;
	model->keys[model->count] = key;
	return model->items[model->count++] = item;
}

static void drop_item(struct model *model, size_t position)
{
	size_t later = --model->count - position;

	free(model->items[position]);
	memmove(&model->items[position], &model->items[position + 1],
		later * sizeof(struct item *));
	memmove(&model->keys[position], &model->keys[position + 1], later * sizeof(struct key));
}

struct queues {
	bool of_receives;
	struct posted_queue posted;
	struct unexpected_queue unexpected;
};

static void add(struct queues *queues, struct item *item)
{
	if (queues->of_receives)
		posted_queue_add(&queues->posted, &item->posted);
	else
		unexpected_queue_add(&queues->unexpected, &item->unexpected);
}

static void take(struct queues *queues, struct item *item)
{
	if (queues->of_receives)
		posted_queue_remove(&queues->posted, &item->posted);
	else
		unexpected_queue_remove(&queues->unexpected, &item->unexpected);
}

static struct item *find(struct queues *queues, struct key key)
{
	if (queues->of_receives) {
		struct posted *found = posted_queue_find(&queues->posted, key.source, key.tag);

		return found ? container_of(found, struct item, posted) : NULL;
	}

	struct unexpected *found =
		unexpected_queue_search(&queues->unexpected, key.source, key.tag, key.ignore);

	return found ? container_of(found, struct item, unexpected) : NULL;
}

static void open_queues(struct queues *queues, bool of_receives)
{
	queues->of_receives = of_receives;
	posted_queue_open(&queues->posted);
	unexpected_queue_open(&queues->unexpected);
}

static void close_queues(struct queues *queues)
{
	posted_queue_close(&queues->posted);
	unexpected_queue_close(&queues->unexpected);
}

/* Returns the position of the oldest match, or the count. */
static size_t compare_search(struct model *model, struct queues *queues)
{
	struct key key = draw_key(model, !queues->of_receives);
	size_t at = 0;

	while (at < model->count && !(queues->of_receives ? accepts(model->keys[at], key)
							  : accepts(key, model->keys[at])))
		at++;
	if (find(queues, key) != (at < model->count ? model->items[at] : NULL))
		cr_assert_fail("a search differs from the model, in state %llx",
			       (unsigned long long)model->seed);
	return at;
}

/* The queue fills and empties by turns. Some matches only peek, and some entries are cancelled. */
static void compare_with_model(bool of_receives)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct model model = {
			.seed = seed, .tags = 4 << seed % 4 * 3, .masks = 1 + seed % 3 * 7 / 2};
		struct queues queues;
		size_t deepest = 0;

		open_queues(&queues, of_receives);
		for (int step = 0; step < STEPS || model.count; step++) {
			bool filling = step < STEPS && step / 1000 % 2 == 0;
			size_t position = compare_search(&model, &queues);

			if (model.count < DEPTH_MAX && draw(&model.seed, 10) < (filling ? 7 : 2)) {
				add(&queues, add_item(&model, draw_key(&model, of_receives)));
			} else if (model.count) {
				if (position == model.count || !draw(&model.seed, 4))
					position = draw(&model.seed, model.count);
				take(&queues, model.items[position]);
				drop_item(&model, position);
			}
			deepest = max_size(deepest, model.count);
		}
		cr_assert_gt(deepest, DEPTH_MAX / 2);
		close_queues(&queues);
	}
}

Test(match, a_message_finds_the_oldest_receive)
{
	compare_with_model(true);
}

Test(match, a_receive_finds_the_oldest_message)
{
	compare_with_model(false);
}

/* What bounds the cost of a search: every entry is in a bucket, and every bucket is short. */
static void check_index(const struct match_index *index)
{
	size_t longest = 0;
	size_t total = 0;

	for (const struct list *bucket = index->buckets;
	     bucket < index->buckets + index->bucket_count; bucket++) {
		size_t length = 0;

		for (const struct list *link = bucket->next; link != bucket; link = link->next)
			length++;
		longest = max_size(longest, length);
		total += length;
	}
	cr_assert(total == MANY && longest <= BUCKET_MAX, "%zu indexed, %zu in one bucket", total,
		  longest);
}

/* Newest first, which is the worst order for a list. */
static void match_many(bool of_receives, uint64_t source_step, uint64_t tag_step)
{
	struct item *items = calloc(MANY, sizeof(*items));
	struct queues queues;

	cr_assert(items);
	open_queues(&queues, of_receives);
	for (size_t i = 0; i < MANY; i++) {
		items[i].posted.source = items[i].unexpected.source = 1 + i * source_step;
		items[i].posted.tag = items[i].unexpected.tag = i * tag_step;
		add(&queues, &items[i]);
	}
	cr_assert_null(find(&queues, (struct key){.source = UINT64_MAX}));
	check_index(of_receives ? &queues.posted.index : &queues.unexpected.indices->of[0]);
	for (size_t i = MANY; i--;) {
		if (find(&queues, (struct key){1 + i * source_step, i * tag_step, 0}) != &items[i])
			cr_assert_fail("entry %zu is not found", i);
		take(&queues, &items[i]);
	}
	cr_assert_null(queues.unexpected.indices, "a flood's indices are given back");
	close_queues(&queues);
	free(items);
}

Test(match, a_hundred_thousand_tags)
{
	for (int of_receives = 0; of_receives < 2; of_receives++) {
		match_many(of_receives, 0, 1);
		match_many(of_receives, 0, UINT64_C(1) << 40);
	}
}

Test(match, a_hundred_thousand_sources)
{
	match_many(true, 256, 0);
	match_many(false, 256, 0);
}

#define SHAPES_TRIED 40

/* MPI's four kinds of wildcard first, and then masks of the low bits, with and without a source. */
static struct key nth_shape(size_t n, uint64_t tag)
{
	return (struct key){n & 1, tag << 32, n < 4 ? (n & 2 ? UINT32_MAX : 0) : n / 2};
}

/*
 * Most entries are taken out of the process's reach, once the indices are built. A
 * search that walks the queue, or builds an index again, then faults. They lie in the middle, and
 * all have one tag, so that they fill few buckets.
 */
#define HIDDEN 4096
#define SHOWN ((size_t)64)

struct crowd {
	struct queues queues;
	struct item shown[2 * SHOWN];
	struct item *hidden;
};

static void crowd_add(struct crowd *crowd, struct item *item, struct key key)
{
	item->posted = (struct posted){.source = key.source, .tag = key.tag, .ignore = key.ignore};
	item->unexpected = (struct unexpected){.source = 1, .tag = key.tag};
	add(&crowd->queues, item);
}

static void search_past_crowd(bool of_receives, size_t shapes)
{
	static struct crowd crowd;
	size_t size = HIDDEN * sizeof(struct item);

	crowd.hidden = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(crowd.hidden, MAP_FAILED);
	open_queues(&crowd.queues, of_receives);
	for (size_t i = 0; i < 2 * SHOWN; i++) {
		for (size_t j = 0; i == SHOWN && j < HIDDEN; j++)
			crowd_add(&crowd, &crowd.hidden[j], nth_shape(shapes - 1, 0));
		crowd_add(&crowd, &crowd.shown[i], nth_shape((i + 1) % shapes, i + 1));
	}
	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; i < shapes; i++)
			cr_assert_eq(find(&crowd.queues, nth_shape(of_receives ? 1 : i, 2 * SHOWN)),
				     &crowd.shown[2 * SHOWN - 1]);
		cr_assert_eq(mprotect(crowd.hidden, size, PROT_NONE), 0);
	}
	close_queues(&crowd.queues);
	munmap(crowd.hidden, size);
}

Test(match, no_number_of_wildcards_makes_a_receive_visit_other_messages)
{
	search_past_crowd(false, 4);
	search_past_crowd(false, SHAPES_TRIED);
}

Test(match, no_number_of_masks_makes_a_message_visit_other_receives)
{
	search_past_crowd(true, 4);
	search_past_crowd(true, SHAPES_TRIED);
}
