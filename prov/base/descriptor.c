/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the set of private descriptors, and replaces them after a fork. */
#include "base/descriptor.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct hash marked;

static void lock_marks(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock_marks(void)
{
	pthread_mutex_unlock(&mutex);
}

/* The numbers stay taken, so that closing an inherited object closes none of the child's files. */
static void replace_in_child(void)
{
	int nothing = open("/", O_PATH | O_CLOEXEC);

	hash_for_each (&marked, slot)
		if (dup3(nothing, (int)slot->key, O_CLOEXEC) < 0)
			close((int)slot->key);
	close(nothing);
	hash_clear(&marked);
	unlock_marks();
}

static void register_fork_handlers(void)
{
	pthread_atfork(lock_marks, unlock_marks, replace_in_child);
}

int descriptor_mark_private(int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (fd < 0)
		return fd;
	pthread_once(&once, register_fork_handlers);
	lock_marks();
	if (!hash_set(&marked, (uint64_t)fd, &marked))
		log_warn("out of memory: a forked child would keep descriptor %d open", fd);
	unlock_marks();
	return fd;
}

void descriptor_unmark_private(int fd)
{
	lock_marks();
	hash_remove(&marked, (uint64_t)fd);
	if (!marked.count)
		hash_clear(&marked);
	unlock_marks();
}

void descriptor_close(int fd)
{
	if (fd < 0)
		return;
	descriptor_unmark_private(fd);
	close(fd);
}
