/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A poll set: drives several queues and counters, and tells which have news. */
#include "api/domain.h"
#include "api/wait.h"

struct poll_member {
	struct list node;
	struct waitable *waitable;
	uint64_t seen;
};

struct poll_set {
	struct fid_poll poll;
	struct api_domain *domain;
	pthread_mutex_t mutex; /* guards the members, and comes before their locks */
	struct list members;
};

static struct poll_set *enter(struct fid_poll *poll)
{
	struct poll_set *set = container_of(poll, struct poll_set, poll);

	pthread_mutex_lock(&set->mutex);
	return set;
}

static struct poll_member *find_member(struct poll_set *set, struct fid *fid)
{
	list_for_each (&set->members, struct poll_member, member, node)
		if (member->waitable->fid == fid)
			return member;
	return NULL;
}

static void remove_member(struct poll_member *member)
{
	member->waitable->users--;
	list_remove(&member->node);
	free(member);
}

static int set_poll(struct fid_poll *poll, void **contexts, int count)
{
	struct poll_set *set = enter(poll);
	struct list reported = LIST_INITIALIZER(reported);
	int found = 0;

	list_for_each (&set->members, struct poll_member, member, node)
		waitable_progress(member->waitable);
	/* Those reported go to the back, so that a short array starves nobody. */
	list_for_each_safe (&set->members, struct poll_member, member, node) {
		struct waitable *waitable = member->waitable;

		if (found < count && waitable->type->has_news(waitable, &member->seen)) {
			contexts[found++] = waitable->fid->context;
			list_remove(&member->node);
			list_append(&reported, &member->node);
		}
	}
	list_splice(&set->members, &reported);
	pthread_mutex_unlock(&set->mutex);
	return found;
}

static int set_add(struct fid_poll *poll, struct fid *fid, uint64_t flags)
{
	struct waitable *waitable = waitable_of(fid);

	if (!waitable || fid->fclass == FI_CLASS_WAIT)
		return log_error(-FI_EINVAL, "a poll set takes weft's queues and counters");

	struct poll_set *set = enter(poll);
	struct poll_member *member = find_member(set, fid);

	if (!member && (member = object_allocate(sizeof(*member), "a poll set's member"))) {
		member->waitable = waitable;
		waitable->users++;
		list_append(&set->members, &member->node);
	}
	pthread_mutex_unlock(&set->mutex);
	return member ? 0 : -FI_ENOMEM;
}

static int set_delete(struct fid_poll *poll, struct fid *fid, uint64_t flags)
{
	struct poll_set *set = enter(poll);
	struct poll_member *member = find_member(set, fid);
	int error = member ? 0 : log_error(-FI_EINVAL, "the object is not in the poll set");

	if (member)
		remove_member(member);
	pthread_mutex_unlock(&set->mutex);
	return error;
}

static int set_close(struct fid *fid)
{
	struct poll_set *set = container_of(fid, struct poll_set, poll.fid);

	if (object_is_inherited(set->domain->opener))
		return 0;
	list_for_each_safe (&set->members, struct poll_member, member, node)
		remove_member(member);
	pthread_mutex_destroy(&set->mutex);
	set->domain->users--;
	free(set);
	return 0;
}

static struct fi_ops set_fid_ops = OBJECT_OPS(set_close, UNSUPPORTED, UNSUPPORTED);
static struct fi_ops_poll set_ops = {
	.size = sizeof(set_ops), .poll = set_poll, .poll_add = set_add, .poll_del = set_delete};

int poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attributes,
		  struct fid_poll **result)
{
	int error = object_check_flags(attributes ? attributes->flags : 0, 0, "a poll set");

	if (error)
		return error;

	struct poll_set *set = object_allocate(sizeof(*set), "a poll set");

	if (!set)
		return -FI_ENOMEM;
	set->poll = (struct fid_poll){{FI_CLASS_POLL, NULL, &set_fid_ops}, &set_ops};
	set->domain = api_domain_of(domain);
	set->domain->users++;
	pthread_mutex_init(&set->mutex, NULL);
	list_init(&set->members);
	*result = &set->poll;
	return 0;
}
