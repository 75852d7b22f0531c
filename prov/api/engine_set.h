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

/* The first with the lock, the second without. */
bool engine_set_progress_each(struct engine_set *set);
bool engine_set_progress_slowly(struct engine_set *set);

/* Returns whether any engine found work. */
ALWAYS_INLINE bool engine_set_progress(struct engine_set *set)
{
	if (unlikely(!lock_try_biased(&set->lock)))
		return engine_set_progress_slowly(set);

	bool worked = likely(set->count == 1) ? worker_progress(set->members->worker)
					      : engine_set_progress_each(set);

	lock_release_biased(&set->lock);
	return worked;
}
