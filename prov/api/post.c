/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks an operation of any kind, and hands it to the protocol. */
#include "api/endpoint.h"
#include "api/trigger.h"
#include "base/iov.h"

#define TRANSMIT_FLAGS (KIND_FLAGS | TRANSMIT_DEFAULTS | FI_REMOTE_CQ_DATA | FLAG_DESCRIBED)
#define UNTAGGED_RECEIVE_FLAGS \
	(FI_MSG | FI_COMPLETION | FI_TRIGGER | FI_MULTI_RECV | FLAG_DESCRIBED)
#define TAGGED_RECEIVE_FLAGS \
	(FI_TAGGED | FI_COMPLETION | FI_TRIGGER | FI_PEEK | FI_CLAIM | FI_DISCARD | FLAG_DESCRIBED)

ssize_t handle_refuse_missing_message(void)
{
	return log_error(-FI_EINVAL, "the operation's message structure is NULL");
}

static COLD int refuse_state(const struct handle *handle, enum side side)
{
	if (!handle->sides[side])
		return log_error(-FI_EOPNOTSUPP, "this kind of context cannot %s",
				 side == TRANSMIT_SIDE ? "transmit" : "receive");
	if (!handle->context->enabled[side])
		return log_error(-FI_EOPBADSTATE, "the endpoint has not been enabled");
	return log_error(-FI_ENOTCONN, "the endpoint has neither connected nor accepted");
}

ALWAYS_INLINE int check_vector(const void *vector, size_t count)
{
	if (likely(count <= IOV_LIMIT && (vector || !count)))
		return 0;
	return log_error(-FI_EINVAL, "a vector has at most %d entries, not %zu%s", IOV_LIMIT, count,
			 vector ? "" : " at NULL");
}

ALWAYS_INLINE int check_remote(const struct post *post, size_t length)
{
	int error = check_vector(post->remote, post->remote_count);
	size_t total = 0;

	if (error)
		return error;
	for (size_t i = 0; i < post->remote_count; i++)
		if (__builtin_add_overflow(total, post->remote[i].len, &total))
			return log_error(-FI_EINVAL, "the remote ranges' lengths overflow");
	if (unlikely(total != length || !post->remote_count))
		return log_error(-FI_EINVAL, "%zu remote ranges have %zu bytes, the local ones %zu",
				 post->remote_count, total, length);
	return 0;
}

ssize_t handle_transmit(struct handle *handle, struct post *post)
{
	uint64_t flags = post->flags;

	if (unlikely(!handle->engine))
		return refuse_state(handle, TRANSMIT_SIDE);
	if (unlikely(flags & ~TRANSMIT_FLAGS))
		return object_check_flags(flags, TRANSMIT_FLAGS, "a transmit operation");

	int error = check_vector(post->iov, post->iov_count);

	if (error)
		return error;

	size_t length = post->result_count ? iov_length(post->result, post->result_count)
					   : iov_length(post->iov, post->iov_count);
	size_t limit = flags & FI_INJECT ? INJECT_SIZE : handle->message_size;

	if (unlikely(length > limit))
		return log_error(-FI_EMSGSIZE, "%zu bytes are more than the %s of %zu", length,
				 flags & FI_INJECT ? "inject_size" : "max_msg_size", limit);
	if (flags & (FI_RMA | FI_ATOMIC) && (error = check_remote(post, length)))
		return error;
	post->length = length;
	post->address &= handle->destination_mask;
	if (unlikely(flags & FI_TRIGGER))
		return trigger_queue(handle, NULL, post);
	return engine_transmit(handle->engine, post);
}

static int check_receive(const struct post *post)
{
	uint64_t flags = post->flags;
	int error = object_check_flags(
		flags, flags & FI_TAGGED ? TAGGED_RECEIVE_FLAGS : UNTAGGED_RECEIVE_FLAGS,
		"this kind of receive");

	if (error || (error = check_vector(post->iov, post->iov_count)))
		return error;
	if (flags & FI_DISCARD && !(flags & (FI_PEEK | FI_CLAIM)))
		return log_error(-FI_EBADFLAGS, "FI_DISCARD needs FI_PEEK or FI_CLAIM");
	if (flags & FI_CLAIM && !post->context)
		return log_error(-FI_EINVAL, "FI_CLAIM needs a context");
	if (flags & FI_MULTI_RECV && post->iov_count != 1)
		return log_error(-FI_EINVAL, "FI_MULTI_RECV takes one buffer, not %zu",
				 post->iov_count);
	if (iov_length(post->iov, post->iov_count) == SIZE_MAX)
		return log_error(-FI_EINVAL, "the buffers' lengths overflow");
	return 0;
}

ssize_t handle_receive(struct handle *handle, struct post *post)
{
	struct inbox *inbox = handle->inbox;

	if (post->flags & FI_DISCARD)
		post->iov_count = 0;

	int error = check_receive(post);

	if (error)
		return error;
	if (unlikely(!inbox)) {
		/* A receive may come before fi_enable(), once its source can be looked up. */
		if (!handle->sides[RECEIVE_SIDE] ||
		    (handle->endpoint->type != FI_EP_MSG && !handle->endpoint->av))
			return refuse_state(handle, RECEIVE_SIDE);
		handle->context->received_early = true;
		inbox = engine_inbox(handle->context->engine);
	}
	post->address |= handle->any_source;
	if (unlikely(post->flags & FI_TRIGGER))
		return trigger_queue(handle, inbox, post);
	return inbox_receive(inbox, post);
}
