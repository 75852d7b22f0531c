/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes endpoints. A scalable one is one station with an engine for each context. */
#include "api/endpoint.h"

#include "api/av.h"
#include "api/eq.h"
#include "api/passive.h"

void endpoint_choose_key(const struct fi_info *info, const struct fi_info *fallback,
			 struct station_attributes *attributes)
{
	const struct fi_domain_attr *domain = info->domain_attr;

	if (!domain || !domain->auth_key)
		domain = fallback->domain_attr;
	if (info->ep_attr->auth_key && info->ep_attr->auth_key_size) {
		attributes->auth_key = info->ep_attr->auth_key;
		attributes->auth_key_size = info->ep_attr->auth_key_size;
	} else if (domain && domain->auth_key && domain->auth_key_size) {
		attributes->auth_key = domain->auth_key;
		attributes->auth_key_size = domain->auth_key_size;
	}
}

static int describe_station(const struct endpoint *endpoint, struct station_attributes *attributes)
{
	const struct fi_info *info = endpoint->info;
	const struct api_domain *domain = endpoint->handle.domain;

	*attributes = (struct station_attributes){.address = domain->network.address,
						  .rdma = domain->network.rdma,
						  .type = endpoint->type};
	endpoint_choose_key(info, domain->info, attributes);
	if (endpoint->connreq) {
		/* The caller dials again at the IP address that it called. */
		attributes->address = endpoint->connreq->listener;
		attributes->address.port = 0;
		attributes->rdma &= endpoint->connreq->rdma;
	} else if (info->src_addr) {
		return network_choose_name(&domain->network, info->src_addr, info->src_addrlen,
					   &attributes->address);
	}
	return 0;
}

static int open_station(struct endpoint *endpoint)
{
	struct api_domain *domain = endpoint->handle.domain;
	struct station_attributes attributes;
	int error = 0;

	if (endpoint->type == FI_EP_MSG && endpoint->info->handle)
		error = passive_hand_over(endpoint->info->handle, &domain->network,
					  &endpoint->connreq, &endpoint->station);
	if (error || endpoint->station || (error = describe_station(endpoint, &attributes)))
		return error;
	if (endpoint->type != FI_EP_MSG || attributes.address.port)
		return station_open(&attributes, &endpoint->station);
	endpoint->shares_name = !endpoint->connreq;
	return station_share(domain->domain, &attributes,
			     endpoint->connreq ? NULL : &(struct address){0}, &endpoint->station);
}

int endpoint_settle_name(struct endpoint *endpoint, const struct address *callee)
{
	struct station_attributes attributes;
	struct station *station;

	if (!endpoint->shares_name)
		return 0;

	int error = describe_station(endpoint, &attributes);

	if (!error)
		error = callee ? station_share(endpoint->handle.domain->domain, &attributes, callee,
					       &station)
			       : station_open(&attributes, &station);
	if (error)
		return error;
	station_adopt(station, endpoint->contexts->engine);
	station_close(endpoint->station);
	endpoint->station = station;
	endpoint->shares_name = false;
	return 0;
}

int context_open(struct endpoint *endpoint, size_t index)
{
	const struct fi_info *info = endpoint->info;
	struct api_domain *domain = endpoint->handle.domain;
	struct context *context = &endpoint->contexts[index];
	struct engine *engine;
	int error = engine_open(domain->domain, endpoint->station, index, &engine);

	if (error)
		return error;
	error = engine_set_add(&domain->engines, engine);
	if (error) {
		engine_close(engine);
		return error;
	}
	*context = (struct context){.endpoint = endpoint, .engine = engine};
	context->bindings = (struct bindings){
		.fid = &endpoint->handle.ep.fid,
		.capabilities = info->caps ? info->caps : info->rx_attr->caps,
		.order = info->tx_attr->msg_order | info->rx_attr->msg_order,
		.queue_size = info->tx_attr->size,
		.min_multi_receive = endpoint->min_multi_receive,
	};
	binding_update(context);
	return 0;
}

struct engine *context_detach(struct context *context)
{
	struct engine *engine = context->engine;

	if (!engine)
		return NULL;
	/* Otherwise it could take a shared context's receive, and have no queue to report it to. */
	engine_silence(engine);
	binding_remove_side(context, TRANSMIT_SIDE);
	binding_remove_side(context, RECEIVE_SIDE);
	context->engine = NULL;
	engine_set_remove(&context->endpoint->handle.domain->engines, engine);
	return engine;
}

static void close_context(struct context *context, struct api_domain *domain)
{
	pthread_mutex_lock(&domain->mutex);

	struct engine *engine = context_detach(context);

	pthread_mutex_unlock(&domain->mutex);
	if (engine)
		engine_close(engine);
}

static void free_endpoint(struct endpoint *endpoint)
{
	struct api_domain *domain = endpoint->handle.domain;

	for (size_t i = 0; i < endpoint->context_count; i++)
		close_context(&endpoint->contexts[i], domain);
	pthread_mutex_lock(&domain->mutex);
	list_remove(&endpoint->node);
	pthread_mutex_unlock(&domain->mutex);
	if (endpoint->station)
		station_close(endpoint->station);
	if (endpoint->connreq)
		connreq_release(endpoint->connreq);
	if (endpoint->eq)
		eq_withdraw(endpoint->eq, &endpoint->handle.ep.fid);
	eq_release(endpoint->eq);
	if (endpoint->av)
		endpoint->av->users--;
	if (endpoint->shared_receive)
		endpoint->shared_receive->users--;
	fi_freeinfo(endpoint->info);
	domain->users--;
	free(endpoint);
}

static bool has_open_sides(struct endpoint *endpoint)
{
	bool open = false;

	pthread_mutex_lock(&endpoint->handle.domain->mutex);
	for (size_t i = 0; i < endpoint->context_count; i++)
		open |= endpoint->contexts[i].handles[TRANSMIT_SIDE] ||
			endpoint->contexts[i].handles[RECEIVE_SIDE];
	pthread_mutex_unlock(&endpoint->handle.domain->mutex);
	return open;
}

static int endpoint_close(struct fid *fid)
{
	struct handle *handle = handle_of_fid(fid);

	if (object_is_inherited(handle->domain->opener))
		return 0;
	if (!handle->context && has_open_sides(handle->endpoint))
		return log_error(-FI_EBUSY, "a scalable endpoint cannot close: it has contexts");

	int error = handle_close(handle);

	if (!error)
		free_endpoint(handle->endpoint);
	return error;
}

int endpoint_control(struct fid *fid, int command, void *argument)
{
	struct handle *handle = handle_of_fid(fid);

	if (command != FI_ENABLE)
		return handle_control(fid, command, argument);
	pthread_mutex_lock(&handle->domain->mutex);

	int error = binding_enable(handle);

	pthread_mutex_unlock(&handle->domain->mutex);
	return error;
}

static struct fi_ops endpoint_fid_ops = OBJECT_OPS(endpoint_close, binding_add, endpoint_control);

static int check_info(const struct fi_info *info, bool scalable)
{
	if (!info || !info->ep_attr || !info->tx_attr || !info->rx_attr)
		return log_error(-FI_EINVAL, "an endpoint needs an info from fi_getinfo()");

	enum fi_ep_type type = info->ep_attr->type;

	if (type != FI_EP_RDM && (scalable || (type != FI_EP_MSG && type != FI_EP_DGRAM)))
		return log_error(-FI_EINVAL, "weft has no %sendpoint of type %u",
				 scalable ? "scalable " : "", type);
	return offer_meets(info, type, LOG_LEVEL_WARN) ? 0 : -FI_EINVAL;
}

static size_t count_contexts(size_t asked, bool scalable)
{
	return scalable && asked && asked != FI_SHARED_CONTEXT ? asked : 1;
}

void context_attach(struct context *context, enum side side, struct handle *handle,
		    uint64_t defaults)
{
	handle->endpoint = context->endpoint;
	handle->context = context;
	handle->sides[side] = true;
	handle->defaults[side] = defaults;
	context->handles[side] = handle;
	handle_update(handle);
	binding_update(context);
}

static int open_any(struct api_domain *domain, struct fi_info *info, bool scalable,
		    struct fid_ep **result, void *context)
{
	int error = check_info(info, scalable);

	if (error)
		return error;

	size_t transmits = count_contexts(info->ep_attr->tx_ctx_cnt, scalable);
	size_t receives = count_contexts(info->ep_attr->rx_ctx_cnt, scalable);
	size_t count = max_size(transmits, receives);
	struct endpoint *endpoint =
		object_allocate(sizeof(*endpoint) + count * sizeof(struct context), "an endpoint");

	if (!endpoint)
		return -FI_ENOMEM;

	struct handle *handle = &endpoint->handle;

	handle_open(handle, domain, scalable ? FI_CLASS_SEP : FI_CLASS_EP, &endpoint_fid_ops,
		    context);
	handle->endpoint = endpoint;
	endpoint->type = info->ep_attr->type;
	endpoint->counts[TRANSMIT_SIDE] = transmits;
	endpoint->counts[RECEIVE_SIDE] = receives;
	endpoint->context_count = count;
	endpoint->min_multi_receive = MIN_MULTI_RECEIVE;
	pthread_mutex_init(&endpoint->closing_mutex, NULL);
	endpoint->info = fi_dupinfo(info);
	domain->users++;
	if (endpoint->info)
		endpoint->info->handle = info->handle;
	error = endpoint->info ? open_station(endpoint) : -FI_ENOMEM;

	pthread_mutex_lock(&domain->mutex);
	list_append(&domain->endpoints, &endpoint->node);
	for (size_t i = 0; !error && i < count; i++)
		error = context_open(endpoint, i);
	if (!error && !scalable) {
		context_attach(endpoint->contexts, TRANSMIT_SIDE, handle, info->tx_attr->op_flags);
		context_attach(endpoint->contexts, RECEIVE_SIDE, handle, info->rx_attr->op_flags);
	}
	pthread_mutex_unlock(&domain->mutex);
	if (error)
		free_endpoint(endpoint);
	else
		*result = &handle->ep;
	return error;
}

int endpoint_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **result,
		  void *context)
{
	return open_any(api_domain_of(domain), info, false, result, context);
}

int endpoint_open_scalable(struct fid_domain *domain, struct fi_info *info, struct fid_ep **result,
			   void *context)
{
	return open_any(api_domain_of(domain), info, true, result, context);
}

void endpoints_forget_address(struct api_av *av, size_t index)
{
	pthread_mutex_lock(&av->domain->mutex);
	list_for_each (&av->domain->endpoints, struct endpoint, endpoint, node)
		for (size_t i = 0; i < endpoint->context_count; i++)
			if (endpoint->contexts[i].engine &&
			    endpoint->contexts[i].bindings.addresses == &av->vector)
				engine_forget_address(endpoint->contexts[i].engine, index);
	pthread_mutex_unlock(&av->domain->mutex);
}
