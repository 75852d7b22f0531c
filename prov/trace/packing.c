/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An event is its type, a bit for each word that has changed, and the differences. */
#include "trace/packing.h"

#include <string.h>

#include "trace/event.h"

_Static_assert(sizeof(struct fi_weft_event) == (1 + PACKING_WORDS) * sizeof(uint64_t),
	       "an event is its time and the words");

/* Seven bits to a byte, with the sign in the lowest bit, so that small differences are short. */
ALWAYS_INLINE uint8_t *write_difference(uint8_t *at, uint64_t difference)
{
	uint64_t rest = difference << 1 ^ -(difference >> 63);

	for (; rest > INT8_MAX; rest >>= 7)
		*at++ = (uint8_t)(rest | 0x80);
	*at++ = (uint8_t)rest;
	return at;
}

ALWAYS_INLINE uint8_t *write_event(struct packing *packing, uint8_t *bytes,
				   const struct fi_weft_event *event)
{
	uint64_t *words = packing->words[event->type % PACKING_HISTORY];
	uint8_t *at = write_difference(bytes + 2, event->time - packing->time);
	uint8_t changed = 0;

	packing->time = event->time;
#pragma GCC unroll 5
	for (size_t i = 0; i < PACKING_WORDS; i++) {
		uint64_t word;

		memcpy(&word, (const char *)event + (1 + i) * sizeof(word), sizeof(word));
		if (word != words[i]) {
			at = write_difference(at, word - words[i]);
			words[i] = word;
			changed |= 1U << i;
		}
	}
	bytes[0] = event->type;
	bytes[1] = changed;
	return at;
}

size_t packing_write(uint8_t *bytes, const struct fi_weft_event *events, size_t count)
{
	struct packing packing = {0};
	uint8_t *at = bytes;

	for (const struct fi_weft_event *event = events; event < events + count; event++) {
		at = write_event(&packing, at, event);
		if (unlikely(event->type == TRACE_MARK)) {
			at = mempcpy(at, event + 1, event->size);
			event += trace_text_slots(event->size);
		}
	}
	return (size_t)(at - bytes);
}

static bool add_difference(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
	uint64_t sum = 0;

	for (unsigned int shift = 0; shift < 64 && *at < end; shift += 7) {
		uint8_t byte = *(*at)++;

		sum |= (uint64_t)(byte & INT8_MAX) << shift;
		if (byte <= INT8_MAX) {
			*value += sum >> 1 ^ -(sum & 1);
			return true;
		}
	}
	return false;
}

size_t packing_read(struct packing *packing, const uint8_t *bytes, size_t length,
		    struct fi_weft_event *event)
{
	if (length < 2)
		return 0;

	uint64_t *words = packing->words[bytes[0] % PACKING_HISTORY];
	const uint8_t *at = bytes + 2;

	if (!add_difference(&at, bytes + length, &packing->time))
		return 0;
	for (size_t i = 0; i < PACKING_WORDS; i++)
		if (bytes[1] >> i & 1 && !add_difference(&at, bytes + length, &words[i]))
			return 0;
	event->time = packing->time;
	memcpy((char *)event + sizeof(event->time), words, sizeof(*packing->words));
	event->type = bytes[0];
	return (size_t)(at - bytes);
}
