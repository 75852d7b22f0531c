/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks and defaults that all objects share. */
#include "api/object.h"

#include <inttypes.h>
#include <stdio.h>

#include "trace/tracer.h"

ssize_t object_unsupported(void)
{
	return -FI_ENOSYS;
}

int object_open_ops(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context)
{
	return name && ops ? trace_open_ops(name, flags, ops) : -FI_EINVAL;
}

void *object_allocate(size_t size, const char *what)
{
	void *object = aligned_alloc(CACHE_LINE, align_up(size, CACHE_LINE));

	return object ? memset(object, 0, size) : log_error(NULL, "out of memory for %s", what);
}

int object_check_unused(user_count *users, const char *what)
{
	size_t count = *users;

	return count ? log_error(-FI_EBUSY, "%s cannot close: it has %zu users", what, count) : 0;
}

int object_check_flags(uint64_t flags, uint64_t allowed, const char *what)
{
	if (!(flags & ~allowed))
		return 0;
	return log_error(-FI_EBADFLAGS, "%s does not take the flags 0x%" PRIx64, what,
			 flags & ~allowed);
}

int object_copy_out(void *to, size_t *size, const void *from, size_t length)
{
	size_t room = to ? *size : 0;

	if (room)
		memcpy(to, from, min_size(room, length));
	*size = length;
	return room < length ? -FI_ETOOSMALL : 0;
}

void object_give_error_data(void **data, size_t *size, void *own, const void *bytes, size_t length)
{
	/* An entry that is used again still points to our buffer, with the last error's size. */
	if (size && *size && *data && *data != own) {
		length = min_size(length, *size);
		memcpy(*data, bytes, length);
	} else {
		*data = length ? memcpy(own, bytes, length) : NULL;
	}
	if (size)
		*size = length;
}

const char *object_describe_error(int error, char *buffer, size_t size)
{
	const char *text = fi_strerror(error);

	if (!buffer || !size)
		return text;
	(void)snprintf(buffer, size, "%s", text);
	return buffer;
}
