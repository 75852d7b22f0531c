/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks each stranger's hello, and passes it to its engine. */
#include "proto/connect/listen.h"

#include "base/log.h"

#include "proto/connect/admit.h"
#include "proto/connect/auth.h"
#include "proto/connect/call.h"
#include "proto/connect/search.h"

/* The service thread has other work too. */
#define CONNREQS_AT_ONCE 64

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

static bool pass_to_domain(struct lane_listener *own, struct link_connreq *connreq,
			   const struct hello *hello)
{
	bool admitted = false;

	pthread_mutex_lock(&own->domain->mutex);
	list_for_each (&own->domain->engines, struct engine, engine, domain_node)
		admitted = admitted ||
			   admit_lane(engine, connreq, hello, own->interface, &own->address);
	pthread_mutex_unlock(&own->domain->mutex);
	return admitted;
}

void listen_for_lanes(struct task *task, bool readable)
{
	struct lane_listener *own = container_of(task, struct lane_listener, task);
	struct link_listener *listener = own->listener;
	struct link_connreq *connreq;
	struct hello hello;

	for (int i = 0; i < CONNREQS_AT_ONCE && (connreq = listener->type->next_connreq(listener));
	     i++)
		if (read_hello(connreq, &hello) &&
		    (hello.kind != HELLO_LANE || !pass_to_domain(own, connreq, &hello)))
			admit_refuse(connreq, VERDICT_GONE, 0);
}

void listen_at_name(struct task *task, bool readable)
{
	struct listener_task *own = container_of(task, struct listener_task, task);
	struct link_listener *listener = own->listener;
	struct link_connreq *connreq;

	for (int i = 0; i < CONNREQS_AT_ONCE && (connreq = listener->type->next_connreq(listener));
	     i++)
		answer(own->station, connreq);
}
