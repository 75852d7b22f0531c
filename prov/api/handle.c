/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A handle's default flags, its aliases, and what it derives from its context. */
#include "api/handle.h"

#include <rdma/fi_collective.h>

#include "api/endpoint.h"
#include "api/mr_desc.h"
#include "api/trigger.h"

static struct fi_ops_collective collective_ops = {
	.size = sizeof(collective_ops),
	.barrier = UNSUPPORTED,
	.broadcast = UNSUPPORTED,
	.alltoall = UNSUPPORTED,
	.allreduce = UNSUPPORTED,
	.allgather = UNSUPPORTED,
	.reduce_scatter = UNSUPPORTED,
	.reduce = UNSUPPORTED,
	.scatter = UNSUPPORTED,
	.gather = UNSUPPORTED,
	.msg = UNSUPPORTED,
	.barrier2 = UNSUPPORTED,
};

void handle_open(struct handle *handle, struct api_domain *domain, size_t class, struct fi_ops *ops,
		 void *context)
{
	*handle = (struct handle){.ep = {.fid = {class, context, ops},
					 .ops = &option_ops,
					 .cm = &connection_ops,
					 .msg = &message_ops,
					 .rma = &rma_ops,
					 .tagged = &tagged_ops,
					 .atomic = &atomic_ops,
					 .collective = &collective_ops},
				  .domain = domain,
				  .original = handle};
	list_init(&handle->aliases);
}

static void derive_transmit(struct handle *handle)
{
	struct context *context = handle->context;
	struct endpoint *endpoint = handle->endpoint;
	uint64_t defaults = handle->defaults[TRANSMIT_SIDE];
	bool connected = endpoint->type == FI_EP_MSG;
	bool ready = connected ? endpoint->peer.family : context->enabled[TRANSMIT_SIDE];

	handle->engine = ready ? context->engine : NULL;
	handle->message_size = offer_message_size(endpoint->type);
	handle->destination_mask = connected ? 0 : UINT64_MAX;
	handle->inject_limit = ready ? INJECT_SIZE + 1 : 0;
	handle->send_limit = defaults & FI_INJECT ? INJECT_SIZE + 1 : handle->message_size + 1;
	if (!ready || defaults & FI_TRIGGER)
		handle->send_limit = 0;
}

static void derive_receive(struct handle *handle)
{
	struct context *context = handle->context;
	uint64_t defaults = handle->defaults[RECEIVE_SIDE] & ~FI_MORE;
	bool directed, enabled = true;

	if (context) {
		directed = context->bindings.capabilities & FI_DIRECTED_RECV;
		enabled = context->enabled[RECEIVE_SIDE];
		handle->inbox = enabled ? engine_inbox(context->engine) : NULL;
	} else {
		directed = shared_receive_of(handle)->directed;
		handle->inbox = shared_receive_of(handle)->inbox;
	}
	handle->any_source = directed ? 0 : FI_ADDR_UNSPEC;
	handle->receive_limit = mr_descs_are_read(handle->domain) ? LINK_COPIED_MAX + 1 : SIZE_MAX;
	if (!enabled || defaults & ~FI_COMPLETION)
		handle->receive_limit = 0;
}

/* Returns the side's default flags, with FI_COMPLETION unless that is selective. */
static uint64_t derive_completion(struct handle *handle, enum side side)
{
	bool selective = handle->context ? handle->context->selective[side]
					 : shared_receive_of(handle)->selective;
	uint64_t completion = selective ? 0 : FI_COMPLETION;

	store_relaxed(&handle->completion[side], completion);
	return handle->defaults[side] | completion;
}

static void derive_flags(struct handle *handle)
{
	if (handle->sides[TRANSMIT_SIDE]) {
		/* Only a counter can tell when an injected send completes, and needs an answer. */
		uint64_t level = handle->context->counters[COUNT_SEND] ? COMPLETION_LEVELS : 0;
		uint64_t flags = derive_completion(handle, TRANSMIT_SIDE);

		store_relaxed(&handle->send_flags, flags);
		store_relaxed(&handle->inject_flags, FI_INJECT | (flags & (FI_FENCE | level)));
	}
	if (handle->sides[RECEIVE_SIDE])
		store_relaxed(&handle->receive_flags,
			      derive_completion(handle, RECEIVE_SIDE) & ~FI_MORE);
}

static void derive(struct handle *handle)
{
	if (handle->sides[TRANSMIT_SIDE])
		derive_transmit(handle);
	if (handle->sides[RECEIVE_SIDE])
		derive_receive(handle);
	derive_flags(handle);
}

static void for_it_and_aliases(struct handle *handle, void (*update)(struct handle *handle))
{
	update(handle);
	list_for_each (&handle->aliases, struct handle, alias, aliases)
		update(alias);
}

void handle_update(struct handle *handle)
{
	for_it_and_aliases(handle, derive);
}

void handle_update_flags(struct handle *handle)
{
	for_it_and_aliases(handle, derive_flags);
}

int handle_close(struct handle *handle)
{
	pthread_mutex_lock(&handle->domain->mutex);

	bool busy = !list_empty(&handle->aliases);

	pthread_mutex_unlock(&handle->domain->mutex);
	if (busy)
		return log_error(-FI_EBUSY, "an endpoint cannot close: it has aliases");
	triggers_close_handle(handle);
	return 0;
}

/* The side that the flags name, or an error. */
static int side_of(const struct handle *handle, uint64_t flags)
{
	enum side side = flags & FI_RECV ? RECEIVE_SIDE : TRANSMIT_SIDE;

	if (!(flags & FI_TRANSMIT) == !(flags & FI_RECV))
		return log_error(-FI_EINVAL, "the flags need either FI_TRANSMIT or FI_RECV");
	if (!handle->sides[side])
		return log_error(-FI_EINVAL, "this context has no flags for that direction");
	return side;
}

static int set_defaults(struct handle *handle, uint64_t flags)
{
	int side = side_of(handle, flags);

	if (side < 0)
		return side;
	flags &= ~(FI_TRANSMIT | FI_RECV);

	int error = object_check_flags(
		flags, side == TRANSMIT_SIDE ? TRANSMIT_DEFAULTS : RECEIVE_DEFAULTS, "op_flags");

	if (!error) {
		handle->defaults[side] = flags;
		derive(handle);
	}
	return error;
}

static int get_defaults(const struct handle *handle, uint64_t *flags)
{
	int side = side_of(handle, *flags);

	if (side < 0)
		return side;
	*flags = handle->defaults[side];
	return 0;
}

static int alias_close(struct fid *fid)
{
	struct handle *alias = handle_of_fid(fid);

	if (object_is_inherited(alias->domain->opener))
		return 0;
	pthread_mutex_lock(&alias->domain->mutex);
	list_remove(&alias->aliases);
	pthread_mutex_unlock(&alias->domain->mutex);
	free(alias);
	return 0;
}

static int alias_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	return fi_ep_bind(&handle_of_fid(fid)->original->ep, other, flags);
}

static int alias_control(struct fid *fid, int command, void *argument)
{
	if (command == FI_ENABLE)
		return fi_enable(&handle_of_fid(fid)->original->ep);
	return handle_control(fid, command, argument);
}

static struct fi_ops alias_fid_ops = OBJECT_OPS(alias_close, alias_bind, alias_control);

static int open_alias(struct handle *handle, const struct fi_alias *request)
{
	struct handle *alias = object_allocate(sizeof(*alias), "an alias");

	if (!alias)
		return -FI_ENOMEM;
	*alias = *handle;
	alias->ep.fid.ops = &alias_fid_ops;

	int error = set_defaults(alias, request->flags);

	if (error) {
		free(alias);
		return error;
	}
	list_append(&handle->aliases, &alias->aliases);
	*request->fid = &alias->ep.fid;
	return 0;
}

int handle_control(struct fid *fid, int command, void *argument)
{
	struct handle *handle = handle_of_fid(fid);
	int error;

	if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG && command != FI_ALIAS)
		return -FI_ENOSYS;
	if (!argument)
		return log_error(-FI_EINVAL, "fi_control() needs an argument");
	pthread_mutex_lock(&handle->domain->mutex);
	if (command == FI_GETOPSFLAG)
		error = get_defaults(handle, argument);
	else if (command == FI_SETOPSFLAG)
		error = set_defaults(handle, *(uint64_t *)argument);
	else
		error = open_alias(handle, argument);
	pthread_mutex_unlock(&handle->domain->mutex);
	return error;
}
