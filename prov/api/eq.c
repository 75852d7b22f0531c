/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads and writes an event queue. */
#include "api/eq.h"

#include "api/passive.h"
#include "base/clock.h"

static struct api_eq *eq_of(struct fid_eq *eq)
{
	return container_of(eq, struct api_eq, eq);
}

/* Connection data that does not fit is cut off; an entry that does not fit stays queued. */
static ssize_t copy_event(struct event *event, void *buffer, size_t size)
{
	struct fi_eq_cm_entry entry = {.fid = event->fid};
	size_t head = event->verbatim ? 0 : sizeof(entry);
	size_t least = event->verbatim ? event->length : head;

	if (size < least || (least && !buffer))
		return log_error(-FI_ETOOSMALL, "the event needs %zu bytes, not %zu", least, size);
	if (event->caller && !(entry.info = connreq_describe(event)))
		return -FI_ENOMEM;

	size_t length = min_size(event->length, size - head);

	if (head)
		memcpy(buffer, &entry, head);
	if (length)
		memcpy((char *)buffer + head, event->data, length);
	return (ssize_t)(head + length);
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *type, void *buffer, size_t size,
		       uint64_t flags)
{
	struct api_eq *eq = eq_of(fid);
	ssize_t result = -FI_EAGAIN;

	pthread_mutex_lock(&eq->reading);

	struct event *event = event_queue_find(&eq->queue, false);

	if (event) {
		result = event->error ? -FI_EAVAIL : copy_event(event, buffer, size);
		if (result >= 0 && type)
			*type = event->type;
		if (result >= 0 && !(flags & FI_PEEK))
			event_queue_drop(&eq->queue, event);
	}
	pthread_mutex_unlock(&eq->reading);
	return result;
}

static void copy_error(struct api_eq *eq, struct event *event, struct fi_eq_err_entry *entry)
{
	bool sized = eq->fabric->version >= FI_VERSION(1, 5);
	size_t length = min_size(event->length, sizeof(eq->error_data));

	entry->fid = event->fid;
	entry->context = event->context;
	entry->data = event->number;
	entry->err = event->error;
	entry->prov_errno = event->error;
	object_give_error_data(&entry->err_data, sized ? &entry->err_data_size : NULL,
			       eq->error_data, event->data, length);
}

static ssize_t eq_read_error(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
	struct api_eq *eq = eq_of(fid);

	if (!entry)
		return log_error(-FI_EINVAL, "fi_eq_readerr() needs an entry");
	pthread_mutex_lock(&eq->reading);

	struct event *event = event_queue_find(&eq->queue, true);
	ssize_t result = event ? (ssize_t)sizeof(*entry) : -FI_EAGAIN;

	if (event) {
		copy_error(eq, event, entry);
		if (!(flags & FI_PEEK))
			event_queue_drop(&eq->queue, event);
	}
	pthread_mutex_unlock(&eq->reading);
	return result;
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t type, const void *buffer, size_t size,
			uint64_t flags)
{
	struct api_eq *eq = eq_of(fid);
	struct event event = {.type = type, .verbatim = true, .length = size};

	if (size && !buffer)
		return log_error(-FI_EINVAL, "fi_eq_write() needs an entry");
	return event_queue_write(&eq->queue, &event, buffer) ? (ssize_t)size : -FI_ENOMEM;
}

static bool eq_has_news(struct waitable *waitable, uint64_t *seen)
{
	return !event_queue_arm(&container_of(waitable, struct api_eq, waitable)->queue, false);
}

static void eq_arm(struct waitable *waitable, bool descriptor)
{
	event_queue_arm(&container_of(waitable, struct api_eq, waitable)->queue, descriptor);
}

static const struct waitable_type eq_type = {.has_news = eq_has_news, .arm = eq_arm};

static bool any_event(struct condition *condition)
{
	return eq_has_news(condition->waitable, NULL);
}

static ssize_t eq_wait(struct fid_eq *fid, uint32_t *type, void *buffer, size_t size, int timeout,
		       uint64_t flags)
{
	struct condition condition = {.holds = any_event, .waitable = &eq_of(fid)->waitable};
	uint64_t deadline = clock_deadline(timeout);

	for (;;) {
		int error = wait_for(&condition, deadline);
		ssize_t result = eq_read(fid, type, buffer, size, flags);

		if (result != -FI_EAGAIN || error)
			return result;
	}
}

static const char *eq_describe_error(struct fid_eq *fid, int error, const void *data, char *buffer,
				     size_t size)
{
	return object_describe_error(error, buffer, size);
}

static int eq_close(struct fid *fid)
{
	struct api_eq *eq = container_of(fid, struct api_eq, eq.fid);

	if (object_is_inherited(eq->waitable.opener))
		return 0;

	int error = waitable_close(&eq->waitable, "an event queue");

	if (error)
		return error;
	event_queue_close(&eq->queue);
	pthread_mutex_destroy(&eq->reading);
	eq->fabric->users--;
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = OBJECT_OPS(eq_close, UNSUPPORTED, waitable_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = eq_read,
	.readerr = eq_read_error,
	.write = eq_write,
	.sread = eq_wait,
	.strerror = eq_describe_error,
};

int eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attributes, struct fid_eq **result,
	    void *context)
{
	struct fi_eq_attr defaults = {.wait_obj = FI_WAIT_UNSPEC};

	if (!attributes)
		attributes = &defaults;

	int error = object_check_flags(attributes->flags, FI_WRITE | FI_AFFINITY, "an event queue");

	if (error)
		return error;

	struct api_eq *eq = object_allocate(sizeof(*eq), "an event queue");

	if (!eq)
		return -FI_ENOMEM;
	error = waitable_prepare(&eq->waitable, attributes->wait_obj, attributes->wait_set);
	if (!error)
		error = event_queue_open(&eq->queue, waitable_has_descriptor(&eq->waitable),
					 waitable_set_waker(&eq->waitable));
	if (error) {
		free(eq);
		return error;
	}
	eq->eq = (struct fid_eq){{FI_CLASS_EQ, context, &eq_fid_ops}, &eq_ops};
	eq->fabric = fabric_of(fabric);
	eq->fabric->users++;
	pthread_mutex_init(&eq->reading, NULL);
	waitable_open(&eq->waitable, &eq_type, &eq->eq.fid, &eq->queue.waker);
	*result = &eq->eq;
	return 0;
}

int eq_bind(struct api_eq **slot, struct fid *fid)
{
	if (!fid || fid->ops != &eq_fid_ops)
		return log_error(-FI_EINVAL, "only an event queue of weft's can be bound here");
	if (*slot)
		return &(*slot)->eq.fid == fid
			       ? 0
			       : log_error(-FI_EINVAL, "another event queue is bound already");
	*slot = container_of(fid, struct api_eq, eq.fid);
	(*slot)->waitable.users++;
	return 0;
}

void eq_release(struct api_eq *eq)
{
	if (eq)
		eq->waitable.users--;
}

void eq_withdraw(struct api_eq *eq, struct fid *fid)
{
	struct list events = LIST_INITIALIZER(events);

	pthread_mutex_lock(&eq->reading);
	event_queue_withdraw(&eq->queue, fid, &events);
	pthread_mutex_unlock(&eq->reading);
	list_for_each_safe (&events, struct event, event, node) {
		if (event->caller)
			connreq_withdraw(event);
		free(event);
	}
}

void eq_complete(struct api_eq *eq, uint32_t type, struct fid *fid, void *context, uint64_t data)
{
	struct fi_eq_entry entry = {fid, context, data};
	struct event event = {.type = type, .verbatim = true, .length = sizeof(entry)};

	event_queue_write(&eq->queue, &event, &entry);
}
