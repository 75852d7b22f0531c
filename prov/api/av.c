/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Inserts, removes and looks up addresses. Maps and tables are the same: an fi_addr_t is an index.
 */
#include "api/av.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>

#include "api/endpoint.h"
#include "api/eq.h"

#define CONTEXT_BITS_MAX 32

/* One call's worth of insertions. */
struct batch {
	struct api_av *av;
	fi_addr_t *fi_addrs;
	int *errors;
	void *context;
	size_t position;
	int inserted;
};

static struct api_av *av_of(struct fid_av *av)
{
	return container_of(av, struct api_av, av);
}

static int family_of(const struct api_av *av)
{
	return av->domain->network.address.family;
}

static int begin_change(struct api_av *av)
{
	if (av->flags & FI_READ)
		return log_error(-FI_EACCES, "the address vector was opened only for reading");
	pthread_mutex_lock(&av->mutex);
	av_file_lock(&av->file);
	return 0;
}

static void end_change(struct api_av *av)
{
	av_file_unlock(&av->file);
	pthread_mutex_unlock(&av->mutex);
}

static int batch_begin(struct batch *batch, struct fid_av *fid, size_t count, fi_addr_t *fi_addrs,
		       uint64_t flags, void *context)
{
	struct api_av *av = av_of(fid);
	uint64_t allowed = FI_MORE | (av->flags & FI_EVENT ? 0 : FI_SYNC_ERR);
	int error = object_check_flags(flags, allowed, "an insertion of addresses");

	if (error)
		return error;
	if (count > INT_MAX)
		return log_error(-FI_EINVAL, "%zu addresses are too many for one call", count);
	if (flags & FI_SYNC_ERR && !context)
		return log_error(-FI_EINVAL, "FI_SYNC_ERR needs an array for the errors");
	if (av->flags & FI_EVENT && !av->eq)
		return log_error(-FI_ENOEQ, "FI_EVENT needs an event queue bound to the vector");
	*batch = (struct batch){av, fi_addrs, flags & FI_SYNC_ERR ? context : NULL, context, 0, 0};
	return begin_change(av);
}

static ssize_t insert_address(struct api_av *av, const struct address *address)
{
	if (!address || address->family != family_of(av))
		return log_error(-FI_EINVAL, "not an %s socket address, as the domain needs",
				 family_of(av) == AF_INET ? "IPv4" : "IPv6");
	if (!address->port || address_is_wildcard(address))
		return log_error(-FI_EADDRNOTAVAIL, "%s is not an endpoint's name",
				 address_text(address).text);

	ssize_t index = address_vector_insert(&av->vector, address);

	if (index >= 0 && av->file.fi_addrs)
		av->file.fi_addrs[index] = index;
	return index;
}

/* NULL stands for an address that could not be read. */
static void batch_add(struct batch *batch, const struct address *address)
{
	struct api_av *av = batch->av;
	ssize_t index = insert_address(av, address);
	struct event failure = {.error = (int)-index,
				.fid = &av->av.fid,
				.context = batch->context,
				.number = batch->position};

	if (batch->fi_addrs)
		batch->fi_addrs[batch->position] = index < 0 ? FI_ADDR_NOTAVAIL : (fi_addr_t)index;
	if (batch->errors)
		batch->errors[batch->position] = index < 0 ? failure.error : 0;
	if (index < 0 && av->flags & FI_EVENT)
		event_queue_write(&av->eq->queue, &failure, NULL);
	batch->inserted += index >= 0;
	batch->position++;
}

static int batch_end(struct batch *batch)
{
	struct api_av *av = batch->av;

	end_change(av);
	if (!(av->flags & FI_EVENT))
		return batch->inserted;
	eq_complete(av->eq, FI_AV_COMPLETE, &av->av.fid, batch->context, batch->inserted);
	return 0;
}

static int av_insert(struct fid_av *fid, const void *names, size_t count, fi_addr_t *fi_addrs,
		     uint64_t flags, void *context)
{
	size_t size = network_address_size(family_of(av_of(fid)));
	struct batch batch;
	struct address address;

	if (count && !names)
		return log_error(-FI_EINVAL, "fi_av_insert() needs addresses");

	int error = batch_begin(&batch, fid, count, fi_addrs, flags, context);

	if (error)
		return error;
	for (size_t i = 0; i < count; i++) {
		bool valid = address_from_socket(&address, (const char *)names + i * size, size);

		batch_add(&batch, valid ? &address : NULL);
	}
	return batch_end(&batch);
}

static bool advance_ip(struct address *address, size_t steps)
{
	for (size_t at = address->family == AF_INET ? 4 : 16; at && steps; steps >>= 8) {
		steps += address->ip[--at];
		address->ip[at] = (uint8_t)steps;
	}
	return !steps;
}

/* The node that comes so many after the first: 10.0.0.9 then 10.0.0.10, host09 then host10. */
static bool resolve_node(int family, const char *first, size_t steps, const char *service,
			 struct address *address)
{
	if (!steps)
		return !network_resolve(first, service, family, 0, address);
	if (!network_resolve(first, service, family, FI_NUMERICHOST, address))
		return advance_ip(address, steps);

	int length = (int)strnlen(first, NI_MAXHOST);
	int stem = length;
	char name[NI_MAXHOST + sizeof("18446744073709551615")];

	while (stem && isdigit((unsigned char)first[stem - 1]))
		stem--;
	if (stem == length)
		return log_error(false, "the node %.128s has no number to count on from", first);
	(void)snprintf(name, sizeof(name), "%.*s%0*llu", stem, first, length - stem,
		       strtoull(first + stem, NULL, 10) + steps);
	return !network_resolve(name, service, family, 0, address);
}

static int av_insert_symmetric(struct fid_av *fid, const char *node, size_t node_count,
			       const char *service, size_t service_count, fi_addr_t *fi_addrs,
			       uint64_t flags, void *context)
{
	struct batch batch;
	size_t count;

	if (!node || __builtin_mul_overflow(node_count, service_count, &count))
		return log_error(-FI_EINVAL, "an insertion by name needs a node and sane counts");

	int error = batch_begin(&batch, fid, count, fi_addrs, flags, context);

	if (error)
		return error;
	for (size_t i = 0; count && i < node_count; i++) {
		struct address address = {0};
		bool valid = resolve_node(family_of(batch.av), node, i, service, &address);

		for (size_t j = 0; j < service_count; j++) {
			batch_add(&batch, valid ? &address : NULL);
			valid = valid && ++address.port;
		}
	}
	return batch_end(&batch);
}

static int av_insert_service(struct fid_av *fid, const char *node, const char *service,
			     fi_addr_t *fi_addr, uint64_t flags, void *context)
{
	return av_insert_symmetric(fid, node, 1, service, 1, fi_addr, flags, context);
}

static int look_up(struct api_av *av, fi_addr_t fi_addr, size_t *index, struct address *address)
{
	unsigned int context;

	if (address_vector_lookup(&av->vector, fi_addr, index, &context, address))
		return 0;
	return log_error(-FI_EINVAL, "the address vector has no entry %" PRIu64, fi_addr);
}

static int av_remove(struct fid_av *fid, fi_addr_t *fi_addrs, size_t count, uint64_t flags)
{
	struct api_av *av = av_of(fid);
	int error = object_check_flags(flags, 0, "fi_av_remove()");

	if (!error && count && !fi_addrs)
		error = log_error(-FI_EINVAL, "fi_av_remove() needs addresses");
	if (error || (error = begin_change(av)))
		return error;
	/* The other users' endpoints would go on sending to whoever had the index before. */
	if (av_file_has_other_users(&av->file)) {
		end_change(av);
		return log_error(-FI_EBUSY, "no address can leave a vector that others have open");
	}
	for (size_t i = 0; i < count; i++) {
		struct address address;
		size_t index;

		if (look_up(av, fi_addrs[i], &index, &address)) {
			error = -FI_EINVAL;
			continue;
		}
		address_vector_remove(&av->vector, index);
		endpoints_forget_address(av, index);
		if (av->file.fi_addrs)
			av->file.fi_addrs[index] = FI_ADDR_NOTAVAIL;
	}
	end_change(av);
	return error;
}

static int av_look_up(struct fid_av *fid, fi_addr_t fi_addr, void *name, size_t *size)
{
	struct address address;
	size_t index;
	int error = look_up(av_of(fid), fi_addr, &index, &address);

	if (!error)
		error = network_copy_out(&address, name, size);
	return error == -FI_ETOOSMALL ? 0 : error;
}

static const char *av_describe(struct fid_av *fid, const void *name, char *buffer, size_t *size)
{
	struct address address;

	if (!name || !size ||
	    !address_from_socket(&address, name, network_address_size(family_of(av_of(fid)))))
		return log_error(NULL, "fi_av_straddr() needs a socket address and a size");
	*size = 1 + snprintf(buffer, buffer ? *size : 0, "fi_sockaddr_in%s://%s",
			     address.family == AF_INET6 ? "6" : "", address_text(&address).text);
	return buffer;
}

static int av_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	int error = object_check_flags(flags, 0, "fi_av_bind()");

	return error ? error : eq_bind(&container_of(fid, struct api_av, av.fid)->eq, other);
}

static int av_close(struct fid *fid)
{
	struct api_av *av = container_of(fid, struct api_av, av.fid);

	if (object_is_inherited(av->domain->opener))
		return 0;

	int error = object_check_unused(&av->users, "an address vector");

	if (error)
		return error;
	address_vector_close(&av->vector);
	av_file_close(&av->file);
	pthread_mutex_destroy(&av->mutex);
	eq_release(av->eq);
	av->domain->users--;
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = OBJECT_OPS(av_close, av_bind, UNSUPPORTED);

static struct fi_ops_av av_ops = {
	.size = sizeof(av_ops),
	.insert = av_insert,
	.insertsvc = av_insert_service,
	.insertsym = av_insert_symmetric,
	.remove = av_remove,
	.lookup = av_look_up,
	.straddr = av_describe,
	.av_set = UNSUPPORTED,
};

static int check_attributes(const struct fi_av_attr *attributes)
{
	if (!attributes)
		return log_error(-FI_EINVAL, "fi_av_open() needs attributes");
	if (attributes->type > FI_AV_TABLE)
		return log_error(-FI_EINVAL, "%u is not a type of vector", attributes->type);
	if (attributes->rx_ctx_bits < 0 || attributes->rx_ctx_bits > CONTEXT_BITS_MAX)
		return log_error(-FI_EINVAL, "rx_ctx_bits is %d, not 0 to %d",
				 attributes->rx_ctx_bits, CONTEXT_BITS_MAX);
	if (attributes->flags & FI_READ && !attributes->name)
		return log_error(-FI_EINVAL, "only a named vector can be opened with FI_READ");
	return object_check_flags(attributes->flags, FI_EVENT | FI_READ | FI_SYMMETRIC,
				  "an address vector");
}

int av_open(struct fid_domain *domain, struct fi_av_attr *attributes, struct fid_av **result,
	    void *context)
{
	int error = check_attributes(attributes);

	if (error)
		return error;

	struct api_av *av = object_allocate(sizeof(*av), "an address vector");

	if (!av)
		return -FI_ENOMEM;
	av->av = (struct fid_av){{FI_CLASS_AV, context, &av_fid_ops}, &av_ops};
	av->flags = attributes->flags;
	av->domain = api_domain_of(domain);
	av->domain->users++;
	pthread_mutex_init(&av->mutex, NULL);
	address_vector_open(&av->vector, attributes->rx_ctx_bits);
	if (attributes->name)
		error = av_file_open(&av->file, attributes, family_of(av), &av->vector);
	if (error) {
		av_close(&av->av.fid);
		return error;
	}
	if (attributes->name && !attributes->map_addr)
		attributes->map_addr = av->file.fi_addrs;
	if (attributes->type == FI_AV_UNSPEC)
		attributes->type = FI_AV_TABLE;
	*result = &av->av;
	return 0;
}

struct api_av *av_in(struct api_domain *domain, struct fid *fid)
{
	if (!fid || fid->ops != &av_fid_ops || av_of((void *)fid)->domain != domain)
		return log_error(NULL, "an address vector of the same domain is needed");
	return av_of((void *)fid);
}
