/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Changes the members of a set of engines. */
#include "api/engine_set.h"

#include <sched.h>
#include <stdlib.h>

#include "base/log.h"

void engine_set_open(struct engine_set *set)
{
	set->members = NULL;
	set->count = 0;
	lock_open(&set->lock);
}

void engine_set_close(struct engine_set *set)
{
	free(set->members);
	lock_close(&set->lock);
}

static size_t position_of(struct engine_set *set, struct engine *engine)
{
	size_t at = 0;

	while (at < set->count && set->members[at].worker != engine_worker(engine))
		at++;
	return at;
}

int engine_set_add(struct engine_set *set, struct engine *engine)
{
	lock_acquire(&set->lock);

	size_t at = position_of(set, engine);
	struct engine_member *members =
		at < set->count ? set->members : realloc(set->members, (at + 1) * sizeof(*members));

	if (members) {
		set->members = members;
		if (at == set->count)
			members[set->count++] =
				(struct engine_member){.worker = engine_worker(engine)};
		members[at].bindings++;
	}
	lock_release(&set->lock);
	return members ? 0 : log_error(-FI_ENOMEM, "out of memory for a binding");
}

void engine_set_remove(struct engine_set *set, struct engine *engine)
{
	lock_acquire(&set->lock);

	size_t at = position_of(set, engine);

	if (at < set->count && !--set->members[at].bindings)
		set->members[at] = set->members[--set->count];
	lock_release(&set->lock);
}

void engine_set_visit(struct engine_set *set, void (*visit)(struct worker *worker))
{
	lock_acquire(&set->lock);
	for (size_t i = 0; i < set->count; i++)
		visit(set->members[i].worker);
	lock_release(&set->lock);
}

bool engine_set_progress_each(struct engine_set *set)
{
	bool worked = false;

	for (size_t i = 0; i < set->count; i++)
		worked |= worker_progress(set->members[i].worker);
	return worked;
}

bool engine_set_progress_slowly(struct engine_set *set)
{
	/* The holder polls for this thread too, and may be waiting for this core. */
	if (!lock_try_mutex(&set->lock)) {
		sched_yield();
		return false;
	}

	bool worked = engine_set_progress_each(set);

	lock_release_mutex(&set->lock);
	return worked;
}
