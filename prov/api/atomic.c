/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_atomic(3): turns counts of elements into bytes. */
#include "api/handle.h"
#include "core/arithmetic.h"

/* The three families of calls, by the flags that fi_query_atomic() has for them. */
#define PLAIN 0

struct elements {
	const struct fi_ioc *vector;
	size_t count;
};

static const struct elements none;

/* An element's size, or 0 if the family has no such operation. */
static size_t valid_size(const struct api_domain *domain, uint64_t family,
			 enum fi_datatype datatype, enum fi_op operation)
{
	if (arithmetic_compares(operation) != (family == FI_COMPARE_ATOMIC) ||
	    (operation == FI_ATOMIC_READ && family == PLAIN) ||
	    (operation == ARITHMETIC_DIFFERENCE && domain->fabric->version < FI_VERSION(2, 0)))
		return 0;
	return arithmetic_size(datatype, operation);
}

/* Saturates, since anything that large is refused. */
static size_t to_bytes(size_t count, size_t size)
{
	return min_size(count, ATOMIC_SIZE + 1) * size;
}

/* Returns the length in bytes, or SIZE_MAX for a bad vector. */
ALWAYS_INLINE size_t convert(struct elements elements, size_t size, struct iovec *iov)
{
	size_t length = 0;

	if (unlikely(elements.count > IOV_LIMIT || (elements.count && !elements.vector)))
		return SIZE_MAX;
	for (size_t i = 0; i < elements.count; i++) {
		iov[i] = (struct iovec){elements.vector[i].addr,
					to_bytes(elements.vector[i].count, size)};
		length += iov[i].iov_len;
	}
	return length;
}

/* Without remote ranges in the message, "whole" takes as many elements as there are. */
static ssize_t start(struct fid_ep *ep, uint64_t family, const struct fi_msg_atomic *message,
		     const struct fi_rma_ioc *whole, struct elements compares,
		     struct elements results, uint64_t flags)
{
	size_t size = valid_size(handle_of(ep)->domain, family, message->datatype, message->op);

	if (unlikely(flags & FI_TAGGED))
		return log_error(-FI_EBADFLAGS,
				 "the target of an atomic cannot be a tagged buffer");
	if (unlikely(!size))
		return log_error(-FI_EOPNOTSUPP, "this call has no operation %u on datatype %u",
				 message->op, message->datatype);

	bool reads_only = message->op == FI_ATOMIC_READ;
	struct elements operands = {message->msg_iov, reads_only ? 0 : message->iov_count};
	struct iovec operand[IOV_LIMIT], compare[IOV_LIMIT], result[IOV_LIMIT];
	struct fi_rma_iov remote[IOV_LIMIT];
	size_t remote_count = whole ? 1 : message->rma_iov_count;
	size_t operand_length = convert(operands, size, operand);
	size_t compare_length = convert(compares, size, compare);
	size_t result_length = convert(results, size, result);
	size_t length = reads_only ? result_length : operand_length;

	if (unlikely(operand_length == SIZE_MAX || compare_length == SIZE_MAX ||
		     result_length == SIZE_MAX || remote_count > IOV_LIMIT ||
		     (!whole && !message->rma_iov)))
		return log_error(-FI_EINVAL, "a vector is missing, or has more than %d entries",
				 IOV_LIMIT);
	if (unlikely(length > ATOMIC_SIZE))
		return log_error(-FI_EMSGSIZE, "an atomic operation has at most %zu such elements",
				 ATOMIC_SIZE / size);
	if (unlikely((family != PLAIN && result_length != length) ||
		     (family == FI_COMPARE_ATOMIC && compare_length != length)))
		return log_error(-FI_EINVAL, "operands, comparands and results differ in number");
	if (whole)
		remote[0] = (struct fi_rma_iov){whole->addr, length, whole->key};
	for (size_t i = 0; !whole && i < remote_count; i++)
		remote[i] = (struct fi_rma_iov){message->rma_iov[i].addr,
						to_bytes(message->rma_iov[i].count, size),
						message->rma_iov[i].key};
	return handle_transmit(
		handle_of(ep),
		&(struct post){.flags = flags | FI_ATOMIC | (family == PLAIN ? FI_WRITE : FI_READ),
			       .context = message->context,
			       .address = message->addr,
			       .iov = operand,
			       .iov_count = operands.count,
			       .data = message->data,
			       .remote = remote,
			       .remote_count = remote_count,
			       .compare = compare,
			       .compare_count = compares.count,
			       .result = result,
			       .result_count = results.count,
			       .datatype = message->datatype,
			       .operation = message->op});
}

/* FI_TAGGED is no stray flag here: it asks for a tagged target, which start() refuses. */
static uint64_t message_flags(struct fid_ep *ep, uint64_t flags)
{
	return handle_transmit_flags(handle_of(ep), flags) | (flags & FI_TAGGED);
}

static ssize_t compare_vector(struct fid_ep *ep, const struct fi_ioc *operands, void **descriptors,
			      size_t count, const struct fi_ioc *compares,
			      void **compare_descriptors, size_t compare_count,
			      struct fi_ioc *results, void **result_descriptors,
			      size_t result_count, fi_addr_t peer, uint64_t address, uint64_t key,
			      enum fi_datatype datatype, enum fi_op operation, void *context)
{
	struct fi_msg_atomic message = {operands, NULL,	    count,     peer,	NULL,
					0,	  datatype, operation, context, 0};

	return start(ep, FI_COMPARE_ATOMIC, &message, &(struct fi_rma_ioc){address, 0, key},
		     (struct elements){compares, compare_count},
		     (struct elements){results, result_count},
		     load_relaxed(&handle_of(ep)->send_flags));
}

static FLATTEN ssize_t compare_buffer(struct fid_ep *ep, const void *operand, size_t count,
				      void *descriptor, const void *compare,
				      void *compare_descriptor, void *result,
				      void *result_descriptor, fi_addr_t peer, uint64_t address,
				      uint64_t key, enum fi_datatype datatype, enum fi_op operation,
				      void *context)
{
	return compare_vector(ep, &(struct fi_ioc){(void *)operand, count}, NULL, 1,
			      &(struct fi_ioc){(void *)compare, count}, NULL, 1,
			      &(struct fi_ioc){result, count}, NULL, 1, peer, address, key,
			      datatype, operation, context);
}

static ssize_t compare_message(struct fid_ep *ep, const struct fi_msg_atomic *message,
			       const struct fi_ioc *compares, void **compare_descriptors,
			       size_t compare_count, struct fi_ioc *results,
			       void **result_descriptors, size_t result_count, uint64_t flags)
{
	if (unlikely(!message))
		return handle_refuse_missing_message();
	return start(ep, FI_COMPARE_ATOMIC, message, NULL,
		     (struct elements){compares, compare_count},
		     (struct elements){results, result_count}, message_flags(ep, flags));
}

static ssize_t fetch_vector(struct fid_ep *ep, const struct fi_ioc *operands, void **descriptors,
			    size_t count, struct fi_ioc *results, void **result_descriptors,
			    size_t result_count, fi_addr_t peer, uint64_t address, uint64_t key,
			    enum fi_datatype datatype, enum fi_op operation, void *context)
{
	struct fi_msg_atomic message = {operands, NULL,	    count,     peer,	NULL,
					0,	  datatype, operation, context, 0};

	return start(ep, FI_FETCH_ATOMIC, &message, &(struct fi_rma_ioc){address, 0, key}, none,
		     (struct elements){results, result_count},
		     load_relaxed(&handle_of(ep)->send_flags));
}

static FLATTEN ssize_t fetch_buffer(struct fid_ep *ep, const void *operand, size_t count,
				    void *descriptor, void *result, void *result_descriptor,
				    fi_addr_t peer, uint64_t address, uint64_t key,
				    enum fi_datatype datatype, enum fi_op operation, void *context)
{
	return fetch_vector(ep, &(struct fi_ioc){(void *)operand, count}, NULL, 1,
			    &(struct fi_ioc){result, count}, NULL, 1, peer, address, key, datatype,
			    operation, context);
}

static ssize_t fetch_message(struct fid_ep *ep, const struct fi_msg_atomic *message,
			     struct fi_ioc *results, void **result_descriptors, size_t result_count,
			     uint64_t flags)
{
	if (unlikely(!message))
		return handle_refuse_missing_message();
	return start(ep, FI_FETCH_ATOMIC, message, NULL, none,
		     (struct elements){results, result_count}, message_flags(ep, flags));
}

static ssize_t update(struct fid_ep *ep, const struct fi_ioc *operands, size_t count,
		      fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype datatype,
		      enum fi_op operation, uint64_t flags, void *context)
{
	struct fi_msg_atomic message = {operands, NULL,	    count,     peer,	NULL,
					0,	  datatype, operation, context, 0};

	return start(ep, PLAIN, &message, &(struct fi_rma_ioc){address, 0, key}, none, none, flags);
}

static ssize_t update_vector(struct fid_ep *ep, const struct fi_ioc *operands, void **descriptors,
			     size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
			     enum fi_datatype datatype, enum fi_op operation, void *context)
{
	return update(ep, operands, count, peer, address, key, datatype, operation,
		      load_relaxed(&handle_of(ep)->send_flags), context);
}

static FLATTEN ssize_t update_buffer(struct fid_ep *ep, const void *operand, size_t count,
				     void *descriptor, fi_addr_t peer, uint64_t address,
				     uint64_t key, enum fi_datatype datatype, enum fi_op operation,
				     void *context)
{
	return update(ep, &(struct fi_ioc){(void *)operand, count}, 1, peer, address, key, datatype,
		      operation, load_relaxed(&handle_of(ep)->send_flags), context);
}

static FLATTEN ssize_t update_inject(struct fid_ep *ep, const void *operand, size_t count,
				     fi_addr_t peer, uint64_t address, uint64_t key,
				     enum fi_datatype datatype, enum fi_op operation)
{
	return update(ep, &(struct fi_ioc){(void *)operand, count}, 1, peer, address, key, datatype,
		      operation, handle_inject_memory_flags(handle_of(ep)), NULL);
}

static ssize_t update_message(struct fid_ep *ep, const struct fi_msg_atomic *message,
			      uint64_t flags)
{
	if (unlikely(!message))
		return handle_refuse_missing_message();
	return start(ep, PLAIN, message, NULL, none, none, message_flags(ep, flags));
}

static int check_valid(struct fid_ep *ep, uint64_t family, enum fi_datatype datatype,
		       enum fi_op operation, size_t *count)
{
	size_t size = valid_size(handle_of(ep)->domain, family, datatype, operation);

	if (size && count)
		*count = ATOMIC_SIZE / size;
	return size ? 0 : -FI_EOPNOTSUPP;
}

static int update_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op operation,
			size_t *count)
{
	return check_valid(ep, PLAIN, datatype, operation, count);
}

static int fetch_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op operation,
		       size_t *count)
{
	return check_valid(ep, FI_FETCH_ATOMIC, datatype, operation, count);
}

static int compare_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op operation,
			 size_t *count)
{
	return check_valid(ep, FI_COMPARE_ATOMIC, datatype, operation, count);
}

int atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op operation,
		 struct fi_atomic_attr *attributes, uint64_t flags)
{
	if (flags & FI_TAGGED)
		return -FI_EOPNOTSUPP;
	if (flags != PLAIN && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
		return log_error(-FI_EBADFLAGS,
				 "a query takes FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC");

	size_t size = valid_size(api_domain_of(domain), flags, datatype, operation);

	if (size && attributes)
		*attributes = (struct fi_atomic_attr){.count = ATOMIC_SIZE / size, .size = size};
	return size ? 0 : -FI_EOPNOTSUPP;
}

struct fi_ops_atomic atomic_ops = {
	.size = sizeof(atomic_ops),
	.write = update_buffer,
	.writev = update_vector,
	.writemsg = update_message,
	.inject = update_inject,
	.readwrite = fetch_buffer,
	.readwritev = fetch_vector,
	.readwritemsg = fetch_message,
	.compwrite = compare_buffer,
	.compwritev = compare_vector,
	.compwritemsg = compare_message,
	.writevalid = update_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};
