/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The engines that reading a queue or a counter drives. Its lock comes before any engine's. */
#pragma once

#include "base/lock.h"
#include "proto/proto.h"

struct engine_set {
	struct lock lock;
	struct engine_member {
		struct worker *worker; /* once, however many of its engines are bound */
		size_t bindings;
	} * members;
	size_t count;
};

void engine_set_open(struct engine_set *set);
void engine_set_close(struct engine_set *set);
/* The two nest. Returns 0 or -FI_ENOMEM. */
int engine_set_add(struct engine_set *set, struct engine *engine);
/* After the last one, no thread is inside its worker on the set's behalf. */
void engine_set_remove(struct engine_set *set, struct engine *engine);
/* Calls worker_doze() or worker_awaken() for each. */
void engine_set_visit(struct engine_set *set, void (*visit)(struct worker *worker));

/* Returns whether any engine found work. */
ALWAYS_INLINE bool engine_set_progress(struct engine_set *set)
{
	bool worked = false;

	lock_acquire(&set->lock);
	if (likely(set->count == 1))
		worked = worker_progress(set->members->worker);
	else
		for (size_t i = 0; i < set->count; i++)
			worked |= worker_progress(set->members[i].worker);
	lock_release(&set->lock);
	return worked;
}
