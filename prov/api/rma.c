/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_rma(3). */
#include "api/mr_desc.h"
#include "base/iov.h"
#include "proto/rma/rdma.h"

#define WRITE (FI_RMA | FI_WRITE)
#define READ (FI_RMA | FI_READ)
#define PLAIN_FLAGS (WRITE | READ | FI_COMPLETION | COMPLETION_LEVELS | FI_MORE | FI_INJECT)

/* Whether it is short, in one piece at each end, and so would pass all of handle_transmit(). */
ALWAYS_INLINE bool is_plain(const struct handle *handle, const struct fi_msg_rma *message,
			    uint64_t flags)
{
	return message->iov_count == 1 && message->rma_iov_count == 1 && message->msg_iov &&
	       message->rma_iov && message->msg_iov->iov_len == message->rma_iov->len &&
	       message->rma_iov->len < handle->inject_limit && !(flags & ~PLAIN_FLAGS);
}

static NOINLINE ssize_t post_message(struct handle *handle, const struct fi_msg_rma *message,
				     uint64_t flags, bool plain)
{
	struct post post = {.flags = flags,
			    .context = message->context,
			    .address = message->addr & handle->destination_mask,
			    .iov = message->msg_iov,
			    .iov_count = message->iov_count,
			    .data = message->data,
			    .remote = message->rma_iov,
			    .remote_count = message->rma_iov_count};

	if (!plain) {
		post.flags |= mr_descs_flag(handle, post.iov, message->desc, post.iov_count);
		return handle_transmit(handle, &post);
	}
	post.length = post.remote->len;
	return engine_transmit(handle->engine, &post);
}

ALWAYS_INLINE ssize_t access_message(struct fid_ep *ep, const struct fi_msg_rma *message,
				     uint64_t flags)
{
	struct handle *handle = handle_of(ep);

	if (unlikely(!message))
		return handle_refuse_missing_message();

	bool plain = is_plain(handle, message, flags);

	if (plain &&
	    rdma_post_at_once(handle->engine, message->addr & handle->destination_mask,
			      &(struct access){flags, message->context, *message->msg_iov,
					       message->rma_iov->addr, message->rma_iov->key}))
		return 0;
	return post_message(handle, message, flags, plain);
}

ALWAYS_INLINE ssize_t access_vector(struct fid_ep *ep, const struct iovec *iov, void **descriptors,
				    size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
				    uint64_t data, uint64_t flags, void *context)
{
	/* A vector that handle_transmit() will refuse is not read. */
	struct fi_rma_iov remote = {address, iov && count <= IOV_LIMIT ? iov_length(iov, count) : 0,
				    key};

	return access_message(
		ep, &(struct fi_msg_rma){iov, descriptors, count, peer, &remote, 1, context, data},
		flags);
}

ALWAYS_INLINE ssize_t access_buffer(struct fid_ep *ep, const void *buffer, size_t length,
				    void *descriptor, fi_addr_t peer, uint64_t address,
				    uint64_t key, uint64_t data, uint64_t flags, void *context)
{
	struct iovec iov = {(void *)buffer, length};

	return access_vector(ep, &iov, NULL, 1, peer, address, key, data,
			     flags | mr_desc_flag(descriptor, length), context);
}

/* A read has no source buffer to give back, and no data for the target. */
static uint64_t read_flags(uint64_t flags)
{
	return (flags & ~(FI_INJECT | FI_REMOTE_CQ_DATA)) | READ;
}

static ssize_t rma_read(struct fid_ep *ep, void *buffer, size_t length, void *descriptor,
			fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return access_buffer(ep, buffer, length, descriptor, peer, address, key, 0,
			     read_flags(load_relaxed(&handle_of(ep)->send_flags)), context);
}

static ssize_t rma_read_vector(struct fid_ep *ep, const struct iovec *iov, void **descriptors,
			       size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
			       void *context)
{
	return access_vector(ep, iov, descriptors, count, peer, address, key, 0,
			     read_flags(load_relaxed(&handle_of(ep)->send_flags)), context);
}

static ssize_t rma_read_message(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
	return access_message(ep, message, read_flags(handle_transmit_flags(handle_of(ep), flags)));
}

static ssize_t rma_write(struct fid_ep *ep, const void *buffer, size_t length, void *descriptor,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return access_buffer(ep, buffer, length, descriptor, peer, address, key, 0,
			     load_relaxed(&handle_of(ep)->send_flags) | WRITE, context);
}

static ssize_t rma_write_vector(struct fid_ep *ep, const struct iovec *iov, void **descriptors,
				size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
				void *context)
{
	return access_vector(ep, iov, descriptors, count, peer, address, key, 0,
			     load_relaxed(&handle_of(ep)->send_flags) | WRITE, context);
}

static ssize_t rma_write_message(struct fid_ep *ep, const struct fi_msg_rma *message,
				 uint64_t flags)
{
	return access_message(ep, message, handle_transmit_flags(handle_of(ep), flags) | WRITE);
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t peer,
			  uint64_t address, uint64_t key)
{
	return access_buffer(ep, buffer, length, NULL, peer, address, key, 0,
			     handle_inject_memory_flags(handle_of(ep)) | WRITE, NULL);
}

static ssize_t rma_write_data(struct fid_ep *ep, const void *buffer, size_t length,
			      void *descriptor, uint64_t data, fi_addr_t peer, uint64_t address,
			      uint64_t key, void *context)
{
	return access_buffer(ep, buffer, length, descriptor, peer, address, key, data,
			     load_relaxed(&handle_of(ep)->send_flags) | WRITE | FI_REMOTE_CQ_DATA,
			     context);
}

static ssize_t rma_inject_data(struct fid_ep *ep, const void *buffer, size_t length, uint64_t data,
			       fi_addr_t peer, uint64_t address, uint64_t key)
{
	return access_buffer(ep, buffer, length, NULL, peer, address, key, data,
			     handle_inject_memory_flags(handle_of(ep)) | WRITE | FI_REMOTE_CQ_DATA,
			     NULL);
}

struct fi_ops_rma rma_ops = {
	.size = sizeof(rma_ops),
	.read = rma_read,
	.readv = rma_read_vector,
	.readmsg = rma_read_message,
	.write = rma_write,
	.writev = rma_write_vector,
	.writemsg = rma_write_message,
	.inject = rma_inject,
	.writedata = rma_write_data,
	.injectdata = rma_inject_data,
};
