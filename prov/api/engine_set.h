/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The engines that reading a queue or a counter drives. Its lock comes before any engine's. */
#pragma once

#include "base/lock.h"
#include "proto/proto.h"

struct engine_set {
	struct lock lock;
	struct engine_member {
		struct engine *engine;
		size_t bindings;
	} * members;
	size_t count;
};

void engine_set_open(struct engine_set *set);
void engine_set_close(struct engine_set *set);
/* The two nest. Returns 0 or -FI_ENOMEM. */
int engine_set_add(struct engine_set *set, struct engine *engine);
/* After the last one, no thread is inside the engine on the set's behalf. */
void engine_set_remove(struct engine_set *set, struct engine *engine);
void engine_set_doze(struct engine_set *set);

/* Returns whether any engine found work. */
ALWAYS_INLINE bool engine_set_progress(struct engine_set *set)
{
	bool worked = false;

	lock_acquire(&set->lock);
	if (likely(set->count == 1))
		worked = engine_progress(set->members->engine);
	else
		for (size_t i = 0; i < set->count; i++)
			worked |= engine_progress(set->members[i].engine);
	lock_release(&set->lock);
	return worked;
}
