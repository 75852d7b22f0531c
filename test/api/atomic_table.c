/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Every atomic operation on every datatype gives the results that fi_atomic(3) defines. */
#include "transfer.h"

#include <complex.h>

typedef long double complex number;
typedef unsigned __int128 widest;

enum family {
	SIGNED = 1,
	UNSIGNED = 2,
	REAL = 4,
	COMPLEX = 8,
	INTEGER = SIGNED | UNSIGNED,
	ORDERED = INTEGER | REAL,
	FLOATING = REAL | COMPLEX,
	ALL = ORDERED | COMPLEX,
};

static const struct type {
	enum fi_datatype datatype;
	enum family family;
	size_t size;
} types[] = {
	{FI_INT8, SIGNED, 1},
	{FI_UINT8, UNSIGNED, 1},
	{FI_INT16, SIGNED, 2},
	{FI_UINT16, UNSIGNED, 2},
	{FI_INT32, SIGNED, 4},
	{FI_UINT32, UNSIGNED, 4},
	{FI_INT64, SIGNED, 8},
	{FI_UINT64, UNSIGNED, 8},
	{FI_INT128, SIGNED, 16},
	{FI_UINT128, UNSIGNED, 16},
	{FI_FLOAT, REAL, sizeof(float)},
	{FI_DOUBLE, REAL, sizeof(double)},
	{FI_LONG_DOUBLE, REAL, sizeof(long double)},
	{FI_FLOAT_COMPLEX, COMPLEX, sizeof(float complex)},
	{FI_DOUBLE_COMPLEX, COMPLEX, sizeof(double complex)},
	{FI_LONG_DOUBLE_COMPLEX, COMPLEX, sizeof(number)},
};

/* For an integer, an imaginary part stands for its most significant byte. */
#define TOP(byte) ((byte)*I)

/* An operation is defined for exactly the families that have an example here. */
static const struct example {
	enum fi_op operation;
	enum family families;
	number target, operand, compare, expected;
} examples[] = {
	{FI_MIN, ORDERED, 5, 3, 0, 3},
	{FI_MIN, ORDERED, 3, 5, 0, 3},
	{FI_MIN, SIGNED | REAL, 1, -2, 0, -2},
	{FI_MIN, UNSIGNED, 1, TOP(0x80), 0, 1},
	{FI_MAX, ORDERED, 5, 3, 0, 5},
	{FI_MAX, ORDERED, 3, 5, 0, 5},
	{FI_MAX, SIGNED | REAL, 1, -2, 0, 1},
	{FI_MAX, UNSIGNED, 1, TOP(0x80), 0, TOP(0x80)},
	{FI_SUM, ALL, 5, 3, 0, 8},
	{FI_SUM, ALL, -1, 3, 0, 2},
	{FI_SUM, INTEGER, TOP(0x70), TOP(0x20), 0, TOP(0x90)},
	{FI_SUM, FLOATING, 0.5, 0.25, 0, 0.75},
	{FI_SUM, COMPLEX, 1 + 2 * I, 3 - 5 * I, 0, 4 - 3 * I},
	{FI_PROD, ALL, 5, 3, 0, 15},
	{FI_PROD, ALL, -5, -3, 0, 15},
	{FI_PROD, INTEGER, TOP(0x41), 4, 0, TOP(0x04)},
	{FI_PROD, FLOATING, 0.5, 0.5, 0, 0.25},
	{FI_PROD, COMPLEX, 1 + 2 * I, 3 + 4 * I, 0, -5 + 10 * I},
	{FI_LOR, ALL, 0, 0, 0, 0},
	{FI_LOR, ALL, 6, 0, 0, 1},
	{FI_LOR, INTEGER | COMPLEX, 0, TOP(2), 0, 1},
	{FI_LOR, FLOATING, 0, 0.5, 0, 1},
	{FI_LAND, ALL, 4, 2, 0, 1},
	{FI_LAND, ALL, 4, 0, 0, 0},
	{FI_LAND, ALL, 0, 4, 0, 0},
	{FI_LAND, INTEGER | COMPLEX, TOP(2), TOP(4), 0, 1},
	{FI_LXOR, ALL, 4, 2, 0, 0},
	{FI_LXOR, ALL, 4, 0, 0, 1},
	{FI_LXOR, ALL, 0, 2, 0, 1},
	{FI_LXOR, ALL, 0, 0, 0, 0},
	{FI_BOR, INTEGER, 0xc + TOP(0x30), 0xa + TOP(0x50), 0, 0xe + TOP(0x70)},
	{FI_BAND, INTEGER, 0xc + TOP(0x30), 0xa + TOP(0x50), 0, 0x8 + TOP(0x10)},
	{FI_BXOR, INTEGER, 0xc + TOP(0x30), 0xa + TOP(0x50), 0, 0x6 + TOP(0x60)},
	{FI_ATOMIC_READ, ALL, -7, 3, 0, -7},
	{FI_ATOMIC_READ, INTEGER | COMPLEX, 1 + TOP(0x20), 3, 0, 1 + TOP(0x20)},
	{FI_ATOMIC_WRITE, ALL, -7, 3, 0, 3},
	{FI_ATOMIC_WRITE, INTEGER | COMPLEX, 3, 1 + TOP(0x20), 0, 1 + TOP(0x20)},
	{FI_CSWAP, ALL, 5, 9, 5, 9},
	{FI_CSWAP, ALL, 5, 9, 4, 5},
	{FI_CSWAP, INTEGER | COMPLEX, 5, 9, 5 + TOP(0x10), 5},
	{FI_CSWAP, FLOATING, 0.0, 9, -0.0, 9},
	{FI_CSWAP_NE, ALL, 5, 9, 5, 5},
	{FI_CSWAP_NE, ALL, 5, 9, 4, 9},
	{FI_CSWAP_NE, INTEGER | COMPLEX, 5, 9, 5 + TOP(0x10), 9},
	{FI_CSWAP_LE, ORDERED, 5, 9, 4, 9},
	{FI_CSWAP_LE, ORDERED, 5, 9, 5, 9},
	{FI_CSWAP_LE, ORDERED, 5, 9, 6, 5},
	{FI_CSWAP_LE, SIGNED | REAL, 5, 9, -1, 9},
	{FI_CSWAP_LT, ORDERED, 5, 9, 4, 9},
	{FI_CSWAP_LT, ORDERED, 5, 9, 5, 5},
	{FI_CSWAP_LT, ORDERED, 5, 9, 6, 5},
	{FI_CSWAP_LT, UNSIGNED, 5, 9, -1, 5},
	{FI_CSWAP_GE, ORDERED, 5, 9, 4, 5},
	{FI_CSWAP_GE, ORDERED, 5, 9, 5, 9},
	{FI_CSWAP_GE, ORDERED, 5, 9, 6, 9},
	{FI_CSWAP_GE, SIGNED | REAL, 5, 9, -1, 5},
	{FI_CSWAP_GT, ORDERED, 5, 9, 4, 5},
	{FI_CSWAP_GT, ORDERED, 5, 9, 5, 5},
	{FI_CSWAP_GT, ORDERED, 5, 9, 6, 9},
	{FI_CSWAP_GT, UNSIGNED, 5, 9, -1, 9},
	{FI_MSWAP, INTEGER, 0x3 + TOP(0x30), 0x5 + TOP(0x50), 0x6 + TOP(0x30), 0x5 + TOP(0x10)},
};

union element {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
	widest u128;
	float f;
	double d;
	long double ld;
	float complex fc;
	double complex dc;
	number ldc;
};

static union element encode(const struct type *type, number value)
{
	widest bits = (widest)(int)creall(value) +
		      ((widest)(int)cimagl(value) << (type->size * 8 - 8) % 128);

	switch (type->datatype) {
	case FI_FLOAT:
		return (union element){.f = (float)creall(value)};
	case FI_DOUBLE:
		return (union element){.d = (double)creall(value)};
	case FI_LONG_DOUBLE:
		return (union element){.ld = creall(value)};
	case FI_FLOAT_COMPLEX:
		return (union element){.fc = (float complex)value};
	case FI_DOUBLE_COMPLEX:
		return (union element){.dc = (double complex)value};
	case FI_LONG_DOUBLE_COMPLEX:
		return (union element){.ldc = value};
	default:
		return type->size == 1	 ? (union element){.u8 = bits}
		       : type->size == 2 ? (union element){.u16 = bits}
		       : type->size == 4 ? (union element){.u32 = bits}
		       : type->size == 8 ? (union element){.u64 = bits}
					 : (union element){.u128 = bits};
	}
}

static void store(const struct type *type, void *array, size_t index, number value)
{
	union element element = encode(type, value);

	memcpy((char *)array + index * type->size, &element, type->size);
}

static bool holds(const struct type *type, const void *array, size_t index, number value)
{
	union element expected = encode(type, value), found;

	memcpy(&found, (const char *)array + index * type->size, type->size);
	/* A product's imaginary zero may be negative, and a long double has padding. */
	if (type->datatype == FI_FLOAT_COMPLEX)
		return found.fc == expected.fc;
	if (type->datatype == FI_DOUBLE_COMPLEX)
		return found.dc == expected.dc;
	if (type->datatype == FI_LONG_DOUBLE)
		return found.ld == expected.ld;
	if (type->datatype == FI_LONG_DOUBLE_COMPLEX)
		return found.ldc == expected.ldc;
	return !memcmp((char *)&found, (char *)&expected, type->size);
}

enum call {
	UPDATE,
	FETCH,
	COMPARE,
	CALLS
};

#define MOST_EXAMPLES 8

/* The examples for an operation, which make up one call's arrays. None if it is not defined. */
static size_t select_examples(enum call call, enum fi_op operation, const struct type *type,
			      const struct example *chosen[MOST_EXAMPLES])
{
	size_t count = 0;

	if ((call == COMPARE) != (operation >= FI_CSWAP) ||
	    (call == UPDATE && operation == FI_ATOMIC_READ))
		return 0;
	for (size_t i = 0; i < COUNT_OF(examples); i++)
		if (examples[i].operation == operation && examples[i].families & type->family)
			chosen[count++] = &examples[i];
	return count;
}

/* One operation's arrays. The target lies in the region. */
struct trial {
	const struct example *chosen[MOST_EXAMPLES];
	size_t count;
	union element operand[MOST_EXAMPLES], compare[MOST_EXAMPLES], result[MOST_EXAMPLES];
};

#define TARGET_SIZE (MOST_EXAMPLES * sizeof(union element))

static ssize_t start_trial(struct pair pair, enum call call, enum fi_op operation,
			   const struct type *type, struct trial *trial, struct remote remote)
{
	struct fid_ep *ep = pair.a->ep;

	if (call == UPDATE)
		return fi_atomic(ep, trial->operand, trial->count, NULL, pair.to_b, remote.address,
				 remote.key, type->datatype, operation, NULL);
	if (call == FETCH)
		return fi_fetch_atomic(ep, operation == FI_ATOMIC_READ ? NULL : trial->operand,
				       trial->count, NULL, trial->result, NULL, pair.to_b,
				       remote.address, remote.key, type->datatype, operation, NULL);
	return fi_compare_atomic(ep, trial->operand, trial->count, NULL, trial->compare, NULL,
				 trial->result, NULL, pair.to_b, remote.address, remote.key,
				 type->datatype, operation, NULL);
}

/* All datatypes go at once, each to its own part of the region. */
static void try_operation(struct pair pair, struct region *region, enum call call,
			  enum fi_op operation)
{
	struct trial trials[COUNT_OF(types)] = {0};
	size_t started = 0;

	memset(region->memory, 0x55, region->size);
	for (size_t t = 0; t < COUNT_OF(types); t++) {
		struct remote remote = {region->remote.address + t * TARGET_SIZE,
					region->remote.key};
		struct trial *trial = &trials[t];

		in_case("call %d, operation %d, datatype %d", call, operation, types[t].datatype);
		trial->count = select_examples(call, operation, &types[t], trial->chosen);
		for (size_t i = 0; i < trial->count; i++) {
			store(&types[t], region->memory + t * TARGET_SIZE, i,
			      trial->chosen[i]->target);
			store(&types[t], trial->operand, i, trial->chosen[i]->operand);
			store(&types[t], trial->compare, i, trial->chosen[i]->compare);
		}
		if (trial->count) {
			check_ok(start_trial(pair, call, operation, &types[t], trial, remote));
			started++;
		}
	}
	await_many(pair.a->send_cq, started);
	for (size_t t = 0; t < COUNT_OF(types); t++) {
		const uint8_t *target = region->memory + t * TARGET_SIZE;
		size_t used = trials[t].count * types[t].size;

		for (size_t i = 0; i < trials[t].count; i++) {
			const struct example *example = trials[t].chosen[i];

			in_case("call %d, example %td, datatype %d", call, example - examples,
				types[t].datatype);
			check(holds(&types[t], target, i, example->expected));
			check(call == UPDATE ||
			      holds(&types[t], trials[t].result, i, example->target));
		}
		check_filled(target + used, TARGET_SIZE - used, 0x55);
	}
}

api_test(atomic, every_operation_on_every_datatype)
{
	for_each_mode (mode) {
		struct pair pair = pair_open(&(struct options){.mode = mode});
		struct region *region = region_new(pair.b, COUNT_OF(types) * TARGET_SIZE);

		for (enum call call = UPDATE; call < CALLS; call++)
			for (enum fi_op operation = FI_MIN; operation <= FI_MSWAP; operation++)
				try_operation(pair, region, call, operation);
	}
}

static void check_answers(struct pair pair, enum call call, enum fi_op operation,
			  const struct type *type)
{
	static const uint64_t flags[CALLS] = {0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC};
	struct trial trial = {.count = 1};
	int answer = select_examples(call, operation, type, trial.chosen) ? 0 : -FI_EOPNOTSUPP;
	struct fi_atomic_attr attributes;
	struct fid_ep *ep = pair.a->ep;
	size_t count = 0;

	in_case("call %d, operation %d, datatype %d", call, operation, type->datatype);
	check_equal(call == UPDATE  ? fi_atomicvalid(ep, type->datatype, operation, &count)
		    : call == FETCH ? fi_fetch_atomicvalid(ep, type->datatype, operation, &count)
				    : fi_compare_atomicvalid(ep, type->datatype, operation, &count),
		    answer);
	check_equal(fi_query_atomic(pair.a->domain, type->datatype, operation, &attributes,
				    flags[call]),
		    answer);
	if (answer) {
		check_equal(start_trial(pair, call, operation, type, &trial, (struct remote){0, 0}),
			    answer);
		return;
	}
	check_equal(count * type->size, 4096);
	check_equal(attributes.count, count);
	check_equal(attributes.size, type->size);
}

api_test(atomic, the_queries_say_which_are_defined_and_the_others_are_refused)
{
	struct pair pair = pair_open(NULL);

	for (enum call call = UPDATE; call < CALLS; call++)
		for (enum fi_op operation = FI_MIN; operation <= FI_MSWAP; operation++)
			for (size_t t = 0; t < COUNT_OF(types); t++)
				check_answers(pair, call, operation, &types[t]);
	check_quiet(pair.a->send_cq);
}
