/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes the transmit and receive contexts of a scalable endpoint. */
#include "api/endpoint.h"

static bool has_side(struct context *context, enum side side)
{
	pthread_mutex_t *mutex = &context->endpoint->handle.domain->mutex;

	pthread_mutex_lock(mutex);

	bool open = context->handles[side];

	pthread_mutex_unlock(mutex);
	return open;
}

/* The two sides with one index have one engine, which goes with the last of them. */
static int side_close(struct fid *fid)
{
	struct handle *handle = handle_of_fid(fid);
	struct context *context = handle->context;
	enum side side = handle->sides[TRANSMIT_SIDE] ? TRANSMIT_SIDE : RECEIVE_SIDE;
	pthread_mutex_t *closing = &context->endpoint->closing_mutex;

	if (object_is_inherited(handle->domain->opener))
		return 0;

	int error = handle_close(handle);

	if (error)
		return error;
	pthread_mutex_lock(closing);
	if (has_side(context, !side))
		engine_abandon(context->engine, side == RECEIVE_SIDE);
	pthread_mutex_lock(&handle->domain->mutex);
	binding_remove_side(context, side);

	struct engine *engine = context->handles[!side] ? NULL : context_detach(context);

	pthread_mutex_unlock(&handle->domain->mutex);
	pthread_mutex_unlock(closing);
	if (engine)
		engine_close(engine);
	free(handle);
	return 0;
}

static struct fi_ops side_fid_ops = OBJECT_OPS(side_close, binding_add, endpoint_control);

/* Zero asks for the endpoint's. */
static uint64_t inherit_caps(const struct fi_info *info, uint64_t asked, uint64_t of_side)
{
	if (asked)
		return asked;
	return info->caps ? info->caps : of_side;
}

static void attach_transmit(struct context *context, struct fi_tx_attr *asked,
			    struct handle *handle)
{
	const struct fi_info *info = context->endpoint->info;
	struct bindings *bindings = &context->bindings;

	bindings->order |= asked->msg_order;
	bindings->queue_size = max_size(bindings->queue_size, asked->size);
	context_attach(context, TRANSMIT_SIDE, handle, asked->op_flags);
	offer_answer_transmit(asked, inherit_caps(info, asked->caps, info->tx_attr->caps),
			      bindings->order, bindings->queue_size);
}

static void attach_receive(struct context *context, struct fi_rx_attr *asked, struct handle *handle)
{
	const struct fi_info *info = context->endpoint->info;
	struct bindings *bindings = &context->bindings;

	bindings->order |= asked->msg_order;
	bindings->capabilities = inherit_caps(info, asked->caps, info->rx_attr->caps);
	context_attach(context, RECEIVE_SIDE, handle, asked->op_flags);
	offer_answer_receive(asked, bindings->capabilities, bindings->order,
			     max_size(asked->size, info->rx_attr->size));
}

/* With the domain's mutex held. "asked" has that side's attributes only, and gets the answer. */
static int claim_side(struct endpoint *endpoint, size_t index, const struct fi_info *asked,
		      struct handle *handle)
{
	struct context *context = &endpoint->contexts[index];
	enum side side = asked->tx_attr ? TRANSMIT_SIDE : RECEIVE_SIDE;

	if (context->handles[side])
		return log_error(-FI_EBUSY, "context %zu is open already", index);

	int error = context->engine ? 0 : context_open(endpoint, index);

	if (error)
		return error;
	if (asked->tx_attr)
		attach_transmit(context, asked->tx_attr, handle);
	else if (asked->rx_attr)
		attach_receive(context, asked->rx_attr, handle);
	return 0;
}

static int open_side(struct endpoint *endpoint, int index, const struct fi_info *asked,
		     struct fid_ep **result, void *context)
{
	struct api_domain *domain = endpoint->handle.domain;
	size_t count = endpoint->counts[asked->tx_attr ? TRANSMIT_SIDE : RECEIVE_SIDE];

	if (index < 0 || (size_t)index >= count)
		return log_error(-FI_EINVAL, "there is no context %d among %zu", index, count);
	if (!offer_meets(asked, endpoint->type, LOG_LEVEL_WARN))
		return -FI_EINVAL;

	struct handle *handle = object_allocate(sizeof(*handle), "a context");

	if (!handle)
		return -FI_ENOMEM;
	handle_open(handle, domain, asked->tx_attr ? FI_CLASS_TX_CTX : FI_CLASS_RX_CTX,
		    &side_fid_ops, context);
	pthread_mutex_lock(&endpoint->closing_mutex);
	pthread_mutex_lock(&domain->mutex);

	int error = claim_side(endpoint, index, asked, handle);

	pthread_mutex_unlock(&domain->mutex);
	pthread_mutex_unlock(&endpoint->closing_mutex);
	if (error)
		free(handle);
	else
		*result = &handle->ep;
	return error;
}

static struct endpoint *scalable_of(struct fid_ep *ep)
{
	if (ep->fid.fclass != FI_CLASS_SEP)
		return log_error(NULL, "only a scalable endpoint has contexts to open");
	return handle_of(ep)->endpoint;
}

int endpoint_open_transmit(struct fid_ep *scalable, int index, struct fi_tx_attr *attributes,
			   struct fid_ep **result, void *context)
{
	struct endpoint *endpoint = scalable_of(scalable);

	if (!endpoint)
		return -FI_EINVAL;

	struct fi_tx_attr inherited = *endpoint->info->tx_attr;
	struct fi_info asked = {.tx_attr = attributes ? attributes : &inherited};

	return open_side(endpoint, index, &asked, result, context);
}

int endpoint_open_receive(struct fid_ep *scalable, int index, struct fi_rx_attr *attributes,
			  struct fid_ep **result, void *context)
{
	struct endpoint *endpoint = scalable_of(scalable);

	if (!endpoint)
		return -FI_EINVAL;

	struct fi_rx_attr inherited = *endpoint->info->rx_attr;
	struct fi_info asked = {.rx_attr = attributes ? attributes : &inherited};

	return open_side(endpoint, index, &asked, result, context);
}
