/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Pairs the two sides' listeners, and decides how long a path that has failed is left alone. */
#include "proto/lane/path.h"

#include <stdlib.h>

#include "base/log.h"
#include "proto/state/station.h"

#define REST_FIRST SECOND
#define REST_MAX (8 * SECOND)
/* A path whose lane has lasted this long is not flapping. */
#define STEADY (30 * SECOND)
/* A management port must not carry a share of the job beside the fabric's. */
#define SLOWER_MAX 5

size_t paths_list_listeners(struct engine *engine, struct wire_listener listeners[LISTENERS_MAX])
{
	struct domain *domain = engine->domain;
	size_t count = 0;

	pthread_mutex_lock(&domain->listeners_mutex);
	for_each_link_kind (kind) {
		for (unsigned int i = 0; i < domain->interface_count; i++) {
			const struct interface *interface = &domain->interfaces[i];
			const struct lane_listener *own = &interface->listeners[kind];

			if (engine_has_lanes_on(engine, i, kind) && (!i || own->listener))
				listeners[count++] = (struct wire_listener){
					kind, i, interface->attributes.prefix_length,
					interface->attributes.speed,
					i ? own->address : engine->station->address};
		}
	}
	pthread_mutex_unlock(&domain->listeners_mutex);
	return count;
}

bool paths_open(struct peer *peer, enum link_kind kind)
{
	struct lanes *lanes = peer->lanes;

	lanes->paths = malloc(sizeof(*lanes->paths));
	if (!lanes->paths)
		return false;
	*lanes->paths = (struct path){.way.kind = kind, .proven = true, .to = peer->address};
	lanes->path_count = 1;
	return true;
}

struct path *path_find(const struct lanes *lanes, struct way way)
{
	for_each_path (lanes, path)
		if (way_equal(path->way, way))
			return path;
	return NULL;
}

/* One side's listeners, and how many paths each has. */
struct side {
	struct wire_listener listeners[LISTENERS_MAX];
	size_t count;
	uint8_t uses[LISTENERS_MAX];
};

static bool are_neighbours(const struct wire_listener *a, const struct wire_listener *b)
{
	struct address one = a->address;
	struct address other = b->address;

	return a->kind == b->kind &&
	       address_same_subnet(&one, &other, max_size(a->prefix_length, b->prefix_length));
}

static bool has_neighbour(const struct wire_listener *listener, const struct side *other)
{
	for (size_t i = 0; i < other->count; i++)
		if (are_neighbours(listener, &other->listeners[i]))
			return true;
	return false;
}

/* The position of the other side's listener that suits this one, or that side's count. */
static size_t find_partner(const struct side *own, size_t index, const struct side *other)
{
	const struct wire_listener *listener = &own->listeners[index];
	bool routed = !has_neighbour(listener, other);
	size_t best = other->count;

	for (size_t i = 0; i < other->count; i++) {
		const struct wire_listener *candidate = &other->listeners[i];
		bool suits =
			routed ? candidate->kind == listener->kind && !has_neighbour(candidate, own)
			       : are_neighbours(listener, candidate);

		if (suits && (best == other->count || other->uses[i] < other->uses[best]))
			best = i;
	}
	return best;
}

/* Keeps the paths in the order of their rank. There is room for one more. */
static void add(struct peer *peer, struct side sides[2], size_t own, size_t remote)
{
	struct lanes *lanes = peer->lanes;
	const struct wire_listener *near = &sides[0].listeners[own];
	const struct wire_listener *far = &sides[1].listeners[remote];
	struct way way = {near->kind, near->interface, far->interface};
	struct path *path = path_find(lanes, way);

	sides[0].uses[own]++;
	sides[1].uses[remote]++;
	if (!path) {
		path = &lanes->paths[lanes->path_count++];
		for (; path > lanes->paths && way_rank(peer, path[-1].way) > way_rank(peer, way);
		     path--)
			*path = path[-1];
		*path = (struct path){.way = way, .to = way.remote ? far->address : peer->address};
	}
	path->speed = min_size(near->speed, far->speed);
}

static bool is_valid(const struct peer *peer, const struct wire_listener *listener)
{
	struct address address = listener->address;

	if (listener->kind == LINK_NONE || listener->kind >= LINK_KINDS ||
	    !link_types[listener->kind] || !link_types[listener->kind]->traits.resumes ||
	    listener->prefix_length > 8 * sizeof(address.ip))
		return false;
	return !listener->interface ||
	       (listener->interface <
			(link_types[listener->kind]->rdma ? LINK_RAILS_MAX : INTERFACES_MAX) &&
		address.family == peer->address.family && !address_is_loopback(&address) &&
		!address_is_wildcard(&address));
}

static bool has_ip(const struct side *side, struct address address)
{
	for (size_t i = 0; i < side->count; i++)
		if (!memcmp(side->listeners[i].address.ip, address.ip, sizeof(address.ip)))
			return true;
	return false;
}

/*
 * An address that two hosts both have, as of a bridge for containers, leads each to itself. Whoever
 * listens there would get a signed hello, and could take it to the peer's host.
 */
static void drop_shared_addresses(const struct peer *peer, struct side sides[2])
{
	const struct side whole[2] = {sides[0], sides[1]};

	if (has_ip(&whole[0], peer->address) && has_ip(&whole[1], peer->engine->station->address))
		return;
	for (int side = 0; side < 2; side++) {
		sides[side].count = 0;
		for (size_t i = 0; i < whole[side].count; i++) {
			const struct wire_listener *listener = &whole[side].listeners[i];

			if (!listener->interface || !has_ip(&whole[!side], listener->address))
				sides[side].listeners[sides[side].count++] = *listener;
		}
	}
}

static void pair_names(struct peer *peer, struct side sides[2])
{
	for (size_t own = 0; own < sides[0].count; own++) {
		for (size_t remote = 0; remote < sides[1].count; remote++) {
			const struct wire_listener *near = &sides[0].listeners[own];
			const struct wire_listener *far = &sides[1].listeners[remote];

			if (!near->interface && !far->interface && near->kind == far->kind &&
			    !sides[0].uses[own])
				add(peer, sides, own, remote);
		}
	}
}

/* Both sides take the same steps, beginning with the listeners of the greater nonce. */
int paths_pair(struct peer *peer, const struct wire_listener *listeners, size_t count)
{
	struct lanes *lanes = peer->lanes;
	struct side sides[2] = {{.count = 0}, {.count = count}};

	for (size_t i = 0; i < count; i++) {
		if (!is_valid(peer, &listeners[i]))
			return -EPROTO;
		sides[1].listeners[i] = listeners[i];
	}
	sides[0].count = paths_list_listeners(peer->engine, sides[0].listeners);
	drop_shared_addresses(peer, sides);

	struct path *paths = reallocarray(lanes->paths, lanes->path_count + sides[0].count + count,
					  sizeof(*paths));

	if (!paths)
		return -ENOMEM;
	lanes->paths = paths;
	pair_names(peer, sides);
	for (int turn = 0; turn < 2; turn++) {
		int side = turn ^ (peer->session.nonce < peer->session.peer_nonce);

		for (size_t i = 0; i < sides[side].count; i++) {
			size_t partner = find_partner(&sides[side], i, &sides[!side]);

			if (!sides[side].uses[i] && partner < sides[!side].count)
				add(peer, sides, side ? partner : i, side ? i : partner);
		}
	}
	return 0;
}

bool path_is_rail(const struct lanes *lanes, struct way way)
{
	const struct path *path = path_find(lanes, way);
	const struct path *main = path_find(lanes, lanes->main->way);

	return way_has_rdma(way) && way_has_rdma(lanes->main->way) &&
	       (!path || !main || (uint64_t)SLOWER_MAX * path->speed >= main->speed);
}

static struct interface *interface_of(const struct peer *peer, struct way way)
{
	return &peer->engine->domain->interfaces[way.own];
}

const struct address *path_source(const struct peer *peer, struct way way)
{
	return way.own ? &interface_of(peer, way)->attributes.address
		       : &peer->engine->station->address;
}

void path_note_open(struct peer *peer, struct way way)
{
	struct path *path = path_find(peer->lanes, way);

	if (way_has_rdma(way))
		store_relaxed(&interface_of(peer, way)->lost, false);
	if (path) {
		path->proven = true;
		path->error = 0;
		path->backoff = path->rest_until = 0;
	}
}

void path_note_setback(struct peer *peer, struct way way, int error)
{
	struct path *path = path_find(peer->lanes, way);
	uint64_t now = clock_now();

	peer->lanes->was_silent |= is_path_failure(error);
	if (!path)
		return;
	path->retry_at = now + session_next_pause(&peer->session, &path->backoff);
	if (!error)
		return;
	if (error == -ECONNREFUSED && path->error != error)
		path->refused_at = now;
	path->error = error == -EAGAIN ? 0 : error;
	if (path->error)
		path->rest = min_size(max_size(2 * path->rest, REST_FIRST), REST_MAX);
	path->rest_until = now + (path->error ? path->rest : REST_FIRST);
}

/* A job may have thousands of peers on a rail, so only the first gets a line at any log level. */
void path_note_loss(struct lane *lane, int error, bool here)
{
	struct peer *peer = lane->peer;
	struct interface *interface = interface_of(peer, lane->way);
	struct path *path = path_find(peer->lanes, lane->way);
	bool rail = way_has_rdma(lane->way);
	const char *reason = "it has stopped answering";

	if (path && clock_now() - lane->opened_at > STEADY)
		path->rest = 0;
	path_note_setback(peer, lane->way, error);
	if (error == -ENODEV)
		reason = here ? "its device has failed or was removed"
			      : "the peer's device has failed or was removed";
	add_unshared(&peer->statistics->rails_lost, rail);
	log_write(rail && !atomic_exchange(&interface->lost, true) ? LOG_LEVEL_ALERT
								   : LOG_LEVEL_WARN,
		  __func__, __LINE__,
		  "lost the %s %s to %s: %s; \"weft doctor HOST\" tests the paths",
		  rail ? "rail" : "path without RDMA from", interface->attributes.name,
		  peer_name(peer).text, reason);
}
