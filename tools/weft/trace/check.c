/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Holds each event to the protocol's guarantees, and stops at the first that breaks one. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "weft/output.h"
#include "weft/trace/replay.h"
#include "weft/trace/views.h"

/* A stream gets one thread's full buffer at once, and another's events some 100 ms later. */
#define RAGGED_END (250 * MILLISECOND)

/* The next number that is due. It is unknown where a trace has lost its session's beginning. */
struct sequence {
	uint32_t next;
	bool known;
};

struct conversation {
	struct sequence messages_out;
	struct sequence messages_in;
};

struct packets {
	struct sequence out;
	struct sequence in;
};

struct check {
	struct trace *trace;
	struct conversation *conversations; /* of each peer */
	size_t peer_count;
	struct hash packets; /* by peer and connection */
	struct hash buffers; /* by endpoint, queues and number: one of buffer_states */
	uint64_t messages;
	uint64_t operations;
	uint64_t buffer_returns;
	char *fault;
};

static char buffer_states[2];
#define BUFFER_POSTED (&buffer_states[0])
#define BUFFER_RETURNED (&buffer_states[1])

static char *check_order(struct sequence *sequence, uint32_t number, uint32_t mask,
			 const char *what)
{
	uint32_t due = sequence->known ? sequence->next & mask : number;

	*sequence = (struct sequence){number + 1, true};
	if (number == due)
		return NULL;
	return format_text("%s %u comes where %u is due: one is %s", what, number, due,
			   ((number - due) & mask) > mask / 2 ? "repeated"
							      : "lost or out of order");
}

static bool is_whole(const struct process *process)
{
	return process->has_start && process->has_end;
}

/* Whether some thread's events before that time may not have reached the file. */
static bool is_ragged(const struct process *process, uint64_t time)
{
	return !process->has_end && !(process->header.flags & TRACE_FLAG_FLIGHT) &&
	       time + RAGGED_END > host_time(process->host, process->last_ticks);
}

static char *check_arrival(const struct step *step)
{
	const struct fi_weft_event *event = &step->event;
	const struct message *message = step->message;
	const struct channel_end *sender = &step->peer->in->sender;

	if (message->sent.process && (message->size != event->size || message->tag != event->tag))
		return format_text("message %u was sent with %" PRIu64 " bytes and tag 0x%" PRIx64,
				   event->number, message->size, message->tag);
	if (message->sent.process ||
	    (sender->peer && is_ragged(sender->peer->endpoint->process, event->time)))
		return NULL;
	if (channel_end_has(sender, event->number))
		return format_text("message %u arrives before it is sent", event->number);
	if (sender->peer && is_whole(sender->peer->endpoint->process))
		return format_text("message %u was never sent", event->number);
	return NULL;
}

static char *check_packet_out(struct sequence *sequence, const struct fi_weft_event *event)
{
	if (event->tag > TRACE_UNACKNOWLEDGED_MAX)
		return format_text("more than %d packets are unacknowledged",
				   TRACE_UNACKNOWLEDGED_MAX);
	return check_order(sequence, event->number, UINT16_MAX, "packet");
}

/* Where the trace names no connection, packets are numbered by session. */
static struct packets *packets_of(struct check *check, const struct step *step)
{
	uint32_t connection = (uint32_t)step->event.operation;
	uint64_t key = (uint64_t)step->peer->index << 32 | connection;
	struct packets *packets = hash_find(&check->packets, key);

	if (!packets) {
		packets = allocate(1, sizeof(*packets));
		packets->out.known = packets->in.known =
			connection && step->origin.process->has_start;
		hash_put(&check->packets, key, packets);
	}
	return packets;
}

static char *check_conversation(struct check *check, const struct step *step)
{
	struct conversation *conversation = &check->conversations[step->peer->index];
	const struct fi_weft_event *event = &step->event;
	const struct sequence first = {0, true};
	char *fault;

	switch (event->type) {
	case TRACE_SESSION_BEGIN:
		*conversation = (struct conversation){first, first};
		*packets_of(check, step) = (struct packets){first, first};
		return NULL;
	case TRACE_MESSAGE_OUT:
		return check_order(&conversation->messages_out, event->number, UINT32_MAX,
				   "message");
	case TRACE_MESSAGE_IN:
		check->messages += step->message->sent.process != NULL;
		fault = check_order(&conversation->messages_in, event->number, UINT32_MAX,
				    "message");
		/* Without their sessions, the two ends of a restarted conversation may not pair. */
		return fault || !check->trace->sessions_known ? fault : check_arrival(step);
	case TRACE_MATCH:
		if (step->message || !step->origin.process->has_start)
			return NULL;
		return format_text("message %u is matched twice, or never arrived", event->number);
	case TRACE_PACKET_OUT:
		return check_packet_out(&packets_of(check, step)->out, event);
	case TRACE_PACKET_IN:
		return check_order(&packets_of(check, step)->in, event->number, UINT16_MAX,
				   "packet");
	default:
		return NULL;
	}
}

static char *check_buffer(struct check *check, const struct step *step)
{
	uint64_t key = hash_mix((uint64_t)step->endpoint->index << 32 ^ step->event.operation) +
		       step->event.number;
	const char *state = hash_find(&check->buffers, key);
	bool post = step->event.type == TRACE_BUFFER_POST;

	hash_put(&check->buffers, key, post ? BUFFER_POSTED : BUFFER_RETURNED);
	check->buffer_returns += !post;
	if (post && state == BUFFER_POSTED)
		return format_text("buffer %u is posted twice", step->event.number);
	if (!post && (state ? state == BUFFER_RETURNED : step->origin.process->has_start))
		return format_text("buffer %u completes without being posted", step->event.number);
	return NULL;
}

static char *find_fault(struct check *check, const struct step *step)
{
	unsigned int type = step->event.type;

	if (step->origin.process->header.lost || is_ragged(step->origin.process, step->origin.time))
		return NULL;
	if (step->id_in_use)
		return format_text("an operation with this id is still in flight");
	if (is_completion(type) && !step->operation && step->origin.process->has_start)
		return format_text("the operation completes twice, or was never posted");
	check->operations += is_completion(type);
	if (type == TRACE_BUFFER_POST || type == TRACE_BUFFER_RETURN)
		return check_buffer(check, step);
	if (step->peer && step->peer->index < check->peer_count)
		return check_conversation(check, step);
	return NULL;
}

static void blame(struct check *check, const struct origin *origin, const char *type,
		  const struct peer *peer, char *fault)
{
	check->fault = format_text("%s, byte %" PRIu64 ": %s of %s%s%s at %" PRIu64 " ns: %s",
				   origin->process->path, origin->offset, type,
				   origin->process->label, peer ? " with " : "",
				   peer ? peer_label(peer) : "", origin->time, fault);
	free(fault);
}

static bool check_step(const struct step *step, void *argument)
{
	char *fault = find_fault(argument, step);

	if (fault)
		blame(argument, &step->origin, trace_type_name(step->event.type), step->peer,
		      fault);
	return !fault;
}

/* A receive may wait for ever; nothing else may. */
static const struct operation *first_unfinished(const struct trace *trace)
{
	const struct operation *first = NULL;

	vector_for_each (&trace->endpoints, struct endpoint, endpoint) {
		hash_for_each (&endpoint->operations, slot) {
			const struct operation *operation = slot->value;

			if (operation->kind != KIND_RECEIVE && !endpoint->process->header.lost &&
			    (!first || operation->posted.time < first->posted.time))
				first = operation;
		}
	}
	return first;
}

static const struct message *first_lost(const struct trace *trace, const struct peer **peer)
{
	const struct message *first = NULL;

	hash_for_each (&trace->channels, entry) {
		const struct channel *channel = entry->value;

		if (channel->failed || !channel->receiver.peer ||
		    !is_whole(channel->receiver.peer->endpoint->process))
			continue;
		hash_for_each (&channel->in_flight, slot) {
			const struct message *message = slot->value;

			if (!first || message->sent.time < first->sent.time) {
				first = message;
				*peer = channel->sender.peer;
			}
		}
	}
	return first;
}

static void check_finish(struct check *check)
{
	const struct operation *operation = first_unfinished(check->trace);
	const struct peer *peer = NULL;
	const struct message *message = first_lost(check->trace, &peer);

	if (operation && (!message || operation->posted.time < message->sent.time))
		blame(check, &operation->posted, trace_type_name(TRACE_SEND_POST + operation->kind),
		      operation->peer,
		      format_text("the %s never completes", kind_names[operation->kind]));
	else if (message)
		blame(check, &message->sent, trace_type_name(TRACE_MESSAGE_OUT), peer,
		      format_text("message %u never arrives", message->ordinal));
}

bool trace_check(struct trace *trace, bool must_finish, FILE *file)
{
	struct check check = {.trace = trace, .peer_count = trace->peers.count};

	check.conversations = allocate(check.peer_count, sizeof(*check.conversations));

	bool played = trace_replay(trace, check_step, &check);

	if (played && must_finish)
		check_finish(&check);
	if (check.fault) {
		text_print(file, check.fault, 0);
		print(file, "\n");
	} else if (played) {
		print(file,
		      "ok: %" PRIu64 " events; %" PRIu64 " messages seen at both ends, %" PRIu64
		      " completions, %" PRIu64 " buffers returned\n",
		      trace->events, check.messages, check.operations, check.buffer_returns);
	}
	played &= !check.fault;
	free(check.fault);
	free(check.conversations);
	hash_for_each (&check.packets, slot)
		free(slot->value);
	hash_clear(&check.packets);
	hash_clear(&check.buffers);
	return played;
}
