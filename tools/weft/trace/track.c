/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps only what is under way, so that memory does not grow with the length of a trace. */
#include "weft/trace/track.h"

#include <stdlib.h>

#include "weft/output.h"

#define X(name, text)                                                                        \
	_Static_assert(TRACE_##name##_POST - TRACE_SEND_POST == KIND_##name, "kinds follow " \
									     "posts");
OPERATION_KINDS(X)
#undef X

void track_open(struct trace *trace)
{
	pool_open(&trace->operations, sizeof(struct operation));
	pool_open(&trace->messages, sizeof(struct message));
}

static void *take(struct pool *pool)
{
	void *object = pool_get(pool);

	if (!object)
		exit(fail("out of memory"));
	return object;
}

static void forget_receive(const struct step *step)
{
	struct hash *receives = &step->origin.process->receives;

	if (hash_find(receives, step->event.operation) == step->operation)
		hash_remove(receives, step->event.operation);
}

static void post(struct trace *trace, struct step *step)
{
	const struct fi_weft_event *event = &step->event;

	/* Receives of no endpoint are discarded unseen when their shared context closes. */
	step->id_in_use = step->operation && event->endpoint;
	if (!step->operation)
		step->operation = take(&trace->operations);
	*step->operation = (struct operation){.posted = step->origin,
					      .endpoint = step->endpoint,
					      .peer = step->peer,
					      .tag = event->tag,
					      .size = event->size,
					      .kind = event->type - TRACE_SEND_POST,
					      .tagged = event->number};
	hash_put(&step->endpoint->operations, event->operation, step->operation);
	if (event->type == TRACE_RECEIVE_POST)
		hash_put(&step->origin.process->receives, event->operation, step->operation);
	else if (step->id_in_use)
		forget_receive(step);
}

static struct message *make_message(struct trace *trace, const struct fi_weft_event *event)
{
	struct message *message = take(&trace->messages);

	*message =
		(struct message){.tag = event->tag, .size = event->size, .ordinal = event->number};
	return message;
}

/* Of those that will not arrive, the first is kept as evidence. */
static void depart(struct trace *trace, struct step *step, struct channel *channel)
{
	const struct channel_end *receiver = &channel->receiver;
	uint32_t ordinal = step->event.number;

	if ((!channel_end_has(receiver, ordinal) &&
	     ordinal != (uint32_t)(receiver->first + receiver->count)) ||
	    hash_find(&channel->in_flight, ordinal))
		return;

	struct message *message = make_message(trace, &step->event);

	message->sent = step->origin;
	message->send_id = step->event.operation;
	message->posted = step->operation ? step->operation->posted.time : step->origin.time;
	hash_put(&channel->in_flight, ordinal, message);
}

static void arrive(struct trace *trace, struct step *step, struct channel *channel)
{
	uint32_t ordinal = step->event.number;

	step->message = hash_remove(&channel->in_flight, ordinal);
	if (!step->message)
		step->message = make_message(trace, &step->event);
	step->message->arrived = step->event.time;
	step->message->older = hash_find(&step->peer->arrived, ordinal);
	hash_put(&step->peer->arrived, ordinal, step->message);
}

/* The oldest with the event's tag, or else the newest. */
static void match(struct step *step)
{
	struct hash *arrived = &step->peer->arrived;
	struct message *newest = hash_find(arrived, step->event.number);
	struct message **found = &newest;

	if (!newest)
		return;
	for (struct message **link = &newest; *link; link = &(*link)->older)
		if ((*link)->tag == step->event.tag)
			found = link;
	step->message = *found;
	*found = step->message->older;
	if (newest)
		hash_put(arrived, step->event.number, newest);
	else
		hash_remove(arrived, step->event.number);
}

static void track_message(struct trace *trace, struct step *step)
{
	switch (step->event.type) {
	case TRACE_MESSAGE_OUT:
		depart(trace, step, step->peer->out);
		break;
	case TRACE_MESSAGE_IN:
		arrive(trace, step, step->peer->in);
		break;
	case TRACE_UNEXPECTED:
		step->message = hash_find(&step->peer->arrived, step->event.number);
		if (step->message)
			step->message->unexpected = true;
		break;
	case TRACE_MATCH:
		match(step);
		break;
	default:
		break;
	}
}

bool message_holds_sender(const struct message *message, const struct peer *peer)
{
	const struct operation *send =
		peer->remote ? hash_find(&peer->remote->operations, message->send_id) : NULL;

	return send && send->posted.time == message->posted;
}

void track_begin(struct trace *trace, struct step *step)
{
	unsigned int type = step->event.type;
	bool starts = type == TRACE_MESSAGE_OUT || type == TRACE_MATCH;

	if (is_post(type) || is_completion(type) || starts || type == TRACE_ANY_TAG ||
	    type == TRACE_ACCESS_STREAM)
		step->operation = hash_find(&step->endpoint->operations, step->event.operation);
	/* With a shared receive context, another endpoint may finish what one has posted. */
	if (!step->operation && (is_completion(type) || type == TRACE_MATCH))
		step->operation = hash_find(&step->origin.process->receives, step->event.operation);
	if (is_post(type))
		post(trace, step);
	if (type == TRACE_ANY_TAG && step->operation)
		step->operation->any_tag = true;
	if (starts && step->operation)
		step->operation->started = true;
	if (step->peer)
		track_message(trace, step);
}

void track_end(struct trace *trace, struct step *step)
{
	if (step->event.type == TRACE_MATCH && step->message)
		pool_put(&trace->messages, step->message);
	if (is_completion(step->event.type) && step->operation) {
		forget_receive(step);
		hash_remove(&step->operation->endpoint->operations, step->event.operation);
		pool_put(&trace->operations, step->operation);
	}
}
