/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A wait set: one waker for several queues and counters. */
#include "api/wait.h"
#include "base/clock.h"

static struct wait_set *enter(struct waitable *waitable)
{
	struct wait_set *set = container_of(waitable, struct wait_set, waitable);

	pthread_mutex_lock(&set->mutex);
	return set;
}

static bool set_progress(struct waitable *waitable)
{
	struct wait_set *set = enter(waitable);
	bool worked = false;

	list_for_each (&set->members, struct waitable, member, set_node)
		worked |= waitable_progress(member);
	pthread_mutex_unlock(&set->mutex);
	return worked;
}

static void set_visit_workers(struct waitable *waitable, void (*visit)(struct worker *worker))
{
	struct wait_set *set = enter(waitable);

	list_for_each (&set->members, struct waitable, member, set_node)
		waitable_visit_workers(member, visit);
	pthread_mutex_unlock(&set->mutex);
}

static bool set_has_news(struct waitable *waitable, uint64_t *seen)
{
	struct wait_set *set = enter(waitable);
	bool news = false;

	list_for_each (&set->members, struct waitable, member, set_node)
		news |= member->type->has_news(member, &member->seen);
	pthread_mutex_unlock(&set->mutex);
	return news;
}

static void set_arm(struct waitable *waitable, bool descriptor)
{
	struct wait_set *set = enter(waitable);

	if (descriptor)
		waker_arm_descriptor(&set->waker);
	list_for_each (&set->members, struct waitable, member, set_node)
		member->type->arm(member, false);
	pthread_mutex_unlock(&set->mutex);
}

static const struct waitable_type set_type = {set_progress, set_visit_workers, set_has_news,
					      set_arm};

static bool any_news(struct condition *condition)
{
	return set_has_news(condition->waitable, NULL);
}

static int set_wait(struct fid_wait *wait, int timeout)
{
	struct wait_set *set = container_of(wait, struct wait_set, wait);
	struct condition condition = {.holds = any_news, .waitable = &set->waitable};
	uint64_t deadline = clock_deadline(timeout);
	int result;

	do
		result = wait_for(&condition, deadline);
	while (result == -FI_EINTR);
	return result;
}

static int set_close(struct fid *fid)
{
	struct wait_set *set = container_of(fid, struct wait_set, wait.fid);

	if (object_is_inherited(set->waitable.opener))
		return 0;

	int error = waitable_close(&set->waitable, "a wait set");

	if (error)
		return error;
	waker_close(&set->waker);
	pthread_mutex_destroy(&set->mutex);
	set->fabric->users--;
	free(set);
	return 0;
}

static struct fi_ops set_fid_ops = OBJECT_OPS(set_close, UNSUPPORTED, waitable_control);
static struct fi_ops_wait set_ops = {.size = sizeof(set_ops), .wait = set_wait};

int wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attributes,
		  struct fid_wait **result)
{
	if (!attributes || attributes->flags || attributes->wait_obj == FI_WAIT_NONE)
		return log_error(-FI_EINVAL, "a wait set needs a wait object, and takes no flags");

	struct wait_set *set = object_allocate(sizeof(*set), "a wait set");

	if (!set)
		return -FI_ENOMEM;

	int error = waitable_prepare(&set->waitable, attributes->wait_obj, NULL);

	if (!error)
		error = waker_open(&set->waker, waitable_has_descriptor(&set->waitable), NULL);
	if (error) {
		free(set);
		return error;
	}
	set->wait = (struct fid_wait){{FI_CLASS_WAIT, NULL, &set_fid_ops}, &set_ops};
	set->fabric = fabric_of(fabric);
	set->fabric->users++;
	pthread_mutex_init(&set->mutex, NULL);
	list_init(&set->members);
	waitable_open(&set->waitable, &set_type, &set->wait.fid, &set->waker);
	*result = &set->wait;
	return 0;
}
