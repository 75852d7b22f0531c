/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An engine's table of peers, and what any floor may do to one. */
#include "proto/state/peer.h"

#include <stdlib.h>

#include "base/log.h"
#include "core/address_vector.h"
#include "proto/state/station.h"

static uint64_t key_of_source(uint64_t source, unsigned int context)
{
	return source ^ (uint64_t)context << 52;
}

static uint64_t key_of(const struct address *address, unsigned int context)
{
	return key_of_source(source_of(address), context);
}

struct peer *peer_find_source(struct engine *engine, uint64_t source, unsigned int context)
{
	return hash_find(&engine->peers, key_of_source(source, context));
}

struct peer *peer_find(struct engine *engine, const struct address *address, unsigned int context)
{
	struct peer *peer = hash_find(&engine->peers, key_of(address, context));

	return peer && address_equal(&peer->address, address) ? peer : NULL;
}

static struct peer *create(struct engine *engine, const struct address *address,
			   unsigned int context)
{
	struct peer *peer = malloc(sizeof(*peer));

	if (!peer)
		return NULL;
	*peer = (struct peer){.engine = engine,
			      .source = source_of(address),
			      .fi_addr = FI_ADDR_NOTAVAIL,
			      .subject = engine->subject,
			      .tx.busy_node = LIST_INITIALIZER(peer->tx.busy_node),
			      .tx.replies = LIST_INITIALIZER(peer->tx.replies),
			      .rx.rendezvous = LIST_INITIALIZER(peer->rx.rendezvous),
			      .rx.throttled_node = LIST_INITIALIZER(peer->rx.throttled_node),
			      .context = context,
			      .timed_node = LIST_INITIALIZER(peer->timed_node),
			      .awaited_node = LIST_INITIALIZER(peer->awaited_node),
			      .address = *address,
			      .route = FI_ADDR_NOTAVAIL};
	for (size_t list = 0; list < REQUEST_LISTS; list++)
		list_init(&peer->tx.requests[list]);
	peer_rma_init(&peer->rma);
	peer->statistics =
		statistics_open_peer(engine->statistics, peer_name(peer).text, &peer->subject);
	if (peer->statistics)
		return peer;
	free(peer);
	return NULL;
}

int peer_open(struct engine *engine, const struct address *address, unsigned int context,
	      struct peer **peer)
{
	uint64_t key = key_of(address, context);
	struct peer *found = hash_find(&engine->peers, key);

	if (found && !address_equal(&found->address, address))
		return log_error(-FI_EADDRINUSE, "%s has the same digest as the peer %s",
				 address_text(address).text, peer_name(found).text);
	if (!found) {
		found = hash_reserve(&engine->peers) ? create(engine, address, context) : NULL;
		if (!found)
			return log_error(-FI_ENOMEM, "out of memory for the peer %s",
					 address_text(address).text);
		hash_set(&engine->peers, key, found);
	}
	*peer = found;
	return 0;
}

static int look_up(struct engine *engine, fi_addr_t fi_addr, struct peer **peer)
{
	struct address address;
	unsigned int context;
	size_t index;

	if (engine->station->type == FI_EP_MSG) {
		*peer = engine->call.partner;
		return *peer ? 0 : log_error(-FI_ENOTCONN, "the endpoint is not connected");
	}
	if (!engine->bindings.addresses ||
	    !address_vector_lookup(engine->bindings.addresses, fi_addr, &index, &context, &address))
		return log_error(-FI_EINVAL, "address %#" PRIx64 " is not in the address vector",
				 fi_addr);
	if (context >= CONTEXT_LIMIT)
		return log_error(-FI_EINVAL, "receive context %u is beyond the limit of %d",
				 context, CONTEXT_LIMIT);
	return peer_open(engine, &address, context, peer);
}

int peer_resolve(struct engine *engine, fi_addr_t fi_addr, struct peer **peer)
{
	struct peer *found = routes_find(&engine->routes, fi_addr);

	if (unlikely(!found)) {
		int error = look_up(engine, fi_addr, &found);

		if (error || !found)
			return error ? error : -FI_EINVAL;
		found->aliased |= found->route != FI_ADDR_NOTAVAIL && found->route != fi_addr;
		found->aliased |= fi_addr == FI_ADDR_NOTAVAIL;
		found->route = fi_addr;
		routes_add(&engine->routes, fi_addr, found);
	}
	*peer = found;
	return 0;
}

void peer_drop_routes(struct peer *peer)
{
	if (peer->aliased)
		routes_clear(&peer->engine->routes);
	else
		routes_remove(&peer->engine->routes, peer->route);
}

void peer_release(struct peer *peer)
{
	if (peer->session.state != SESSION_IDLE || peer->holds)
		return;
	peer_drop_routes(peer);
	hash_remove(&peer->engine->peers, key_of(&peer->address, peer->context));
	list_remove(&peer->tx.busy_node);
	list_remove(&peer->timed_node);
	list_remove(&peer->awaited_node);
	statistics_close_peer(peer->statistics);
	free(peer);
}

bool peer_change_port(struct peer *peer, uint16_t port)
{
	struct hash *peers = &peer->engine->peers;
	struct address address = peer->address;

	if (port == address.port)
		return true;
	address.port = port;
	if (hash_find(peers, key_of(&address, peer->context)) ||
	    !hash_set(peers, key_of(&address, peer->context), peer))
		return false;
	hash_remove(peers, key_of(&peer->address, peer->context));
	peer->address = address;
	statistics_rename_peer(peer->statistics, peer_name(peer).text);
	return true;
}

void peers_hold_all(struct engine *engine, struct list *peers)
{
	hash_for_each (&engine->peers, slot) {
		struct peer *peer = slot->value;

		peer_hold(peer);
		list_append(peers, &peer->held_node);
	}
}

void peers_let_go(struct list *peers)
{
	list_for_each_safe (peers, struct peer, peer, held_node)
		peer_let_go(peer);
	list_init(peers);
}

fi_addr_t peer_fi_addr(struct peer *peer)
{
	struct engine *engine = peer->engine;

	if (!engine->bindings.addresses)
		return FI_ADDR_NOTAVAIL;
	if (!peer_knows_fi_addr(peer)) {
		peer->fi_addr = address_vector_find(engine->bindings.addresses, &peer->address);
		peer->fi_addr_generation = engine->address_generation;
	}
	return peer->fi_addr;
}

void peer_set_timer(struct peer *peer, uint64_t due_at)
{
	if (peer->fault)
		due_at = min_size(due_at, clock_now() + MILLISECOND);
	peer->due_at = due_at;
	list_detach(&peer->timed_node);
	if (due_at == CLOCK_NEVER)
		return;
	list_append(&peer->engine->worker->timed, &peer->timed_node);
	task_schedule(&peer->engine->worker->chores, due_at);
}

void peer_abort(struct peer *peer, int error)
{
	if (peer->fault)
		return;
	peer->fault = error;
	peer_review(peer);
	peer_set_timer(peer, 0);
}

int peer_on_bye(struct peer *peer, const struct wire_head *frame, struct payload payload)
{
	peer->leaving = true;
	return 0;
}

int peer_open_connection(struct peer *peer, unsigned int interface, enum link_kind kind,
			 struct worker_link **link, struct connection **connection)
{
	struct engine *engine = peer->engine;
	struct trace_subject subject = peer->subject;
	int error =
		wake_open_link(engine->worker, kind,
			       engine->domain->interfaces[interface].devices[kind], subject, link);

	subject.link = kind;
	return error ? error
		     : link_types[kind]->connection_open((*link)->link, peer, subject, connection);
}

void peer_note_link(struct peer *peer)
{
	peer->subject.link = peer_link(peer)->kind;
	statistics_set_link(peer->statistics, peer_link(peer)->kind);
}

void peer_note_begin(struct peer *peer)
{
	peer->heard = false;
	peer->steps_before = peer->tx.steps;
	peer->sent_before = load_relaxed(&peer->statistics->messages_sent);
	peer->received_before = load_relaxed(&peer->statistics->messages_received);
	peer_note_link(peer);
}

void peer_note_end(struct peer *peer)
{
	assert(!peer_is_waited_for(peer) && list_empty(&peer->tx.replies));
	peer->fault = 0;
	peer->leaving = false;
	peer_unstall(peer);
	peer_set_timer(peer, CLOCK_NEVER);
	list_detach(&peer->tx.busy_node);
}

void peer_stall(struct peer *peer)
{
	if (!peer->tx.stalled) {
		peer->tx.stalled = true;
		add_unshared(&peer->statistics->stalls, 1);
		trace_event(STALL_BEGIN, peer->subject, 0, 0, 0, 0);
	}
	peer_wake(peer);
}

void peer_unstall(struct peer *peer)
{
	if (peer->tx.stalled)
		trace_event(STALL_END, peer->subject, 0, 0, 0, 0);
	peer->tx.stalled = false;
}
