/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of core/arithmetic. test/api checks every operation on every datatype. */
#include "core/arithmetic.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include <rdma/fi_domain.h>

#include "unit.h"

#define ADDITIONS 20000

static _Alignas(16) char words[64];

Test(arithmetic, numbers_beyond_the_tables_are_not_valid)
{
	cr_assert(!arithmetic_size(FI_UINT128 + 1, FI_SUM) && !arithmetic_size(UINT32_MAX, FI_SUM));
	cr_assert(!arithmetic_size(FI_INT8, ARITHMETIC_DIFFERENCE + 1));
	cr_assert(!arithmetic_size(FI_INT8, UINT32_MAX) && !arithmetic_size(FI_VOID, FI_SUM));
	cr_assert(!arithmetic_size(FI_DOUBLE, FI_BOR) &&
		  !arithmetic_size(FI_FLOAT_COMPLEX, FI_MIN));
}

Test(arithmetic, signed_integers_wrap)
{
	int32_t targets[] = {INT32_MAX, INT32_MIN}, ones[] = {1, 1}, old[2];

	arithmetic_apply(FI_INT32, FI_SUM, targets, ones, NULL, old, 2);
	cr_assert(targets[0] == INT32_MIN && old[0] == INT32_MAX && old[1] == INT32_MIN);
	arithmetic_apply(FI_INT32, ARITHMETIC_DIFFERENCE, targets, ones, NULL, NULL, 2);
	cr_assert(targets[0] == INT32_MAX && targets[1] == INT32_MIN);
}

Test(arithmetic, a_read_of_any_datatype_writes_nothing)
{
	char *page = mmap(NULL, 64, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (unsigned int datatype = 0; datatype <= FI_UINT128; datatype++) {
		char result[32] = {1};

		arithmetic_apply(datatype, FI_ATOMIC_READ, page, NULL, NULL, result, 1);
		cr_assert_eq(result[0], 0);
	}
	munmap(page, 64);
}

static void *add_many(void *unused)
{
	unsigned __int128 one = 1;

	for (int i = 0; i < ADDITIONS; i++) {
		arithmetic_apply(FI_UINT64, FI_SUM, words, &one, NULL, NULL, 1);
		arithmetic_apply(FI_UINT64, FI_SUM, words + 13, &one, NULL, NULL, 1);
		arithmetic_apply(FI_UINT128, FI_SUM, words + 32, &one, NULL, NULL, 1);
	}
	return NULL;
}

Test(arithmetic, aligned_misaligned_and_wide_elements_are_atomic_among_threads)
{
	static const size_t offsets[] = {0, 13, 32};
	pthread_t other;
	uint64_t sum;

	cr_assert_eq(pthread_create(&other, NULL, add_many, NULL), 0);
	add_many(NULL);
	pthread_join(other, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		memcpy(&sum, words + offsets[i], sizeof(sum));
		cr_assert_eq(sum, 2 * ADDITIONS);
	}
}
