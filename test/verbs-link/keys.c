/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The trait reuses_keys. mlx5 keeps freed keys on a stack for each power of two of pages, from
 * four on, and hands them out again unchanged. Here a region gets such a key in the place of its
 * own, and a work request gets the real one back. Processes share the table that WEFT_TEST_KEYS
 * names.
 */
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "traits.h"

#undef ibv_reg_mr

#define KEY_MARK 0xf0000000U /* Soft-RoCE's keys are smaller */
#define KEYS_MAX (1U << 22)
#define SIZE_CLASSES 64

static struct table {
	atomic_uint used;
	struct {
		_Atomic uint32_t real; /* 0, which no region has, while the key is free */
		uint32_t below;
	} keys[KEYS_MAX];
} * table;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint32_t tops[SIZE_CLASSES];

static void map_table(void)
{
	const char *path = getenv("WEFT_TEST_KEYS");
	int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
		      : memfd_create("keys", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, sizeof(*table)))
		abort();
	table = mmap(NULL, sizeof(*table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (table == MAP_FAILED)
		abort();
	close(fd);
}

static bool is_imitated(uint32_t rkey)
{
	return rkey - KEY_MARK < KEYS_MAX;
}

uint32_t traits_real_rkey(uint32_t rkey)
{
	if (!is_imitated(rkey))
		return rkey;
	pthread_once(&once, map_table);
	return table->keys[rkey - KEY_MARK].real;
}

static uint32_t *stack_of(const struct ibv_mr *mr)
{
	size_t pages = ((uintptr_t)mr->addr % 4096 + mr->length + 4095) / 4096;

	return &tops[pages <= 4 ? 2 : 64 - __builtin_clzl(pages - 1)];
}

INTERPOSED struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
					   uint64_t iova, unsigned int access)
{
	FIND_REAL(ibv_reg_mr_iova2, "IBVERBS_1.8");
	struct ibv_mr *mr = real(pd, addr, length, iova, access);

	census.relaxed_mrs += mr && access & IBV_ACCESS_RELAXED_ORDERING;
	census.user_mrs += mr && !(access & IBV_ACCESS_RELAXED_ORDERING);
	if (!mr || !traits.reuses_keys)
		return mr;
	pthread_once(&once, map_table);
	pthread_mutex_lock(&mutex);

	uint32_t *top = stack_of(mr);
	uint32_t index = *top ? *top : ++table->used;

	if (index >= KEYS_MAX)
		abort();
	*top = table->keys[index].below;
	table->keys[index].real = mr->rkey;
	mr->rkey = KEY_MARK + index;
	pthread_mutex_unlock(&mutex);
	return mr;
}

INTERPOSED struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

INTERPOSED int ibv_dereg_mr(struct ibv_mr *mr)
{
	FIND_REAL(ibv_dereg_mr, "IBVERBS_1.1");

	if (is_imitated(mr->rkey)) {
		uint32_t index = mr->rkey - KEY_MARK;
		uint32_t *top = stack_of(mr);

		pthread_mutex_lock(&mutex);
		table->keys[index].real = 0;
		table->keys[index].below = *top;
		*top = index;
		pthread_mutex_unlock(&mutex);
	}
	return real(mr);
}
