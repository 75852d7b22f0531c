/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Draws the applications' operations. */
#include "plan.h"

#include "base/random.h"

/* Three buffers for each operation, one for its receive, and three for each region. */
#define ARENA_SIZE (SIDES * (4 * OPERATIONS_MAX + 3 * REGIONS) * (REGION_SIZE_MAX + 8))

struct plan plan;
static uint64_t arena[ARENA_SIZE / 8];
static size_t arena_used;

static uint8_t *allot(size_t length)
{
	uint64_t *words = arena + arena_used;

	arena_used += length / 8 + 1;
	return (uint8_t *)words;
}

static uint8_t *allot_random(size_t length)
{
	uint64_t *words = (uint64_t *)allot(length);
	uint64_t word = random_draw();

	for (size_t i = 0; i <= length / 8; i++)
		words[i] = word *= UINT64_C(0xd1342543de82ef95);
	return (uint8_t *)words;
}

static uint64_t sometimes(uint32_t count, uint64_t flags)
{
	return one_in(count) ? flags : 0;
}

static uint64_t draw_flags(uint32_t messages)
{
	static const uint64_t levels[] = {FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE,
					  FI_MATCH_COMPLETE};
	uint64_t flags = FI_COMPLETION | sometimes(12, FI_FENCE) | sometimes(6, FI_MORE);
	uint32_t lot = draw(10 + messages);

	if (lot < 6)
		return flags | FI_RMA | FI_WRITE | sometimes(4, levels[draw(2)]) |
		       sometimes(6, FI_INJECT) | sometimes(8, FI_REMOTE_CQ_DATA);
	if (lot < 9)
		return flags | FI_RMA | FI_READ;
	if (lot < 10)
		return flags | FI_ATOMIC | (one_in(2) ? FI_READ : FI_WRITE);
	return flags | FI_TAGGED | FI_REMOTE_CQ_DATA | sometimes(3, levels[draw(3)]) |
	       sometimes(4, FI_INJECT);
}

static void draw_operation(struct operation *operation, uint32_t messages, size_t span)
{
	uint64_t flags = draw_flags(messages);
	size_t length = one_in(4) ? draw(plan.region_size + 1) : draw(64);

	if (flags & FI_INJECT)
		length = min_size(length, INJECT_SIZE);
	if (flags & FI_ATOMIC)
		length = 8 * (1 + draw(3));
	*operation =
		(struct operation){.flags = flags,
				   .tag = plan.any_tag ? 0 : draw(TAGS),
				   .region = one_in(4),
				   .offset = draw(min_size(span, plan.region_size - length) + 1),
				   .length = length,
				   .bytes = allot_random(length),
				   .buffer = allot(length),
				   .expected = allot(length)};
	if (flags & FI_ATOMIC)
		operation->offset = align_down(operation->offset, 8);
}

static void plan_receive(struct application *receiver, unsigned int tag)
{
	struct posted_receive *last = &receiver->receives[receiver->receive_count++];
	struct posted_receive *any = &receiver->receives[draw(receiver->receive_count)];

	*last = *any;
	*any = (struct posted_receive){.tag = tag, .buffer = allot(plan.region_size)};
}

void plan_draw(void)
{
	uint32_t messages = draw(4) * 4;
	size_t span = one_in(2) ? 32 : SIZE_MAX;

	arena_used = 0;
	plan.region_size = one_in(16) ? REGION_SIZE_MAX : 600;
	plan.ordered = one_in(2);
	plan.basic = one_in(2);
	plan.any_tag = one_in(2);
	for (int side = 0; side < SIDES; side++) {
		struct application *own = &plan.sides[side];

		own->count = draw(side ? OPERATIONS_MAX / 2 : OPERATIONS_MAX);
		own->posted = own->done = own->notices_owed = 0;
		own->receive_count = own->receives_posted = 0;
		for (size_t i = 0; i < REGIONS; i++) {
			struct exposed *exposed = &own->regions[i];

			exposed->memory = allot_random(plan.region_size);
			exposed->reference =
				memcpy(allot(plan.region_size), exposed->memory, plan.region_size);
			exposed->in_doubt = memset(allot(plan.region_size), 0, plan.region_size);
		}
	}
	for (int side = 0; side < SIDES; side++) {
		for (unsigned int i = 0; i < plan.sides[side].count; i++) {
			struct operation *operation = &plan.sides[side].operations[i];

			draw_operation(operation, messages, span);
			if (is_message(operation))
				plan_receive(&plan.sides[!side], operation->tag);
		}
	}
}

bool plan_allows_next(const struct application *own)
{
	const struct operation *next = &own->operations[own->posted];

	if (own->posted == own->count)
		return false;
	if (plan.ordered || next->flags & FI_FENCE)
		return true;
	for (const struct operation *earlier = next; earlier-- > own->operations;) {
		if (!earlier->done && overlap(earlier, next) &&
		    (changes_memory(earlier) || changes_memory(next)) &&
		    !(earlier->flags & next->flags & FI_ATOMIC))
			return false;
		/* What comes behind a fence waits as the fenced operation does. */
		if (earlier->flags & FI_FENCE && !earlier->cancelled)
			break;
	}
	return true;
}
