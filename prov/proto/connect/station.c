/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes a port on every link, and shares it among FI_EP_MSG endpoints. */
#include "proto/connect/station.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/settings.h"
#include "proto/connect/auth.h"
#include "proto/connect/call.h"
#include "proto/connect/lane_listener.h"
#include "proto/connect/listen.h"

/* A shared station remembers its callees for as long as it lives, so it takes only so many. */
#define CALLEES_MAX 4096

struct listeners {
	struct listener_task by_kind[LINK_KINDS];
};

static void close_listeners(struct listeners *listeners)
{
	for_each_link_kind (kind) {
		struct listener_task *own = &listeners->by_kind[kind];

		task_stop(&own->task);
		if (own->listener)
			own->listener->type->listener_close(own->listener);
	}
	free(listeners);
}

/* Whether the link is on only because the endpoint has a key, and not by name. */
static bool comes_with_key(enum link_kind kind)
{
	return link_types[kind]->needs_key && link_types[kind]->needs_key();
}

/*
 * A link that comes only with the key must not take a name away that the others can have: one that
 * is privileged or link-local, or whose fixed port the program uses for a socket of its own.
 */
static int open_listener(const struct station *station, enum link_kind kind,
			 const struct address *address, bool fixed, struct link_listener **listener)
{
	int error = link_types[kind]->listener_open(address, listener);
	bool unfit = error == -EADDRINUSE ? fixed : error == -EACCES || error == -EINVAL;

	if (!unfit || !comes_with_key(kind) || station->allowed_kinds == 1U << kind)
		return error;
	log_warn("the endpoint at %s does without %s: %s", address_text(address).text,
		 link_types[kind]->name, strerror(-error));
	return 0;
}

/* In the order of a dial, so that no peer finds only a slower link than it could have. */
static int open_listeners(struct station *station, const struct address *address, bool fixed,
			  struct listeners **listeners)
{
	struct listeners *opened = calloc(1, sizeof(*opened));
	int error = 0;

	if (!opened)
		return log_error(-FI_ENOMEM, "out of memory for an endpoint");
	for_each_link_kind (kind)
		if (!error && station->allowed_kinds & 1U << kind)
			error = open_listener(station, kind, address, fixed,
					      &opened->by_kind[kind].listener);
	for_each_link_kind (kind) {
		struct listener_task *own = &opened->by_kind[kind];

		own->station = station;
		if (!error && own->listener)
			error = task_start(&own->task, own->listener->descriptor, listen_at_name);
	}
	if (error)
		close_listeners(opened);
	else
		*listeners = opened;
	return error;
}

int station_move(struct station *station, const struct address *address)
{
	struct address chosen = *address;
	struct listeners *listeners = NULL;
	int error = -EADDRINUSE;

	if (station->listeners && address_equal(address, &station->address))
		return 0;
	for (int i = address->port ? 1 : PORT_ATTEMPTS; i && error == -EADDRINUSE; i--) {
		if (!address->port)
			chosen.port = listener_draw_port();
		error = open_listeners(station, &chosen, address->port, &listeners);
	}
	if (error == -EADDRINUSE)
		log_warn("the address %s is in use", address_text(address).text);
	if (error || !listeners)
		return error;
	if (station->listeners)
		close_listeners(station->listeners);
	station->listeners = listeners;

	pthread_mutex_lock(&station->mutex);
	station->address = chosen;
	station->link_kinds = 0;
	for_each_link_kind (kind)
		station->link_kinds |= (listeners->by_kind[kind].listener ? 1U : 0) << kind;
	list_for_each (&station->engines, struct engine, engine, station_node)
		statistics_rename_endpoint(engine->statistics,
					   context_name(&chosen, engine->context).text);
	pthread_mutex_unlock(&station->mutex);
	return 0;
}

static unsigned int choose_links(bool rdma, const struct key *key)
{
	unsigned int kinds = link_kinds_allowed(rdma);

	for_each_link_kind (kind)
		if (kinds & 1U << kind && comes_with_key(kind) &&
		    !auth_applies(key, link_types[kind]))
			kinds &= ~(1U << kind);
	return kinds;
}

int station_open(const struct station_attributes *attributes, struct station **station)
{
	struct key key = auth_choose_key(attributes);
	unsigned int link_kinds = choose_links(attributes->rdma, &key);

	if (!link_kinds)
		return log_error(-FI_ENODEV,
				 "FI_WEFT_LINKS leaves no link at %s: verbs needs an RDMA device, "
				 "and keyed-tcp a key",
				 address_text(&attributes->address).text);

	struct station *opened = malloc(sizeof(*opened));

	if (!opened)
		return log_error(-FI_ENOMEM, "out of memory for an endpoint");
	*opened = (struct station){.type = attributes->type,
				   .key = key,
				   .allowed_kinds = link_kinds,
				   .link_kinds = link_kinds,
				   .mutex = PTHREAD_MUTEX_INITIALIZER,
				   .callers = LIST_INITIALIZER(opened->callers),
				   .engines = LIST_INITIALIZER(opened->engines)};

	int error = station_move(opened, &attributes->address);

	if (error)
		free(opened);
	else
		*station = opened;
	return error;
}

static bool may_share(const struct station *station, const struct address *callee)
{
	if (!callee || !callee->port)
		return station->calls == !!callee;
	return station->calls && station->callees.count < CALLEES_MAX &&
	       !hash_find(&station->callees, hash_bytes(callee, sizeof(*callee)));
}

int station_share(struct domain *domain, const struct station_attributes *attributes,
		  const struct address *callee, struct station **station)
{
	struct key key = auth_choose_key(attributes);
	struct station *found = NULL;
	int error = 0;

	pthread_mutex_lock(&domain->mutex);
	list_for_each (&domain->stations, struct station, shared, domain_node)
		if (!found && !memcmp(&shared->key, &key, sizeof(key)) &&
		    address_same_ip(&shared->address, &attributes->address) &&
		    may_share(shared, callee))
			found = shared;
	if (!found) {
		error = station_open(attributes, &found);
		if (found) {
			found->domain = domain;
			found->calls = callee;
			list_append(&domain->stations, &found->domain_node);
		}
	}
	if (found) {
		found->users++;
		if (callee && callee->port &&
		    !hash_set(&found->callees, hash_bytes(callee, sizeof(*callee)), found))
			error = log_error(-FI_ENOMEM, "out of memory for a connection");
	}
	pthread_mutex_unlock(&domain->mutex);
	if (!error)
		*station = found;
	else if (found)
		station_close(found);
	return error;
}

/* Returns whether others still use it. */
static bool leave_shared(struct station *station)
{
	struct domain *domain = station->domain;

	pthread_mutex_lock(&domain->mutex);

	bool used = --station->users;

	if (!used)
		list_remove(&station->domain_node);
	pthread_mutex_unlock(&domain->mutex);
	return used;
}

void station_close(struct station *station)
{
	if (station->domain && leave_shared(station))
		return;
	close_listeners(station->listeners);
	calls_clear(station);
	hash_clear(&station->callees);
	free(station->tickets);
	free(station);
}

const struct address *station_address(const struct station *station)
{
	return &station->address;
}

void station_seat(struct engine *engine)
{
	pthread_mutex_lock(&engine->station->mutex);
	list_prepend(&engine->station->engines, &engine->station_node);
	pthread_mutex_unlock(&engine->station->mutex);
}

void station_unseat(struct engine *engine)
{
	pthread_mutex_lock(&engine->station->mutex);
	list_remove(&engine->station_node);
	pthread_mutex_unlock(&engine->station->mutex);
}

void station_adopt(struct station *station, struct engine *engine)
{
	if (engine->station == station)
		return;
	station_unseat(engine);
	engine_lock(engine);
	engine->station = station;
	engine_unlock(engine);
	statistics_rename_endpoint(engine->statistics,
				   context_name(&station->address, engine->context).text);
	station_seat(engine);
}

void station_listen(struct station *station, struct event_queue *queue, struct fid *fid)
{
	pthread_mutex_lock(&station->mutex);
	station->queue = queue;
	station->fid = fid;
	pthread_mutex_unlock(&station->mutex);
}
