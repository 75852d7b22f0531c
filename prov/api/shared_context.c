/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Transmit and receive contexts that several endpoints share. */
#include "api/endpoint.h"

/* Engines have no transmit queue to share, so no endpoint depends on this. */
struct shared_transmit {
	struct fid_stx stx;
	struct api_domain *domain;
};

static int transmit_close(struct fid *fid)
{
	struct shared_transmit *shared = container_of(fid, struct shared_transmit, stx.fid);

	if (object_is_inherited(shared->domain->opener))
		return 0;
	shared->domain->users--;
	free(shared);
	return 0;
}

static struct fi_ops transmit_fid_ops = OBJECT_OPS(transmit_close, UNSUPPORTED, UNSUPPORTED);

int shared_transmit_open(struct fid_domain *domain, struct fi_tx_attr *attributes,
			 struct fid_stx **result, void *context)
{
	if (!offer_meets(&(struct fi_info){.tx_attr = attributes}, FI_EP_RDM, LOG_LEVEL_WARN))
		return -FI_EINVAL;

	struct shared_transmit *shared = object_allocate(sizeof(*shared), "a shared context");

	if (!shared)
		return -FI_ENOMEM;
	shared->stx = (struct fid_stx){{FI_CLASS_STX_CTX, context, &transmit_fid_ops},
				       &passive_option_ops};
	shared->domain = api_domain_of(domain);
	shared->domain->users++;
	*result = &shared->stx;
	return 0;
}

static int receive_close(struct fid *fid)
{
	struct shared_receive *shared = shared_receive_of(handle_of_fid(fid));

	if (object_is_inherited(shared->handle.domain->opener))
		return 0;

	int error = object_check_unused(&shared->users, "a shared receive context");

	if (!error)
		error = handle_close(&shared->handle);
	if (error)
		return error;
	domain_close_inbox(shared->handle.domain->domain, shared->inbox);
	shared->handle.domain->users--;
	free(shared);
	return 0;
}

static int receive_control(struct fid *fid, int command, void *argument)
{
	return command == FI_ENABLE ? 0 : handle_control(fid, command, argument);
}

static struct fi_ops receive_fid_ops = OBJECT_OPS(receive_close, UNSUPPORTED, receive_control);

int shared_receive_open(struct fid_domain *domain, struct fi_rx_attr *attributes,
			struct fid_ep **result, void *context)
{
	struct api_domain *parent = api_domain_of(domain);

	if (!offer_meets(&(struct fi_info){.rx_attr = attributes}, FI_EP_RDM, LOG_LEVEL_WARN))
		return -FI_EINVAL;

	struct shared_receive *shared = object_allocate(sizeof(*shared), "a shared context");
	int error = shared ? domain_open_inbox(parent->domain, &shared->inbox) : -FI_ENOMEM;

	if (error) {
		free(shared);
		return error;
	}

	uint64_t caps = attributes && attributes->caps ? attributes->caps : parent->info->caps;

	handle_open(&shared->handle, parent, FI_CLASS_SRX_CTX, &receive_fid_ops, context);
	shared->handle.sides[RECEIVE_SIDE] = true;
	shared->handle.defaults[RECEIVE_SIDE] = attributes ? attributes->op_flags : 0;
	list_init(&shared->receivers);
	shared->directed = caps & FI_DIRECTED_RECV;
	shared->min_multi_receive = MIN_MULTI_RECEIVE;
	handle_update(&shared->handle);
	parent->users++;
	*result = &shared->handle.ep;
	return 0;
}

static int bind_receive(struct endpoint *endpoint, struct shared_receive *shared)
{
	struct context *context = endpoint->handle.context;

	if (endpoint->shared_receive == shared)
		return 0;
	if (endpoint->shared_receive)
		return log_error(-FI_EINVAL, "a shared receive context is bound already");
	if (!context)
		return log_error(-FI_EINVAL, "a scalable endpoint has its own receive contexts");
	if (context->running || context->received_early)
		return log_error(-FI_EOPBADSTATE, "the endpoint receives on its own already");
	shared->users++;
	endpoint->shared_receive = shared;
	engine_share_inbox(context->engine, shared->inbox);
	if (shared->min_multi_receive != MIN_MULTI_RECEIVE)
		option_set_min_multi_receive(endpoint, shared->min_multi_receive);
	return 0;
}

int shared_context_bind(struct endpoint *endpoint, struct fid *fid)
{
	struct api_domain *domain = endpoint->handle.domain;
	struct shared_transmit *shared = container_of(fid, struct shared_transmit, stx.fid);

	if (fid->ops == &receive_fid_ops && handle_of_fid(fid)->domain == domain)
		return bind_receive(endpoint, shared_receive_of(handle_of_fid(fid)));
	if (fid->ops != &transmit_fid_ops || shared->domain != domain)
		return log_error(-FI_EINVAL, "a shared context of the same domain is needed");
	return 0;
}

void shared_receive_join(struct context *context)
{
	struct shared_receive *shared = context->endpoint->shared_receive;

	pthread_mutex_lock(&shared->handle.domain->trigger_mutex);
	list_append(&shared->receivers, &context->shared_node);
	pthread_mutex_unlock(&shared->handle.domain->trigger_mutex);
}

void shared_receive_leave(struct context *context)
{
	struct api_domain *domain = context->endpoint->handle.domain;

	pthread_mutex_lock(&domain->trigger_mutex);
	list_remove(&context->shared_node);
	pthread_mutex_unlock(&domain->trigger_mutex);
}

struct context *shared_receive_home(struct shared_receive *shared)
{
	if (list_empty(&shared->receivers))
		return NULL;
	return list_first(&shared->receivers, struct context, shared_node);
}
