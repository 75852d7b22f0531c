/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Wait objects, and the one loop in which every blocking call waits. */
#include "api/wait.h"

#include "api/cntr.h"
#include "api/cq.h"
#include "api/eq.h"
#include "base/spin.h"

int waitable_prepare(struct waitable *waitable, enum fi_wait_obj kind, struct fid_wait *set)
{
	if (kind == FI_WAIT_MUTEX_COND || kind > FI_WAIT_POLLFD)
		return log_error(-FI_ENOSYS, "wait_obj %u is not supported; FI_WAIT_FD is", kind);
	waitable->kind = kind;
	if (kind != FI_WAIT_SET)
		return 0;
	if (!set || set->fid.fclass != FI_CLASS_WAIT || !waitable_of(&set->fid))
		return log_error(-FI_EINVAL, "FI_WAIT_SET needs a wait set of weft's");
	waitable->set = container_of(set, struct wait_set, wait);
	return 0;
}

bool waitable_has_descriptor(const struct waitable *waitable)
{
	return waitable->kind == FI_WAIT_FD || waitable->kind == FI_WAIT_POLLFD;
}

struct waker *waitable_set_waker(const struct waitable *waitable)
{
	return waitable->set ? &waitable->set->waker : NULL;
}

void waitable_open(struct waitable *waitable, const struct waitable_type *type, struct fid *fid,
		   struct waker *waker)
{
	struct wait_set *set = waitable->set;

	waitable->type = type;
	waitable->fid = fid;
	waitable->waker = waker;
	waitable->opener = getpid();
	if (!set)
		return;
	set->waitable.users++;
	pthread_mutex_lock(&set->mutex);
	list_append(&set->members, &waitable->set_node);
	pthread_mutex_unlock(&set->mutex);
}

int waitable_close(struct waitable *waitable, const char *what)
{
	struct wait_set *set = waitable->set;
	int error = object_check_unused(&waitable->users, what);

	if (error || !set)
		return error;
	pthread_mutex_lock(&set->mutex);
	list_remove(&waitable->set_node);
	pthread_mutex_unlock(&set->mutex);
	set->waitable.users--;
	return 0;
}

struct waitable *waitable_of(struct fid *fid)
{
	if (!fid || fid->ops->control != waitable_control)
		return NULL;
	switch (fid->fclass) {
	case FI_CLASS_CQ:
		return &container_of(fid, struct api_cq, cq.fid)->waitable;
	case FI_CLASS_CNTR:
		return &container_of(fid, struct api_cntr, cntr.fid)->waitable;
	case FI_CLASS_EQ:
		return &container_of(fid, struct api_eq, eq.fid)->waitable;
	default:
		return &container_of(fid, struct wait_set, wait.fid)->waitable;
	}
}

static int get_wait_object(struct waitable *waitable, void *argument)
{
	struct fi_wait_pollfd *list = argument;

	if (!waitable_has_descriptor(waitable))
		return log_error(-FI_ENODATA, "FI_GETWAIT needs FI_WAIT_FD or FI_WAIT_POLLFD");
	if (waitable->kind == FI_WAIT_FD) {
		*(int *)argument = waitable->waker->fd;
		return 0;
	}

	bool fits = list->nfds;

	list->change_index = 1;
	list->nfds = 1;
	if (fits)
		*list->fd = (struct pollfd){.fd = waitable->waker->fd, .events = POLLIN};
	return fits ? 0 : -FI_ETOOSMALL;
}

int waitable_control(struct fid *fid, int command, void *argument)
{
	struct waitable *waitable = waitable_of(fid);
	bool flags = fid->fclass == FI_CLASS_CNTR &&
		     (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG);

	if (command != FI_GETWAIT && command != FI_GETWAITOBJ && !flags)
		return -FI_ENOSYS;
	if (!argument)
		return log_error(-FI_EINVAL, "fi_control() needs an argument");
	switch (command) {
	case FI_GETWAIT:
		return get_wait_object(waitable, argument);
	case FI_GETWAITOBJ:
		*(enum fi_wait_obj *)argument = waitable->kind;
		return 0;
	case FI_GETOPSFLAG:
		*(uint64_t *)argument = 0;
		return 0;
	default:
		return object_check_flags(*(uint64_t *)argument, 0, "a counter");
	}
}

bool waitable_progress(struct waitable *waitable)
{
	return waitable->type->progress && waitable->type->progress(waitable);
}

void waitable_visit_workers(struct waitable *waitable, void (*visit)(struct worker *worker))
{
	if (waitable->type->visit_workers)
		waitable->type->visit_workers(waitable, visit);
}

int wait_for(struct condition *condition, uint64_t deadline)
{
	static __thread struct spin spin;
	struct waitable *waitable = condition->waitable;
	const struct waitable_type *type = waitable->type;
	bool worked = type->progress;

	while (!condition->holds(condition)) {
		worked |= waitable_progress(waitable);
		if (condition->holds(condition))
			break;

		uint64_t now = clock_now();

		if (now >= deadline)
			return -FI_ETIMEDOUT;
		if (worked)
			spin_begin(&spin, now);
		worked = false;
		if (type->progress && spin_goes_on(&spin, now))
			continue;

		uint32_t ticket = waker_ticket(waitable->waker);

		if (condition->arm)
			condition->arm(condition);
		else
			type->arm(waitable, false);
		if (condition->holds(condition))
			break;
		waitable_visit_workers(waitable, worker_doze);

		bool interrupted = !waker_sleep(waitable->waker, ticket, deadline);

		waitable_visit_workers(waitable, worker_awaken);
		if (interrupted)
			return -FI_EINTR;
	}
	return 0;
}

int wait_try(struct fid_fabric *fabric, struct fid **fids, int count)
{
	for (int i = 0; i < count; i++) {
		struct waitable *waitable = waitable_of(fids[i]);

		if (!waitable || waitable->kind == FI_WAIT_NONE)
			return log_error(-FI_EINVAL, "fid %d has no wait object of weft's", i);
		waitable_progress(waitable);
	}
	for (int i = 0; i < count; i++) {
		struct waitable *waitable = waitable_of(fids[i]);

		if (waitable->set)
			waitable = &waitable->set->waitable;
		waitable->type->arm(waitable, true);
		if (waitable->type->has_news(waitable, &waitable->seen))
			return -FI_EAGAIN;
	}
	/* Last, since progress on one object would end the doze of another's engine. */
	for (int i = 0; i < count; i++)
		waitable_visit_workers(waitable_of(fids[i]), worker_doze);
	return 0;
}
