/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_msg(3) and fi_tagged(3). One buffer with plain flags goes straight into the protocol. */
#include "api/mr_desc.h"
#include "proto/message/receive_post.h"
#include "proto/post.h"

/* The flags of its own with which a send needs no check but its length's. */
#define PLAIN_SEND_FLAGS (FI_COMPLETION | COMPLETION_LEVELS | FI_MORE | FI_REMOTE_CQ_DATA)

static NOINLINE ssize_t send_vector(struct handle *handle, const struct iovec *iov, size_t count,
				    fi_addr_t address, uint64_t tag, uint64_t data, uint64_t flags,
				    void *context)
{
	return handle_transmit(handle, &(struct post){.flags = flags,
						      .context = context,
						      .address = address,
						      .iov = iov,
						      .iov_count = count,
						      .data = data,
						      .tag = tag});
}

static NOINLINE COLD ssize_t send_checked(struct handle *handle, const void *buffer, size_t length,
					  fi_addr_t address, uint64_t tag, uint64_t data,
					  uint64_t flags, void *context)
{
	struct iovec iov = {(void *)buffer, length};

	return send_vector(handle, &iov, 1, address, tag, data, flags, context);
}

ALWAYS_INLINE ssize_t send_below(size_t limit, struct handle *handle, const void *buffer,
				 size_t length, fi_addr_t address, uint64_t tag, uint64_t data,
				 uint64_t flags, void *context)
{
	if (unlikely(length >= limit))
		return send_checked(handle, buffer, length, address, tag, data, flags, context);
	return engine_send_buffer(handle->engine, buffer, length,
				  address & handle->destination_mask, tag, data, flags, context);
}

ALWAYS_INLINE ssize_t send_buffer(struct fid_ep *ep, const void *buffer, size_t length,
				  void *descriptor, fi_addr_t address, uint64_t tag, uint64_t data,
				  uint64_t kind, void *context)
{
	struct handle *handle = handle_of(ep);
	uint64_t flags = (load_relaxed(&handle->send_flags) & TRANSMIT_DEFAULTS) | kind;

	if (unlikely(descriptor) && mr_desc_flag(descriptor, length))
		return send_checked(handle, buffer, length, address, tag, data,
				    flags | FLAG_DESCRIBED, context);
	return send_below(handle->send_limit, handle, buffer, length, address, tag, data, flags,
			  context);
}

ALWAYS_INLINE ssize_t inject_buffer(struct fid_ep *ep, const void *buffer, size_t length,
				    fi_addr_t address, uint64_t tag, uint64_t data, uint64_t kind)
{
	struct handle *handle = handle_of(ep);
	/* The mask tells the compiler which flags cannot be there. */
	uint64_t flags = load_relaxed(&handle->inject_flags) & (FI_FENCE | COMPLETION_LEVELS);

	return send_below(handle->inject_limit, handle, buffer, length, address, tag, data,
			  flags | FI_INJECT | kind, NULL);
}

ALWAYS_INLINE ssize_t send_message(struct fid_ep *ep, const struct iovec *iov, void **descriptors,
				   size_t count, fi_addr_t address, uint64_t tag, uint64_t data,
				   uint64_t flags, uint64_t kind, void *context)
{
	struct handle *handle = handle_of(ep);

	flags = handle_transmit_flags(handle, flags);
	if (unlikely(count != 1 || !iov || flags & ~(PLAIN_SEND_FLAGS | FI_INJECT) ||
		     mr_desc_matters(descriptors, iov->iov_len)))
		return send_vector(handle, iov, count, address, tag, data,
				   flags | kind | mr_descs_flag(handle, iov, descriptors, count),
				   context);
	return send_below(flags & FI_INJECT ? handle->inject_limit : handle->send_limit, handle,
			  iov->iov_base, iov->iov_len, address, tag, data, flags | kind, context);
}

static NOINLINE ssize_t receive_vector(struct handle *handle, const struct iovec *iov, size_t count,
				       fi_addr_t address, uint64_t tag, uint64_t ignore,
				       uint64_t flags, void *context)
{
	return handle_receive(handle, &(struct post){.flags = flags,
						     .context = context,
						     .address = address,
						     .iov = iov,
						     .iov_count = count,
						     .tag = tag,
						     .ignore = ignore});
}

static NOINLINE ssize_t receive_checked(struct handle *handle, void *buffer, size_t length,
					fi_addr_t address, uint64_t tag, uint64_t ignore,
					uint64_t flags, void *context)
{
	struct iovec iov = {buffer, length};

	return receive_vector(handle, &iov, 1, address, tag, ignore, flags, context);
}

/* FI_MULTI_RECV as a default is meant for untagged receives only. */
ALWAYS_INLINE uint64_t default_receive_flags(const struct handle *handle, uint64_t kind)
{
	return (load_relaxed(&handle->receive_flags) &
		(kind == FI_MSG ? UINT64_MAX : ~FI_MULTI_RECV)) |
	       kind;
}

ALWAYS_INLINE ssize_t receive_buffer(struct fid_ep *ep, void *buffer, size_t length,
				     void *descriptor, fi_addr_t address, uint64_t tag,
				     uint64_t ignore, uint64_t kind, void *context)
{
	struct handle *handle = handle_of(ep);

	if (unlikely(length >= handle->receive_limit))
		return receive_checked(handle, buffer, length, address, tag, ignore,
				       default_receive_flags(handle, kind) |
					       mr_desc_flag(descriptor, length),
				       context);
	return inbox_receive_buffer(
		handle->inbox, buffer, length, address | handle->any_source, tag, ignore,
		(load_relaxed(&handle->receive_flags) & FI_COMPLETION) | kind, context);
}

ALWAYS_INLINE ssize_t receive_message(struct fid_ep *ep, const struct iovec *iov,
				      void **descriptors, size_t count, fi_addr_t address,
				      uint64_t tag, uint64_t ignore, uint64_t flags, uint64_t kind,
				      void *context)
{
	struct handle *handle = handle_of(ep);

	flags = handle_receive_flags(handle, flags);
	if (count != 1 || !iov || flags & ~FI_COMPLETION || iov->iov_len >= handle->receive_limit)
		return receive_vector(handle, iov, count, address, tag, ignore,
				      flags | kind | mr_descs_flag(handle, iov, descriptors, count),
				      context);
	return inbox_receive_buffer(handle->inbox, iov->iov_base, iov->iov_len,
				    address | handle->any_source, tag, ignore, flags | kind,
				    context);
}

static ssize_t message_receive(struct fid_ep *ep, void *buffer, size_t length, void *descriptor,
			       fi_addr_t from, void *context)
{
	return receive_buffer(ep, buffer, length, descriptor, from, 0, 0, FI_MSG, context);
}

static ssize_t message_receive_vector(struct fid_ep *ep, const struct iovec *iov,
				      void **descriptors, size_t count, fi_addr_t from,
				      void *context)
{
	return receive_vector(handle_of(ep), iov, count, from, 0, 0,
			      default_receive_flags(handle_of(ep), FI_MSG) |
				      mr_descs_flag(handle_of(ep), iov, descriptors, count),
			      context);
}

static ssize_t message_receive_message(struct fid_ep *ep, const struct fi_msg *message,
				       uint64_t flags)
{
	if (unlikely(!message))
		return handle_refuse_missing_message();
	return receive_message(ep, message->msg_iov, message->desc, message->iov_count,
			       message->addr, 0, 0, flags, FI_MSG, message->context);
}

static ssize_t message_send(struct fid_ep *ep, const void *buffer, size_t length, void *descriptor,
			    fi_addr_t to, void *context)
{
	return send_buffer(ep, buffer, length, descriptor, to, 0, 0, FI_MSG, context);
}

static ssize_t message_send_vector(struct fid_ep *ep, const struct iovec *iov, void **descriptors,
				   size_t count, fi_addr_t to, void *context)
{
	return send_vector(handle_of(ep), iov, count, to, 0, 0,
			   load_relaxed(&handle_of(ep)->send_flags) | FI_MSG |
				   mr_descs_flag(handle_of(ep), iov, descriptors, count),
			   context);
}

static ssize_t message_send_message(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
	if (unlikely(!message))
		return handle_refuse_missing_message();
	return send_message(ep, message->msg_iov, message->desc, message->iov_count, message->addr,
			    0, message->data, flags, FI_MSG, message->context);
}

static ssize_t message_inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t to)
{
	return inject_buffer(ep, buffer, length, to, 0, 0, FI_MSG);
}

static ssize_t message_send_data(struct fid_ep *ep, const void *buffer, size_t length,
				 void *descriptor, uint64_t data, fi_addr_t to, void *context)
{
	return send_buffer(ep, buffer, length, descriptor, to, 0, data, FI_MSG | FI_REMOTE_CQ_DATA,
			   context);
}

static ssize_t message_inject_data(struct fid_ep *ep, const void *buffer, size_t length,
				   uint64_t data, fi_addr_t to)
{
	return inject_buffer(ep, buffer, length, to, 0, data, FI_MSG | FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg message_ops = {
	.size = sizeof(message_ops),
	.recv = message_receive,
	.recvv = message_receive_vector,
	.recvmsg = message_receive_message,
	.send = message_send,
	.sendv = message_send_vector,
	.sendmsg = message_send_message,
	.inject = message_inject,
	.senddata = message_send_data,
	.injectdata = message_inject_data,
};

static ssize_t tagged_receive(struct fid_ep *ep, void *buffer, size_t length, void *descriptor,
			      fi_addr_t from, uint64_t tag, uint64_t ignore, void *context)
{
	return receive_buffer(ep, buffer, length, descriptor, from, tag, ignore, FI_TAGGED,
			      context);
}

static ssize_t tagged_receive_vector(struct fid_ep *ep, const struct iovec *iov, void **descriptors,
				     size_t count, fi_addr_t from, uint64_t tag, uint64_t ignore,
				     void *context)
{
	return receive_vector(handle_of(ep), iov, count, from, tag, ignore,
			      default_receive_flags(handle_of(ep), FI_TAGGED) |
				      mr_descs_flag(handle_of(ep), iov, descriptors, count),
			      context);
}

static ssize_t tagged_receive_message(struct fid_ep *ep, const struct fi_msg_tagged *message,
				      uint64_t flags)
{
	if (unlikely(!message))
		return handle_refuse_missing_message();
	return receive_message(ep, message->msg_iov, message->desc, message->iov_count,
			       message->addr, message->tag, message->ignore, flags, FI_TAGGED,
			       message->context);
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buffer, size_t length, void *descriptor,
			   fi_addr_t to, uint64_t tag, void *context)
{
	return send_buffer(ep, buffer, length, descriptor, to, tag, 0, FI_TAGGED, context);
}

static ssize_t tagged_send_vector(struct fid_ep *ep, const struct iovec *iov, void **descriptors,
				  size_t count, fi_addr_t to, uint64_t tag, void *context)
{
	return send_vector(handle_of(ep), iov, count, to, tag, 0,
			   load_relaxed(&handle_of(ep)->send_flags) | FI_TAGGED |
				   mr_descs_flag(handle_of(ep), iov, descriptors, count),
			   context);
}

static ssize_t tagged_send_message(struct fid_ep *ep, const struct fi_msg_tagged *message,
				   uint64_t flags)
{
	if (unlikely(!message))
		return handle_refuse_missing_message();
	return send_message(ep, message->msg_iov, message->desc, message->iov_count, message->addr,
			    message->tag, message->data, flags, FI_TAGGED, message->context);
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t to,
			     uint64_t tag)
{
	return inject_buffer(ep, buffer, length, to, tag, 0, FI_TAGGED);
}

static ssize_t tagged_send_data(struct fid_ep *ep, const void *buffer, size_t length,
				void *descriptor, uint64_t data, fi_addr_t to, uint64_t tag,
				void *context)
{
	return send_buffer(ep, buffer, length, descriptor, to, tag, data,
			   FI_TAGGED | FI_REMOTE_CQ_DATA, context);
}

static ssize_t tagged_inject_data(struct fid_ep *ep, const void *buffer, size_t length,
				  uint64_t data, fi_addr_t to, uint64_t tag)
{
	return inject_buffer(ep, buffer, length, to, tag, data, FI_TAGGED | FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged tagged_ops = {
	.size = sizeof(tagged_ops),
	.recv = tagged_receive,
	.recvv = tagged_receive_vector,
	.recvmsg = tagged_receive_message,
	.send = tagged_send,
	.sendv = tagged_send_vector,
	.sendmsg = tagged_send_message,
	.inject = tagged_inject,
	.senddata = tagged_send_data,
	.injectdata = tagged_inject_data,
};
