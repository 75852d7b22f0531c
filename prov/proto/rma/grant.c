/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A window whose pages have been replaced stays pinned until it is returned, since an access that
 * the adapter refused would break the connection. Only the closing of a region cannot wait for
 * that.
 */
#include "proto/rma/grant.h"

#include <stdlib.h>

#include "proto/state/reply.h"

struct grant {
	struct peer *peer;
	struct window *window; /* NULL once it is withdrawn */
	struct list node;      /* among its exposure's, until then */
	struct list guarded_node;
	uint64_t key;
	uint64_t serial;       /* of its region */
	struct range changes;  /* of the window that it had */
	struct rkey_set rkeys; /* that its holder has been told */
	uint32_t id;
	bool lease;
	bool revoked;
};

static void start_guarding(struct grant *grant)
{
	struct worker *worker = grant->peer->engine->worker;

	if (list_empty(&worker->rma.guarded))
		watch_listen(&worker->rma.listener, &worker->chores);
	list_append(&worker->rma.guarded, &grant->guarded_node);
}

static void stop_guarding(struct grant *grant)
{
	struct worker_rma *rma = &grant->peer->engine->worker->rma;

	if (list_empty(&grant->guarded_node))
		return;
	list_detach(&grant->guarded_node);
	if (list_empty(&rma->guarded))
		watch_unlisten(&rma->listener);
}

static void revoke_grant(struct grant *grant)
{
	struct wire_answer frame = {{WIRE_REVOKE, 0, 0}, grant->id};

	stop_guarding(grant);
	if (!grant->revoked)
		reply_send(grant->peer, &frame, sizeof(frame));
	grant->revoked = true;
}

uint64_t grants_review(struct worker *worker)
{
	struct worker_rma *rma = &worker->rma;

	rma->watch_generation = atomic_load(&watch_generation);

	uint64_t beacon = watch_settle();

	if (beacon != rma->beacon)
		list_for_each_safe (&rma->guarded, struct grant, grant, guarded_node)
			if (!range_is_empty(window_changes(grant->window)))
				revoke_grant(grant);
	rma->beacon = beacon;
	return beacon;
}

static struct grant *create(struct peer *peer, struct window *window)
{
	struct grants *grants = &peer->rma.grants;
	struct grant *grant = hash_reserve(&grants->by_id) && hash_reserve(&grants->by_window)
				      ? malloc(sizeof(*grant))
				      : NULL;

	if (!grant)
		return NULL;
	while (!++grants->last_id || hash_find(&grants->by_id, grants->last_id))
		;
	*grant = (struct grant){.peer = peer,
				.window = window,
				.guarded_node = LIST_INITIALIZER(grant->guarded_node),
				.key = window->region->region.key,
				.serial = window->region->region.serial,
				.id = grants->last_id,
				.lease = window->terms & TERM_LEASE};
	grants->leases += grant->lease;
	hash_set(&grants->by_id, grant->id, grant);
	hash_set(&grants->by_window, (uintptr_t)window, grant);
	return grant;
}

bool grant_give(struct peer *peer, struct list *siblings, struct window *window,
		struct occasion occasion)
{
	struct wire_grant frame = {.head = {WIRE_GRANT, occasion.lookup ? WIRE_LAST : 0, 0},
				   .terms = window->terms | occasion.notices,
				   .region = (uint32_t)window->region->region.serial,
				   .key = window->region->region.key,
				   .start = window->node.range.start,
				   .beacon = grants_review(peer->engine->worker)};
	struct grant *earlier = hash_find(&peer->rma.grants.by_window, (uintptr_t)window);
	struct grant *grant = NULL;

	/* A change after the review moves the beacon, and so is found by the next. */
	if (range_is_empty(window_changes(window)) &&
	    window_describe(window, peer, occasion.length, &frame.window))
		grant = earlier ? earlier : create(peer, window);
	if (!grant || earlier)
		window_release(window);
	if (!grant ||
	    (earlier && !memcmp(&grant->rkeys, &frame.window.rkeys, sizeof(grant->rkeys))))
		return false;
	if (earlier) {
		frame.terms |= TERM_RENEWAL;
	} else {
		list_append(siblings, &grant->node);
		if (window->terms & TERM_GUARDED)
			start_guarding(grant);
	}
	grant->rkeys = frame.window.rkeys;
	frame.id = grant->id;
	reply_send(peer, &frame, sizeof(frame));
	return true;
}

void grant_nothing(struct peer *peer)
{
	struct wire_grant frame = {.head = {WIRE_GRANT, WIRE_LAST, 0}};

	reply_send(peer, &frame, sizeof(frame));
}

static void drop_window(struct grant *grant)
{
	if (!grant->window)
		return;
	stop_guarding(grant);
	hash_remove(&grant->peer->rma.grants.by_window, (uintptr_t)grant->window);
	list_remove(&grant->node);
	window_release(grant->window);
	grant->window = NULL;
}

void grants_withdraw(struct list *grants)
{
	if (!list_empty(grants))
		watch_settle();
	list_for_each_safe (grants, struct grant, grant, node) {
		grant->changes = window_changes(grant->window);
		revoke_grant(grant);
		drop_window(grant);
	}
}

bool grant_was_stale(struct peer *peer, uint32_t id, const struct wire_segment *segment)
{
	const struct grant *grant = hash_find(&peer->rma.grants.by_id, id);

	return grant && grant->key == segment->key &&
	       range_overlaps(grant->window ? window_changes(grant->window) : grant->changes,
			      (struct range){segment->address, segment->address + segment->length});
}

bool grant_is_outdated(struct peer *peer, uint32_t id, const struct region *region)
{
	const struct grant *grant = hash_find(&peer->rma.grants.by_id, id);

	return grant && grant->key == region->key && grant->serial != region->serial;
}

void grants_forget(struct peer *peer)
{
	struct grants *grants = &peer->rma.grants;

	hash_for_each (&grants->by_id, slot) {
		drop_window(slot->value);
		free(slot->value);
	}
	hash_clear(&grants->by_id);
	hash_clear(&grants->by_window);
	grants->leases = 0;
}

int grant_on_return(struct peer *peer, const struct wire_answer *frame, struct payload payload)
{
	struct grant *grant = hash_remove(&peer->rma.grants.by_id, frame->id);

	if (!grant)
		return -EPROTO;
	peer->rma.grants.leases -= grant->lease;
	drop_window(grant);
	free(grant);
	return 0;
}
