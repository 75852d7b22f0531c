/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes a port on every link, checks each stranger's hello, and passes it to its engine. */
#include "proto/connect/listen.h"

#include <stdlib.h>

#include "base/log.h"

#include "base/settings.h"
#include "proto/connect/admit.h"
#include "proto/connect/auth.h"
#include "proto/connect/call.h"
#include "proto/connect/gate.h"
#include "proto/connect/search.h"

/* The service thread has other work too. */
#define CONNREQS_AT_ONCE 64
/* A shared station remembers its callees for as long as it lives, so it takes only so many. */
#define CALLEES_MAX 4096

struct listeners {
	struct listener_task {
		struct task task;
		struct station *station;
		struct link_listener *listener; /* NULL for a link that is not allowed */
	} by_kind[LINK_KINDS];
};

/* The newest of that context, or NULL. */
static struct engine *find_engine(struct station *station, const struct hello *hello)
{
	list_for_each (&station->engines, struct engine, engine, station_node)
		if (engine->context == hello->peer_context)
			return engine;
	return NULL;
}

/* Consumes the connreq unless it passes. */
static bool read_hello(struct link_connreq *connreq, struct hello *hello)
{
	memcpy(hello, connreq->words, sizeof(*hello));
	if (hello->version == WIRE_VERSION)
		return true;
	log_warn(
		"refused a peer at %s that speaks wire version %u, not %u: use one release of weft "
		"throughout the job",
		address_text(&connreq->from).text, hello->version, WIRE_VERSION);
	admit_refuse(connreq, VERDICT_VERSION, 0);
	return false;
}

/* Before a stranger learns or changes anything else. Consumes the connreq unless it passes. */
static bool authenticate(struct station *station, struct link_connreq *connreq,
			 const struct hello *hello)
{
	int error = 0;
	enum verdict verdict = auth_check_hello(station, connreq, hello, &error);

	if (verdict == VERDICT_KEY)
		log_warn("refused a peer at %s: %s", address_text(&connreq->from).text,
			 auth_explain(error, true));
	if (verdict == VERDICT_KEY)
		admit_refuse(connreq, verdict, error);
	else if (verdict == VERDICT_CHALLENGE)
		admit_challenge(station, connreq, verdict);
	return verdict == VERDICT_ACCEPTED;
}

static enum verdict screen(const struct station *station, struct engine *engine,
			   const struct link_connreq *connreq, const struct hello *hello)
{
	bool connected = station->type == FI_EP_MSG;

	if (hello->endpoint_type != station->type || !hello->nonce ||
	    hello->kind != (connected ? HELLO_CALL : HELLO_NEW))
		return log_error(VERDICT_TYPE, "refused a peer at %s of another endpoint type",
				 address_text(&connreq->from).text);
	if (connected)
		return station->queue ? VERDICT_ACCEPTED : VERDICT_GONE;
	if (!engine)
		return VERDICT_ABSENT;
	/* Pairs with the release in engine_enable(). */
	return load_acquire(&engine->enabled) ? VERDICT_ACCEPTED : VERDICT_LATER;
}

static void pass_on(struct station *station, struct link_connreq *connreq,
		    const struct hello *hello)
{
	struct engine *engine = find_engine(station, hello);
	enum verdict verdict = screen(station, engine, connreq, hello);

	if (verdict != VERDICT_ACCEPTED) {
		admit_refuse(connreq, verdict, 0);
	} else if (hello->kind == HELLO_CALL) {
		call_receive(station, connreq, hello);

	} else {
		engine_lock(engine);
		admit_connreq(engine, connreq, hello);
		engine_unlock(engine);
	}
}

static bool pass_lane_on(struct station *station, struct link_connreq *connreq,
			 const struct hello *hello)
{
	list_for_each (&station->engines, struct engine, engine, station_node)
		if (admit_lane(engine, connreq, hello, 0, &station->address))
			return true;
	return false;
}

static void answer(struct station *station, struct link_connreq *connreq)
{
	struct hello hello;

	search_note_traffic(station, connreq->type->kind);
	if (!read_hello(connreq, &hello))
		return;
	pthread_mutex_lock(&station->mutex);
	if (hello.kind != HELLO_LANE) {
		if (authenticate(station, connreq, &hello))
			pass_on(station, connreq, &hello);
	} else if (!pass_lane_on(station, connreq, &hello)) {
		admit_refuse(connreq, VERDICT_GONE, 0);
	}
	pthread_mutex_unlock(&station->mutex);
}

static bool pass_through_gate(struct gate *gate, struct link_connreq *connreq,
			      const struct hello *hello)
{
	bool admitted = false;

	pthread_mutex_lock(&gate->domain->mutex);
	list_for_each (&gate->domain->engines, struct engine, engine, domain_node)
		admitted = admitted ||
			   admit_lane(engine, connreq, hello, gate->interface, &gate->address);
	pthread_mutex_unlock(&gate->domain->mutex);
	return admitted;
}

void listen_at_gate(struct task *task, bool readable)
{
	struct gate *gate = container_of(task, struct gate, task);
	struct link_listener *listener = gate->listener;
	struct link_connreq *connreq;
	struct hello hello;

	for (int i = 0; i < CONNREQS_AT_ONCE && (connreq = listener->type->next_connreq(listener));
	     i++)
		if (read_hello(connreq, &hello) &&
		    (hello.kind != HELLO_LANE || !pass_through_gate(gate, connreq, &hello)))
			admit_refuse(connreq, VERDICT_GONE, 0);
}

static void answer_connreqs(struct task *task, bool readable)
{
	struct listener_task *own = container_of(task, struct listener_task, task);
	struct link_listener *listener = own->listener;
	struct link_connreq *connreq;

	for (int i = 0; i < CONNREQS_AT_ONCE && (connreq = listener->type->next_connreq(listener));
	     i++)
		answer(own->station, connreq);
}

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
	bool unfit = error == -EADDRINUSE
			     ? fixed
			     : error == -EACCES || error == -EINVAL || error == -EADDRNOTAVAIL;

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
			error = task_start(&own->task, own->listener->descriptor, answer_connreqs);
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
			chosen.port = gate_draw_port();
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
