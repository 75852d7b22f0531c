/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_cm(3) on active endpoints: their names, and the connection of an FI_EP_MSG one. */
#include <rdma/fi_cm.h>

#include "api/endpoint.h"
#include "api/passive.h"

int connection_fit_data(const void *data, size_t *length)
{
	if (*length && !data)
		return log_error(-FI_EINVAL, "%zu bytes of connection data lie at NULL", *length);
	if (*length > CONNECTION_DATA_SIZE) {
		log_warn("%zu bytes of connection data are cut to FI_OPT_CM_DATA_SIZE, %d", *length,
			 CONNECTION_DATA_SIZE);
		*length = CONNECTION_DATA_SIZE;
	}
	return 0;
}

static struct endpoint *named_endpoint(struct fid *fid)
{
	struct endpoint *endpoint = handle_of_fid(fid)->endpoint;

	return endpoint ? endpoint : log_error(NULL, "a shared context has no name");
}

static int set_name(struct fid *fid, void *name, size_t length)
{
	struct endpoint *endpoint = named_endpoint(fid);
	struct address address;

	if (!endpoint)
		return -FI_EINVAL;

	struct api_domain *domain = endpoint->handle.domain;
	int error = network_choose_name(&domain->network, name, length, &address);

	pthread_mutex_lock(&domain->mutex);
	for (size_t i = 0; !error && i < endpoint->context_count; i++)
		if (endpoint->contexts[i].running || endpoint->connreq)
			error = log_error(-FI_EOPBADSTATE, "the endpoint's name is in use");
	if (!error)
		error = endpoint_settle_name(endpoint, NULL);
	if (!error)
		error = station_move(endpoint->station, &address);
	pthread_mutex_unlock(&domain->mutex);
	return error;
}

/* As with sockets, an endpoint that accepts goes by its listener's name. */
static int get_name(struct fid *fid, void *name, size_t *length)
{
	struct endpoint *endpoint = named_endpoint(fid);

	if (!endpoint)
		return -FI_EINVAL;
	pthread_mutex_lock(&endpoint->handle.domain->mutex);

	/* A name that has been told must hold, whichever listener is called. */
	int error = endpoint_settle_name(endpoint, NULL);

	if (!error)
		error = network_copy_out(endpoint->connreq ? &endpoint->connreq->listener
							   : station_address(endpoint->station),
					 name, length);
	pthread_mutex_unlock(&endpoint->handle.domain->mutex);
	return error;
}

static struct endpoint *connecting_endpoint(struct fid_ep *ep)
{
	struct endpoint *endpoint = handle_of(ep)->endpoint;

	if (!endpoint || endpoint->type != FI_EP_MSG)
		return log_error(NULL, "only an FI_EP_MSG endpoint has a connection");
	return endpoint;
}

static int get_peer(struct fid_ep *ep, void *name, size_t *length)
{
	struct endpoint *endpoint = connecting_endpoint(ep);

	if (!endpoint)
		return -FI_EOPNOTSUPP;
	if (!endpoint->peer.family)
		return log_error(-FI_ENOTCONN, "the endpoint has no peer");
	return network_copy_out(&endpoint->peer, name, length);
}

/* Before the engine is told, since another thread may send as soon as it reads FI_CONNECTED. */
static int choose_peer(struct endpoint *endpoint, const struct address *peer)
{
	struct handle *handle = &endpoint->handle;

	pthread_mutex_lock(&handle->domain->mutex);

	int error = endpoint->peer.family
			    ? log_error(-FI_EISCONN, "an endpoint connects only once in its life")
			    : binding_enable(handle);

	if (!error)
		error = endpoint_settle_name(endpoint, peer);
	if (!error) {
		endpoint->peer = *peer;
		handle_update(handle);
	}
	pthread_mutex_unlock(&handle->domain->mutex);
	return error;
}

static int connect_to(struct fid_ep *ep, const void *name, const void *data, size_t length)
{
	struct endpoint *endpoint = connecting_endpoint(ep);
	int error = endpoint ? connection_fit_data(data, &length) : -FI_EOPNOTSUPP;

	if (error)
		return error;
	if (endpoint->connreq)
		return log_error(-FI_EOPBADSTATE, "the endpoint was opened to accept a request");

	int family = endpoint->handle.domain->network.address.family;
	struct address peer;

	name = name ? name : endpoint->info->dest_addr;
	if (!name || !address_from_socket(&peer, name, network_address_size(family)) ||
	    peer.family != family || !peer.port || address_is_wildcard(&peer))
		return log_error(-FI_EINVAL, "fi_connect() needs a name in the domain's format");
	error = choose_peer(endpoint, &peer);
	return error ? error : engine_connect(endpoint->contexts->engine, &peer, data, length);
}

static int accept_connreq(struct fid_ep *ep, const void *data, size_t length)
{
	struct endpoint *endpoint = connecting_endpoint(ep);
	int error = endpoint ? connection_fit_data(data, &length) : -FI_EOPNOTSUPP;

	if (error)
		return error;
	if (!endpoint->connreq)
		return log_error(-FI_EINVAL, "the endpoint was not opened with a request's info");
	error = choose_peer(endpoint, &endpoint->connreq->from);
	if (error)
		return error;

	struct caller *caller = connreq_take_caller(endpoint->connreq);

	if (!caller)
		return log_error(-FI_EINVAL, "the request has been rejected");
	pthread_mutex_lock(&endpoint->eq->queue.accepting);
	error = engine_accept(endpoint->contexts->engine, caller, data, length);
	pthread_mutex_unlock(&endpoint->eq->queue.accepting);
	return error;
}

static int shut_down(struct fid_ep *ep, uint64_t flags)
{
	struct endpoint *endpoint = connecting_endpoint(ep);
	int error = endpoint ? object_check_flags(flags, 0, "fi_shutdown()") : -FI_EOPNOTSUPP;

	/* Programs shut down whatever they close, connected or not. */
	return error || !endpoint->peer.family ? error
					       : engine_shutdown(endpoint->contexts->engine);
}

struct fi_ops_cm connection_ops = {
	.size = sizeof(connection_ops),
	.setname = set_name,
	.getname = get_name,
	.getpeer = get_peer,
	.connect = connect_to,
	.listen = UNSUPPORTED,
	.accept = accept_connreq,
	.reject = UNSUPPORTED,
	.shutdown = shut_down,
	.join = UNSUPPORTED,
};
