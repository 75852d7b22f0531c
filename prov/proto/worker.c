/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a worker, which ends with that of its last engine. */
#include "proto/worker.h"

#include <stdlib.h>

#include "base/log.h"
#include "proto/async.h"
#include "proto/lane/silence.h"

static void free_worker(struct worker *worker)
{
	hash_clear(&worker->sleepers);
	lock_close(&worker->own_lock);
	free(worker);
}

static int open_worker(struct domain *domain, bool shared, struct worker **worker)
{
	struct worker *opened = malloc(sizeof(*opened));

	if (!opened)
		return log_error(-FI_ENOMEM, "out of memory for an endpoint");
	*opened = (struct worker){.lock = shared ? &domain->shared_lock : &opened->own_lock,
				  .busy = LIST_INITIALIZER(opened->busy),
				  .engines = LIST_INITIALIZER(opened->engines),
				  .awaited = LIST_INITIALIZER(opened->awaited),
				  .timed = LIST_INITIALIZER(opened->timed),
				  .probe_at = CLOCK_NEVER,
				  .silences_seen = silence_count,
				  .domain = domain};
	lock_open(&opened->own_lock);
	worker_rma_init(&opened->rma);

	int error = async_start(opened);

	if (error)
		free_worker(opened);
	else
		*worker = opened;
	return error;
}

int worker_acquire(struct domain *domain, bool shared, struct worker **worker)
{
	pthread_mutex_lock(&domain->mutex);

	struct worker *found = shared ? domain->shared_worker : NULL;
	int error = found ? 0 : open_worker(domain, shared, &found);

	if (found) {
		if (shared)
			domain->shared_worker = found;
		found->users++;
		*worker = found;
	}
	pthread_mutex_unlock(&domain->mutex);
	return error;
}

void worker_release(struct worker *worker)
{
	struct domain *domain = worker->domain;

	pthread_mutex_lock(&domain->mutex);

	bool last = !--worker->users;

	if (last && domain->shared_worker == worker)
		domain->shared_worker = NULL;
	pthread_mutex_unlock(&domain->mutex);
	if (last) {
		async_stop(worker);
		free_worker(worker);
	}
}
