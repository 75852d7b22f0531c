/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Binds queues, counters and address vectors to an endpoint's contexts, and enables those. */
#include "api/av.h"
#include "api/cntr.h"
#include "api/cq.h"
#include "api/endpoint.h"
#include "api/eq.h"

static const uint64_t side_flags[SIDES] = {FI_TRANSMIT, FI_RECV};

static const struct {
	uint64_t flag;
	enum side side;
} roles[COUNTER_ROLES] = {
	[COUNT_SEND] = {FI_SEND, TRANSMIT_SIDE},
	[COUNT_RECEIVE] = {FI_RECV, RECEIVE_SIDE},
	[COUNT_READ] = {FI_READ, TRANSMIT_SIDE},
	[COUNT_WRITE] = {FI_WRITE, TRANSMIT_SIDE},
	[COUNT_REMOTE_READ] = {FI_REMOTE_READ, RECEIVE_SIDE},
	[COUNT_REMOTE_WRITE] = {FI_REMOTE_WRITE, RECEIVE_SIDE},
};

static struct completion_queue *queue_of(struct api_cq *cq)
{
	return cq ? &cq->queue : NULL;
}

void binding_update(struct context *context)
{
	struct endpoint *endpoint = context->endpoint;
	struct bindings *bindings = &context->bindings;
	bool connected = endpoint->type == FI_EP_MSG;

	bindings->transmit_queue = queue_of(context->queues[TRANSMIT_SIDE]);
	bindings->receive_queue = queue_of(context->queues[RECEIVE_SIDE]);
	for (int role = 0; role < COUNTER_ROLES; role++)
		bindings->counters[role] =
			context->counters[role] ? &context->counters[role]->counter : NULL;
	bindings->addresses = endpoint->av && !connected ? &endpoint->av->vector : NULL;
	bindings->events = endpoint->eq && connected ? &endpoint->eq->queue : NULL;
	engine_bind(context->engine, bindings);
}

/* Other threads may be posting through the handle, or through a receive context that it shares. */
static void update_with_handle(struct handle *handle)
{
	struct context *context = handle->context;
	struct shared_receive *shared = handle->endpoint->shared_receive;

	binding_update(context);
	handle_update_flags(handle);
	if (shared && context->enabled[RECEIVE_SIDE]) {
		shared->selective = context->selective[RECEIVE_SIDE];
		handle_update_flags(&shared->handle);
	}
}

static void release(struct waitable *waitable, struct engine_set *engines, struct engine *engine)
{
	engine_set_remove(engines, engine);
	waitable->users--;
}

void binding_remove_side(struct context *context, enum side side)
{
	if (side == RECEIVE_SIDE && context->enabled[side] && context->endpoint->shared_receive)
		shared_receive_leave(context);

	struct context old = *context;

	context->handles[side] = NULL;
	context->enabled[side] = false;
	context->selective[side] = false;
	context->queues[side] = NULL;
	for (int role = 0; role < COUNTER_ROLES; role++)
		if (roles[role].side == side)
			context->counters[role] = NULL;
	binding_update(context);
	if (old.queues[side])
		release(&old.queues[side]->waitable, &old.queues[side]->engines, old.engine);
	for (int role = 0; role < COUNTER_ROLES; role++)
		if (old.counters[role] && !context->counters[role])
			release(&old.counters[role]->waitable, &old.counters[role]->engines,
				old.engine);
}

static int bind_queue(struct handle *handle, struct fid *fid, uint64_t flags)
{
	struct context *context = handle->context;
	struct api_cq *cq = container_of(fid, struct api_cq, cq.fid);
	bool selective = flags & FI_SELECTIVE_COMPLETION;
	bool wanted[SIDES];
	int error = object_check_flags(flags, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION,
				       "the binding of a completion queue");

	if (error)
		return error;
	if (!waitable_of(fid) || cq->domain != handle->domain)
		return log_error(-FI_EINVAL, "a completion queue of the same domain is needed");
	if (!(flags & (FI_TRANSMIT | FI_RECV)))
		log_warn("a completion queue gets nothing unless it is bound with a direction");
	for (int side = 0; side < SIDES; side++) {
		wanted[side] = flags & side_flags[side] && handle->sides[side];
		if (!wanted[side] || !context->queues[side])
			continue;
		if (context->queues[side] != cq || context->selective[side] != selective)
			return log_error(-FI_EINVAL, "that direction has a completion queue");
		wanted[side] = false;
	}
	/* Only an engine's first entry in a set can fail, so an error leaves nothing changed. */
	for (int side = 0; side < SIDES; side++) {
		if (!wanted[side])
			continue;
		error = engine_set_add(&cq->engines, context->engine);
		if (error)
			return error;
		cq->waitable.users++;
		context->selective[side] = selective;
		pthread_mutex_lock(&handle->domain->trigger_mutex);
		context->queues[side] = cq;
		pthread_mutex_unlock(&handle->domain->trigger_mutex);
	}
	update_with_handle(handle);
	return 0;
}

static int bind_counter(struct handle *handle, struct fid *fid, uint64_t flags)
{
	struct context *context = handle->context;
	struct api_cntr *cntr = cntr_in(handle->domain, fid);
	uint64_t known = 0;

	if (!cntr)
		return -FI_EINVAL;
	for (int role = 0; role < COUNTER_ROLES; role++) {
		known |= roles[role].flag;
		if (!handle->sides[roles[role].side] || context->counters[role] == cntr)
			flags &= ~roles[role].flag;
		if (flags & roles[role].flag && context->counters[role])
			return log_error(-FI_EINVAL, "that kind of operation has a counter");
	}

	int error = object_check_flags(flags, known, "the binding of a counter");

	for (int role = 0; !error && role < COUNTER_ROLES; role++) {
		if (!(flags & roles[role].flag))
			continue;
		error = engine_set_add(&cntr->engines, context->engine);
		if (!error) {
			cntr->waitable.users++;
			pthread_mutex_lock(&handle->domain->trigger_mutex);
			context->counters[role] = cntr;
			pthread_mutex_unlock(&handle->domain->trigger_mutex);
		}
	}
	update_with_handle(handle);
	return error;
}

/* A context may be bound to its endpoint's vector again. */
static int bind_addresses(struct endpoint *endpoint, struct fid *fid)
{
	struct api_av *av = av_in(endpoint->handle.domain, fid);

	if (!av)
		return -FI_EINVAL;
	if (endpoint->av)
		return endpoint->av == av
			       ? 0
			       : log_error(-FI_EINVAL, "an address vector is bound already");
	av->users++;
	endpoint->av = av;
	for (size_t i = 0; i < endpoint->context_count; i++)
		if (endpoint->contexts[i].engine)
			binding_update(&endpoint->contexts[i]);
	return 0;
}

static bool is_enabled(const struct handle *handle)
{
	enum side side = handle->sides[TRANSMIT_SIDE] ? TRANSMIT_SIDE : RECEIVE_SIDE;

	return handle->context && handle->context->enabled[side];
}

/* A queue is replaced only while no event can have gone to it. */
static int bind_events(struct handle *handle, struct fid *fid)
{
	struct endpoint *endpoint = handle->endpoint;
	struct api_eq *eq = NULL;

	if (endpoint->type == FI_EP_MSG && is_enabled(handle))
		return eq_bind(&endpoint->eq, fid);

	int error = eq_bind(&eq, fid);

	if (error)
		return error;

	struct api_eq *old = endpoint->eq;

	endpoint->eq = eq;
	if (handle->context)
		binding_update(handle->context);
	eq_release(old);
	return 0;
}

/* fi_endpoint(3) binds before fi_enable(), but other providers also do afterwards, as here. */
static int bind_object(struct handle *handle, struct fid *other, uint64_t flags)
{
	switch (other->fclass) {
	case FI_CLASS_MR:
		return 0;
	case FI_CLASS_AV:
		return bind_addresses(handle->endpoint, other);
	case FI_CLASS_EQ:
		return bind_events(handle, other);
	case FI_CLASS_STX_CTX:
	case FI_CLASS_SRX_CTX:
		return shared_context_bind(handle->endpoint, other);
	case FI_CLASS_CQ:
	case FI_CLASS_CNTR:
		if (!handle->context)
			return log_error(-FI_EINVAL, "queues and counters are bound to a scalable "
						     "endpoint's contexts");
		return other->fclass == FI_CLASS_CQ ? bind_queue(handle, other, flags)
						    : bind_counter(handle, other, flags);
	default:
		return log_error(-FI_EINVAL,
				 "an object of class %zu cannot be bound to an endpoint",
				 other->fclass);
	}
}

int binding_add(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct handle *handle = handle_of_fid(fid);

	if (!other)
		return log_error(-FI_EINVAL, "there is no object to bind");
	pthread_mutex_lock(&handle->domain->mutex);

	int error = bind_object(handle, other, flags);

	pthread_mutex_unlock(&handle->domain->mutex);
	return error;
}

int binding_enable(struct handle *handle)
{
	struct endpoint *endpoint = handle->endpoint;
	struct context *context = handle->context;
	struct shared_receive *shared = endpoint->shared_receive;

	if (endpoint->type != FI_EP_MSG && !endpoint->av)
		return log_error(-FI_ENOAV, "the endpoint needs an address vector");
	if (endpoint->type == FI_EP_MSG && !endpoint->eq) {
		if (!handle->domain->eq)
			return log_error(-FI_ENOEQ, "the endpoint needs an event queue");
		eq_bind(&endpoint->eq, &handle->domain->eq->eq.fid);
	}
	if (!context || is_enabled(handle))
		return 0;
	for (int side = 0; side < SIDES; side++)
		context->enabled[side] |= handle->sides[side];
	if (shared && handle->sides[RECEIVE_SIDE])
		shared_receive_join(context);
	update_with_handle(handle);
	handle_update(handle);
	if (!context->running)
		engine_enable(context->engine);
	context->running = true;
	return 0;
}
