/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_mr(3): registers memory for peers. A local buffer is known by its address, not its descriptor.
 */
#include "api/cntr.h"
#include "api/eq.h"
#include "api/mr_desc.h"
#include "api/versions.h"
#include "core/region.h"

#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)

struct api_mr {
	struct fid_mr mr;
	struct api_domain *domain;
	struct region *region; /* NULL for a scalable one that peers cannot access */
	uint64_t base;	       /* the address by which peers name the first byte */
	struct api_cntr *read_counter;
	struct api_cntr *write_counter;
};

static struct api_mr *mr_of(struct fid *fid)
{
	return container_of(fid, struct api_mr, mr.fid);
}

static int mr_close(struct fid *fid)
{
	struct api_mr *mr = mr_of(fid);

	if (object_is_inherited(mr->domain->opener))
		return 0;
	if (mr->region)
		domain_close_region(mr->domain->domain, mr->region);
	if (mr->read_counter)
		mr->read_counter->waitable.users--;
	if (mr->write_counter)
		mr->write_counter->waitable.users--;
	mr->domain->users--;
	free(mr);
	return 0;
}

static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct api_mr *mr = mr_of(fid);

	/* Every endpoint of the domain serves the region anyway. */
	if (other && (other->fclass == FI_CLASS_EP || other->fclass == FI_CLASS_SEP ||
		      other->fclass == FI_CLASS_RX_CTX || other->fclass == FI_CLASS_TX_CTX))
		return 0;

	struct api_cntr *cntr = cntr_in(mr->domain, other);
	int error = cntr ? object_check_flags(flags, REMOTE_ACCESS, "fi_mr_bind()") : -FI_EINVAL;

	if (error)
		return error;
	flags &= ~((mr->read_counter == cntr ? FI_REMOTE_READ : 0) |
		   (mr->write_counter == cntr ? FI_REMOTE_WRITE : 0));
	if ((flags & FI_REMOTE_READ && mr->read_counter) ||
	    (flags & FI_REMOTE_WRITE && mr->write_counter))
		return log_error(-FI_EINVAL, "the region has a counter for that access already");
	if (flags & FI_REMOTE_READ)
		mr->read_counter = cntr;
	if (flags & FI_REMOTE_WRITE)
		mr->write_counter = cntr;
	cntr->waitable.users += __builtin_popcountll(flags);
	cntr->whole_domain = true;
	if (mr->region && flags)
		domain_count_region(mr->domain->domain, mr->region, flags, &cntr->counter);
	return 0;
}

static int get_raw_key(struct api_mr *mr, const struct fi_mr_raw_attr *raw)
{
	if (!raw || !raw->key_size || !raw->base_addr)
		return log_error(-FI_EINVAL, "fi_mr_raw_attr() needs places for its answers");
	*raw->base_addr = mr->base;
	return object_copy_out(raw->raw_key, raw->key_size, &mr->mr.key, sizeof(mr->mr.key));
}

int mr_map_raw_key(const struct fi_mr_map_raw *map)
{
	if (!map || !map->raw_key || !map->key || map->key_size != sizeof(*map->key))
		return log_error(-FI_EINVAL, "a raw key has 8 bytes");
	memcpy(map->key, map->raw_key, sizeof(*map->key));
	return 0;
}

static int mr_control(struct fid *fid, int command, void *argument)
{
	struct api_mr *mr = mr_of(fid);

	switch (command) {
	case FI_GET_RAW_MR:
		return get_raw_key(mr, argument);
	case FI_REFRESH:
		if (mr->region)
			domain_refresh_region(mr->domain->domain, mr->region);
		return 0;
	case FI_ENABLE:
		return 0;
	default:
		return -FI_ENOSYS;
	}
}

static struct fi_ops mr_fid_ops = OBJECT_OPS(mr_close, mr_bind, mr_control);

static int check_ranges(const struct iovec *iov, size_t count)
{
	size_t total = 0;
	uintptr_t end;

	if (!iov || !count || count > IOV_LIMIT)
		return log_error(-FI_EINVAL, "a region has 1 to %d ranges, not %zu", IOV_LIMIT,
				 iov ? count : 0);
	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow((uintptr_t)iov[i].iov_base, iov[i].iov_len, &end) ||
		    __builtin_add_overflow(total, iov[i].iov_len, &total))
			return log_error(-FI_EINVAL, "%zu bytes at %p pass the last address",
					 iov[i].iov_len, iov[i].iov_base);
	return 0;
}

static int register_vector(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
			   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
			   void *context)
{
	struct api_domain *domain = container_of(fid, struct api_domain, fid.fid);
	bool basic = domain->basic_regions;
	int error = object_check_flags(flags, FI_RMA_EVENT | MR_HOST_ALLOCATED, "a registration");

	if (!error && offset)
		error = log_error(-FI_EINVAL, "a registration's offset must be 0");
	if (!error)
		error = check_ranges(iov, count);
	if (error)
		return error;

	struct api_mr *mr = calloc(1, sizeof(*mr));
	struct region_attributes attributes = {iov, count, access | (flags & FI_RMA_EVENT), key,
					       basic};

	if (!mr)
		return log_error(-FI_ENOMEM, "out of memory for a region");
	if (basic)
		attributes.key = ++domain->last_key;
	/* A requested key means nothing without remote access, and so cannot clash. */
	if (basic || access & REMOTE_ACCESS)
		error = domain_open_region(domain->domain, &attributes, &mr->region);
	if (error) {
		free(mr);
		return error;
	}
	mr->mr = (struct fid_mr){{FI_CLASS_MR, context, &mr_fid_ops},
				 basic ? (void *)&basic_mr_desc : mr,
				 mr->region ? mr->region->key : key};
	mr->base = basic ? (uintptr_t)iov->iov_base : 0;
	mr->domain = domain;
	domain->users++;
	*result = &mr->mr;
	if (domain->reports_registrations)
		eq_complete(domain->eq, FI_MR_COMPLETE, &mr->mr.fid, context, 0);
	return 0;
}

static int register_buffer(struct fid *fid, const void *buffer, size_t length, uint64_t access,
			   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
			   void *context)
{
	struct iovec iov = {(void *)buffer, length};

	return register_vector(fid, &iov, 1, access, offset, key, flags, result, context);
}

static int register_attributes(struct fid *fid, const struct fi_mr_attr *attributes, uint64_t flags,
			       struct fid_mr **result)
{
	struct api_domain *domain = container_of(fid, struct api_domain, fid.fid);

	if (!attributes)
		return log_error(-FI_EINVAL, "fi_mr_regattr() needs attributes");
	if (domain->fabric->version >= FI_VERSION(1, 5) && attributes->auth_key_size)
		return log_error(-FI_EINVAL, "endpoints have authorization keys; regions don't");
	return register_vector(fid, attributes->mr_iov, attributes->iov_count, attributes->access,
			       attributes->offset, attributes->requested_key, flags, result,
			       attributes->context);
}

struct fi_ops_mr mr_ops = {
	.size = sizeof(mr_ops),
	.reg = register_buffer,
	.regv = register_vector,
	.regattr = register_attributes,
};
