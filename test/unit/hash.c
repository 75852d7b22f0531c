/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/hash. */
#include "unit.h"

#define KEYS 300

static char values[KEYS];

static void compare(const struct hash *hash, void *const model[KEYS], unsigned int shift)
{
	size_t expected = 0;
	size_t visited = 0;

	for (uint64_t key = 0; key < KEYS; key++) {
		cr_assert_eq(hash_find(hash, key << shift), model[key]);
		expected += model[key] != NULL;
	}
	hash_for_each (hash, slot)
		visited += slot->value == model[slot->key >> shift];
	cr_assert(hash->count == expected && visited == expected);
}

Test(hash, agrees_with_an_array)
{
	for (unsigned int shift = 0; shift <= 54; shift += 6) {
		void *model[KEYS] = {0};
		struct hash hash = {0};
		uint64_t seed = shift;

		for (int step = 0; step < 10000; step++) {
			/* Few keys at first, so that probes wrap around a small table. */
			uint64_t key = draw(&seed, step < 2000 ? 7 : KEYS);
			void *value = draw(&seed, 2) ? &values[draw(&seed, KEYS)] : NULL;

			if (value)
				cr_assert(hash_set(&hash, key << shift, value));
			else
				cr_assert_eq(hash_remove(&hash, key << shift), model[key]);
			model[key] = value;
			if (step % 500 == 0)
				compare(&hash, model, shift);
		}
		hash_clear(&hash);
		compare(&hash, (void *[KEYS]){0}, shift);
	}
}

Test(hash, a_reservation_makes_room_for_the_next_key)
{
	struct hash hash = {0};

	for (uint64_t key = 0; key < 1000; key++) {
		cr_assert(hash_reserve(&hash));

		const struct hash_slot *slots = hash.slots;

		cr_assert(hash_set(&hash, ~key, values) && hash.slots == slots);
	}
	hash_clear(&hash);
}

Test(hash, regular_keys_lie_near_their_homes)
{
	for (unsigned int shift = 0; shift <= 48; shift += 4) {
		struct hash hash = {0};
		size_t distance = 0;

		for (uint64_t key = 0; key < 20000; key++)
			hash_set(&hash, key << shift, values);
		hash_for_each (&hash, slot)
			distance += ((size_t)(slot - hash.slots) - hash_home(&hash, slot->key)) &
				    (hash.capacity - 1);
		cr_expect_leq(distance, 4 * hash.count, "keys %u bits up: %zu", shift, distance);
		hash_clear(&hash);
	}
}

Test(hash, every_byte_and_the_length_count)
{
	unsigned char bytes[21] = {0};
	uint64_t plain = hash_bytes(bytes, sizeof(bytes));

	for (size_t i = 0; i < sizeof(bytes); i++) {
		cr_assert_neq(hash_bytes(bytes, i), plain);
		bytes[i] = 1;
		cr_assert_neq(hash_bytes(bytes, sizeof(bytes)), plain);
		bytes[i] = 0;
	}
}
