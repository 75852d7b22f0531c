/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_getopt(), fi_setopt(), fi_cancel() and the other calls of fi_ops_ep. */
#include "api/endpoint.h"
#include "api/trigger.h"
#include "api/versions.h"
#include "base/settings.h"

static ssize_t cancel(struct fid *fid, void *context)
{
	struct handle *handle = handle_of_fid(fid);

	/* An operation that is too far on to be found completes as it would have. */
	if (!context || trigger_cancel(handle, context))
		return 0;
	if (handle->sides[RECEIVE_SIDE] &&
	    !inbox_cancel(handle->inbox ? handle->inbox : engine_inbox(handle->context->engine),
			  context))
		return 0;
	if (handle->engine)
		engine_cancel(handle->engine, context);
	return 0;
}

static int give_size(size_t size, void *value, size_t *length)
{
	if (!length)
		return log_error(-FI_EINVAL, "fi_getopt() needs a length");
	return object_copy_out(value, length, &size, sizeof(size));
}

/* The options that name a limit which cannot be raised; 0 for any other. */
static size_t fixed_limit(const struct handle *handle, int name)
{
	_Static_assert(ATOMIC_SIZE == INJECT_SIZE, "any atomic can be injected");

	if (!handle->endpoint)
		return 0;
	switch (name) {
	case OPTION_MAX_MSG_SIZE:
	case OPTION_MAX_TAGGED_SIZE:
	case OPTION_MAX_RMA_SIZE:
		return offer_message_size(handle->endpoint->type);
	case OPTION_MAX_ATOMIC_SIZE:
	case OPTION_INJECT_ATOMIC_SIZE:
	case OPTION_INJECT_MSG_SIZE:
	case OPTION_INJECT_TAGGED_SIZE:
	case OPTION_INJECT_RMA_SIZE:
		return INJECT_SIZE;
	default:
		return 0;
	}
}

static size_t *min_multi_receive_of(struct handle *handle)
{
	if (handle->context)
		return &handle->context->bindings.min_multi_receive;
	return handle->endpoint ? &handle->endpoint->min_multi_receive
				: &shared_receive_of(handle)->min_multi_receive;
}

static int get_option(struct fid *fid, int level, int name, void *value, size_t *length)
{
	struct handle *handle = handle_of_fid(fid);
	size_t limit = fixed_limit(handle, name);

	if (level != FI_OPT_ENDPOINT)
		return -FI_ENOPROTOOPT;
	if (name == FI_OPT_MIN_MULTI_RECV)
		return give_size(*min_multi_receive_of(handle), value, length);
	if (name == FI_OPT_CM_DATA_SIZE && handle->endpoint && handle->endpoint->type == FI_EP_MSG)
		return give_size(CONNECTION_DATA_SIZE, value, length);
	if (!limit)
		return -FI_ENOPROTOOPT;
	return give_size(limit - handle->endpoint->size_cuts[name - OPTION_MAX_MSG_SIZE], value,
			 length);
}

void option_set_min_multi_receive(struct endpoint *endpoint, size_t size)
{
	endpoint->min_multi_receive = size;
	for (size_t i = 0; i < endpoint->context_count; i++) {
		endpoint->contexts[i].bindings.min_multi_receive = size;
		if (endpoint->contexts[i].engine)
			binding_update(&endpoint->contexts[i]);
	}
}

static void set_min_multi_receive(struct handle *handle, size_t size)
{
	pthread_mutex_lock(&handle->domain->mutex);
	*min_multi_receive_of(handle) = size;
	if (handle->context)
		binding_update(handle->context);
	else
		list_for_each (&handle->domain->endpoints, struct endpoint, endpoint, node)
			if (handle->endpoint
				    ? endpoint == handle->endpoint
				    : endpoint->shared_receive == shared_receive_of(handle))
				option_set_min_multi_receive(endpoint, size);
	pthread_mutex_unlock(&handle->domain->mutex);
}

static int set_permission(int name, const bool *permitted, size_t length)
{
	if (!permitted || length != sizeof(*permitted))
		return log_error(-FI_EINVAL, "option %d is a bool", name);
	/* CUDA is never called, so either answer to that is honoured. */
	if (name == OPTION_SHARED_MEMORY_PERMITTED && !*permitted &&
	    settings.links & SETTING_LINK_SHM)
		return log_error(-FI_EOPNOTSUPP,
				 "to do without shared memory, leave shm out of FI_WEFT_LINKS");
	return 0;
}

static int set_option(struct fid *fid, int level, int name, const void *value, size_t length)
{
	struct handle *handle = handle_of_fid(fid);
	size_t limit = fixed_limit(handle, name);
	size_t size;

	if (level != FI_OPT_ENDPOINT)
		return -FI_ENOPROTOOPT;
	if (name == OPTION_CUDA_API_PERMITTED || name == OPTION_SHARED_MEMORY_PERMITTED)
		return set_permission(name, value, length);
	if (name != FI_OPT_MIN_MULTI_RECV && !limit)
		return -FI_ENOPROTOOPT;
	if (!value || length != sizeof(size))
		return log_error(-FI_EINVAL, "option %d is a size_t", name);
	memcpy(&size, value, sizeof(size));
	if (name == FI_OPT_MIN_MULTI_RECV)
		set_min_multi_receive(handle, size);
	else if (size > limit)
		return log_error(-FI_EINVAL, "option %d is at most %zu, not %zu", name, limit,
				 size);
	else
		handle->endpoint->size_cuts[name - OPTION_MAX_MSG_SIZE] = limit - size;
	return 0;
}

struct fi_ops_ep option_ops = {
	.size = sizeof(option_ops),
	.cancel = cancel,
	.getopt = get_option,
	.setopt = set_option,
	.tx_ctx = endpoint_open_transmit,
	.rx_ctx = endpoint_open_receive,
	.rx_size_left = UNSUPPORTED,
	.tx_size_left = UNSUPPORTED,
};

static int get_passive_option(struct fid *fid, int level, int name, void *value, size_t *length)
{
	if (fid->fclass != FI_CLASS_PEP || level != FI_OPT_ENDPOINT || name != FI_OPT_CM_DATA_SIZE)
		return -FI_ENOPROTOOPT;
	return give_size(CONNECTION_DATA_SIZE, value, length);
}

static int set_passive_option(struct fid *fid, int level, int name, const void *value,
			      size_t length)
{
	return -FI_ENOPROTOOPT;
}

struct fi_ops_ep passive_option_ops = {
	.size = sizeof(passive_option_ops),
	.cancel = UNSUPPORTED,
	.getopt = get_passive_option,
	.setopt = set_passive_option,
	.tx_ctx = UNSUPPORTED,
	.rx_ctx = UNSUPPORTED,
	.rx_size_left = UNSUPPORTED,
	.tx_size_left = UNSUPPORTED,
};
