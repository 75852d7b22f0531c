/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packed events come back as they were, and small messages take little room. */
#include "trace/packing.h"

#include <string.h>

#include "trace/event.h"
#include "unit.h"

#define COUNT 3000

static struct fi_weft_event events[COUNT];
static uint8_t bytes[COUNT * PACKED_EVENT_MAX];

static size_t pack_and_compare(void)
{
	size_t length = packing_write(bytes, events, COUNT);
	struct packing packing = {0};
	size_t at = 0;

	for (size_t i = 0; i < COUNT; i++) {
		struct packing before = packing;
		struct fi_weft_event event;
		size_t taken = packing_read(&packing, bytes + at, length - at, &event);

		cr_assert(taken && taken <= PACKED_EVENT_MAX);
		cr_assert_arr_eq(&event, &events[i], sizeof(event), "event %zu", i);
		cr_assert_eq(packing_read(&before, bytes + at, taken - 1, &event), 0);
		at += taken;
	}
	cr_assert_eq(at, length);
	return length;
}

Test(packing, any_values_come_back_and_no_part_of_an_event_is_read)
{
	uint64_t state = 1;

	for (size_t i = 0; i < COUNT; i++) {
		uint64_t words[1 + PACKING_WORDS];

		for (size_t word = 0; word < ARRAY_SIZE(words); word++)
			words[word] = draw(&state, UINT64_MAX) >> (21 * draw(&state, 4));
		memcpy(&events[i], words, sizeof(words));
		events[i].type += events[i].type == TRACE_MARK;
	}
	pack_and_compare();
}

Test(packing, an_event_of_a_ping_pong_takes_less_than_five_bytes)
{
	static const uint8_t types[] = {TRACE_RECEIVE_POST, TRACE_SENT, TRACE_RECEIVED};

	for (uint32_t i = 0; i < COUNT; i++)
		events[i] = (struct fi_weft_event){.time = (UINT64_C(1) << 50) + 400 * (uint64_t)i,
						   .operation = 0x7f0012345678,
						   .size = 8,
						   .peer = 1,
						   .type = types[i % 3],
						   .number = i % 3 ? i / 3 : 1,
						   .thread = 123456};
	cr_assert_lt(pack_and_compare(), 5 * COUNT);
}
