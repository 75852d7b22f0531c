/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A hello has room for only part of the connection data, so a caller dials once for each part. The
 * last request waits for the application's answer.
 */
#include "proto/connect/call.h"

#include <stdlib.h>

#include "base/log.h"
#include "core/event_queue.h"
#include "proto/connect/admit.h"
#include "proto/connect/caller.h"
#include "proto/connect/dial.h"
#include "proto/connect/linger.h"
#include "proto/connect/session.h"

/* Beyond this the oldest, which has most likely gone, is forgotten. */
#define UNFINISHED_CALLERS 4096

struct caller {
	struct list node;
	struct link_connreq *connreq;
	struct hello hello; /* the latest */
	struct address address;
	struct address listener;
	struct key key; /* the listener's */
	uint8_t data[CONNECTION_DATA_SIZE];
};

static struct caller *unlist(struct station *station, struct caller *caller)
{
	list_remove(&caller->node);
	station->caller_count--;
	return caller;
}

void calls_clear(struct station *station)
{
	list_for_each_safe (&station->callers, struct caller, caller, node)
		free(unlist(station, caller));
}

static struct caller *take_caller(struct station *station, const struct hello *hello)
{
	list_for_each (&station->callers, struct caller, caller, node)
		if (caller->hello.nonce == hello->nonce)
			return unlist(station, caller);
	return hello->data_offset ? NULL : calloc(1, sizeof(struct caller));
}

void call_receive(struct station *station, struct link_connreq *connreq, const struct hello *hello)
{
	bool valid = hello->data_length <= CONNECTION_DATA_SIZE &&
		     hello->data_offset <= hello->data_length;
	struct caller *caller = valid ? take_caller(station, hello) : NULL;

	if (!caller) {
		log_warn("cannot take the connection data of a caller at %s",
			 address_text(&connreq->from).text);
		admit_refuse(connreq, VERDICT_FAILED, valid ? ENOMEM : EPROTO);
		return;
	}

	size_t left = hello->data_length - hello->data_offset;

	caller->hello = *hello;
	caller->listener = station->address;
	caller->key = station->key;
	caller->address = connreq->from;
	caller->address.port = hello->port;
	memcpy(caller->data + hello->data_offset, hello->data, min_size(left, HELLO_DATA_SIZE));
	if (left > HELLO_DATA_SIZE) {
		list_append(&station->callers, &caller->node);
		if (++station->caller_count > UNFINISHED_CALLERS)
			free(unlist(station, list_first(&station->callers, struct caller, node)));
		admit_challenge(station, connreq, VERDICT_MORE);
		return;
	}
	caller->connreq = connreq;
	if (!event_queue_write_connreq(station->queue, station->fid, caller, &caller->address,
				       caller->data, hello->data_length)) {
		admit_refuse(connreq, VERDICT_FAILED, ENOMEM);
		free(caller);
	}
}

const struct address *caller_listener(const struct caller *caller)
{
	return &caller->listener;
}

void caller_reject(struct caller *caller, const void *data, size_t length)
{
	struct answer answer = {.version = WIRE_VERSION,
				.verdict = VERDICT_REJECTED,
				.data_length = min_size(length, CONNECTION_DATA_SIZE)};

	if (length)
		memcpy(answer.data, data, answer.data_length);
	caller->connreq->type->reject(caller->connreq, &answer);
	free(caller);
}

static int open_partner(struct engine *engine, const struct address *address)
{
	if (engine->call.partner)
		return log_error(-FI_EISCONN, "the endpoint is already connected");
	engine->call.rejected = false;
	engine_enable(engine);
	return peer_open(engine, address, 0, &engine->call.partner);
}

int engine_connect(struct engine *engine, const struct address *to, const void *data, size_t length)
{
	engine_lock(engine);

	int error = open_partner(engine, to);

	if (!error) {
		engine->call.offset = 0;
		engine->call.length = min_size(length, CONNECTION_DATA_SIZE);
		if (length)
			memcpy(engine->call.data, data, engine->call.length);
		dial_peer(engine->call.partner);
	}
	engine_unlock(engine);
	return error;
}

int engine_accept(struct engine *engine, struct caller *caller, const void *data, size_t length)
{
	engine_lock(engine);

	int error = open_partner(engine, &caller->address);

	/* A caller that has gone by now shows as an error event. */
	if (error)
		admit_refuse(caller->connreq, VERDICT_FAILED, -error);
	else
		admit_accept(engine->call.partner, caller->connreq, &caller->hello, &caller->key,
			     (struct iovec){(void *)data, min_size(length, CONNECTION_DATA_SIZE)});
	engine_unlock(engine);
	free(caller);
	return error;
}

int engine_shutdown(struct engine *engine)
{
	engine_lock(engine);

	bool first = !engine->shutting_down;

	engine->shutting_down = true;
	engine_unlock(engine);
	if (!first)
		return 0;
	linger_engine(engine);
	engine_lock(engine);
	if (engine->call.partner)
		session_end(engine->call.partner, FI_ECANCELED);
	engine->shutting_down = false;
	engine_unlock(engine);
	return 0;
}
