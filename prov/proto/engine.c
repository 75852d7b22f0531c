/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens, configures and closes engines. */
#include <stdlib.h>

#include "base/log.h"
#include "core/address_vector.h"
#include "proto/connect/linger.h"
#include "proto/connect/session.h"
#include "proto/connect/station.h"
#include "proto/message/unexpected.h"
#include "proto/rma/exposure.h"
#include "proto/state/reply.h"
#include "proto/state/request.h"
#include "proto/state/station.h"
#include "proto/worker.h"

static void join(struct engine *engine)
{
	engine_lock(engine);
	list_append(&engine->worker->engines, &engine->worker_node);
	list_append(&engine->inbox->engines, &engine->inbox_node);
	inbox_settle(engine->inbox);
	engine_unlock(engine);
}

static void leave(struct engine *engine)
{
	engine_lock(engine);
	list_remove(&engine->worker_node);
	list_remove(&engine->inbox_node);
	inbox_settle(engine->inbox);
	engine_unlock(engine);
}

static void free_engine(struct engine *engine)
{
	if (engine->statistics)
		statistics_close_endpoint(engine->statistics);
	inbox_destroy(&engine->own_inbox);
	context_index_close(&engine->contexts);
	pool_close(&engine->requests);
	pool_close(&engine->replies);
	hash_clear(&engine->peers);
	routes_clear(&engine->routes);
	free(engine->ids.entries);
	worker_release(engine->worker);
	free(engine);
}

int engine_open(struct domain *domain, struct station *station, unsigned int context,
		struct engine **engine)
{
	struct engine *opened = calloc(1, sizeof(*opened));

	if (!opened)
		return log_error(-FI_ENOMEM, "out of memory for an endpoint");

	int error = worker_acquire(domain, station->type == FI_EP_MSG, &opened->worker);

	if (error) {
		free(opened);
		return error;
	}
	opened->lock = opened->worker->lock;
	opened->domain = domain;
	opened->station = station;
	opened->context = context;
	opened->address_generation = 1;
	opened->bindings.queue_size = QUEUE_SIZE;
	opened->inbox = &opened->own_inbox;
	context_index_open(&opened->contexts);
	pool_open(&opened->requests, sizeof(struct request));
	pool_open(&opened->replies, sizeof(struct reply));
	inbox_init(&opened->own_inbox, opened->lock);
	opened->statistics = statistics_open_endpoint(
		context_name(station_address(station), context).text, &opened->subject);
	if (!opened->statistics) {
		free_engine(opened);
		return log_error(-FI_ENOMEM, "out of memory for an endpoint's statistics");
	}
	join(opened);
	pthread_mutex_lock(&domain->mutex);
	list_append(&domain->engines, &opened->domain_node);
	pthread_mutex_unlock(&domain->mutex);
	station_seat(opened);
	*engine = opened;
	return 0;
}

static void drop_peers(struct engine *engine)
{
	struct list peers = LIST_INITIALIZER(peers);

	peers_hold_all(engine, &peers);
	unexpected_drop_all(engine);
	list_for_each (&peers, struct peer, peer, held_node)
		session_end(peer, FI_ECANCELED);
	peers_let_go(&peers);
}

void engine_silence(struct engine *engine)
{
	engine_lock(engine);
	engine->closing = true;
	engine->bindings = (struct bindings){0};
	/* While this one lingers, a shared inbox must be at home in an engine that has bindings. */
	list_remove(&engine->inbox_node);
	list_append(&engine->inbox->engines, &engine->inbox_node);
	inbox_settle(engine->inbox);
	engine_unlock(engine);
}

void engine_close(struct engine *engine)
{
	struct domain *domain = engine->domain;

	engine_silence(engine);
	linger_engine(engine);
	station_unseat(engine);

	/* With no peer left, no task can start another. */
	engine_lock(engine);
	drop_peers(engine);
	exposure_close_all(engine);
	engine_unlock(engine);
	pthread_mutex_lock(&domain->mutex);
	list_remove(&engine->domain_node);
	pthread_mutex_unlock(&domain->mutex);
	leave(engine);
	free_engine(engine);
}

void engine_bind(struct engine *engine, const struct bindings *bindings)
{
	/* Only the thread that silenced the engine still binds it. */
	if (engine->closing)
		return;
	engine_lock(engine);
	engine->bindings = *bindings;
	engine->bindings.queue_size = max_size(bindings->queue_size, QUEUE_SIZE);
	engine->ordered = bindings->order & ORDERS_ON_REQUEST;
	hash_for_each (&engine->peers, slot)
		peer_review(slot->value);
	engine->address_generation++;
	inbox_settle(engine->inbox);
	/* The adapter would not move these counters. */
	if (bindings->counters[COUNT_REMOTE_READ] || bindings->counters[COUNT_REMOTE_WRITE])
		exposure_close_all(engine);
	engine_unlock(engine);
}

void engine_share_inbox(struct engine *engine, struct inbox *inbox)
{
	pthread_mutex_lock(&engine->domain->mutex);
	leave(engine);
	engine->inbox = inbox;
	if (engine->lock != inbox->lock) {
		engine->lock = engine->worker->lock = inbox->lock;
		/* Tasks read that pointer to find their lock: this orders them behind the write. */
		task_schedule(&engine->worker->chores, CLOCK_NEVER);
	}
	join(engine);
	pthread_mutex_unlock(&engine->domain->mutex);
}

void engine_forget_address(struct engine *engine, size_t index)
{
	struct address_vector *addresses;

	engine_lock(engine);
	addresses = engine->bindings.addresses;
	engine->address_generation++;
	if (addresses && addresses->context_bits) {
		routes_clear(&engine->routes);
		routes_clear(&engine->inbox->sources);
	} else {
		routes_remove(&engine->routes, index);
		routes_remove(&engine->inbox->sources, index);
	}
	engine_unlock(engine);
}
