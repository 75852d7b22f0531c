/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scripted link's dials, answers and breaks, and an idle stand-in for the inlined link. */
#include <errno.h>
#include <stdlib.h>

#include "link/inline.h"
#include "scripted.h"

struct script script;
static struct link_rdma rdma;

static struct side *side_at(const struct address *address)
{
	return &script.sides[address->port - 1];
}

static int open_device(const struct address *address, struct link_device **device)
{
	*device = &side_at(address)->device;
	return 0;
}

static void close_device(struct link_device *device)
{
}

static int open_listener(const struct address *name, struct link_listener **listener)
{
	side_at(name)->listening = true;
	*listener = &side_at(name)->listener;
	return 0;
}

static void close_listener(struct link_listener *listener)
{
	container_of(listener, struct side, listener)->listening = false;
}

static struct wire *find_dial(int side)
{
	list_for_each (&script.wires, struct wire, wire, node)
		if (wire->stage == WIRE_DIALLED && wire->dialler != side)
			return wire;
	return NULL;
}

static struct link_connreq *next_connreq(struct link_listener *listener)
{
	struct wire *wire = find_dial(listener->descriptor / 2);

	if (!wire)
		return NULL;
	wire->stage = WIRE_HEARD;
	return &wire->connreq;
}

static struct wire *answer(struct link_connreq *connreq, enum link_event_type type,
			   const void *words)
{
	struct wire *wire = container_of(connreq, struct wire, connreq);

	wire->stage = WIRE_ANSWERED;
	wire->answer.type = type;
	memcpy(wire->answer.answer, words, LINK_ANSWER_SIZE);
	return wire;
}

static void reject(struct link_connreq *connreq, const void *words)
{
	answer(connreq, LINK_REJECTED, words);
}

static int open_link(struct link_device *device, struct trace_subject subject, struct link **link)
{
	*link = &container_of(device, struct side, device)->link;
	return 0;
}

static void close_link(struct link *link)
{
}

static void leave_wire(struct end *end)
{
	if (end->wire) {
		end->wire->ends[end->side] = NULL;
		end->wire->cut = true;
	}
	end->wire = NULL;
	end->open = end->resumed = end->broken = end->refused = false;
}

static bool has_answer(const struct end *end)
{
	return end && end->wire && !end->open && end->wire->stage == WIRE_ANSWER_ARRIVED;
}

static bool next_event(struct link *link, struct link_event *event)
{
	struct side *side = side_of(link);
	struct end *end = side->end;

	side->signalled = false;
	if (has_answer(end)) {
		*event = end->wire->answer;
		end->open = event->type == LINK_ACCEPTED;
		end->wire->stage = end->open ? WIRE_ESTABLISHED : WIRE_DISUSED;
		/* The acceptor can send from now on. */
		script.sides[!end->side].completed = true;
	} else if (end && end->broken && list_empty(&end->arrived) && list_empty(&end->results)) {
		*event = (struct link_event){.type = LINK_BROKEN, .error = -ECONNRESET};
	} else {
		return false;
	}
	narrate("link %d: event %d", end->side, event->type);
	event->owner = end->connection.owner;
	if (event->type != LINK_ACCEPTED)
		leave_wire(end);
	return true;
}

bool link_is_readable(int descriptor)
{
	struct side *side = &script.sides[descriptor / 2];

	if (descriptor == side->listener.descriptor)
		return find_dial(descriptor / 2);
	if (side->armed && side->completed) {
		side->armed = false;
		side->signalled = true;
	}
	return side->signalled || has_answer(side->end) || (side->end && side->end->broken);
}

static bool arm(struct link *link)
{
	side_of(link)->armed = true;
	return !link->type->poll(link);
}

static int open_connection(struct link *link, void *owner, struct trace_subject subject,
			   struct connection **connection)
{
	struct side *side = side_of(link);
	struct end *end = malloc(sizeof(*end));

	if (!end || side->end)
		fail("contract", "a second connection to the one peer");
	*end = (struct end){.connection = {link->type, link->type->kind,
					   link->type->rdma ? REACH_RDMA : REACH_NONE, owner},
			    .side = (int)(side - script.sides),
			    .out = LIST_INITIALIZER(end->out),
			    .run = LIST_INITIALIZER(end->run),
			    .doubted = LIST_INITIALIZER(end->doubted),
			    .results = LIST_INITIALIZER(end->results),
			    .arrived = LIST_INITIALIZER(end->arrived)};
	side->end = end;
	*connection = &end->connection;
	return 0;
}

static void close_connection(struct connection *connection)
{
	struct end *end = end_of(connection);

	leave_wire(end);
	transport_discard(end);
	script.sides[end->side].end = NULL;
	free(end);
}

static void join_wire(struct end *end, struct wire *wire)
{
	if (end->wire)
		fail("contract", "a connection that is not idle is dialled or accepted");
	wire->ends[end->side] = end;
	end->wire = wire;
}

static int dial(struct connection *connection, const struct address *from, const struct address *to,
		const void *words)
{
	if (!side_at(to)->listening)
		return -ECONNREFUSED;

	struct end *end = end_of(connection);
	struct wire *wire = malloc(sizeof(*wire));

	if (!wire)
		return -ENOMEM;
	narrate("link %d: dials", end->side);
	*wire = (struct wire){.connreq = {.type = connection->type, .from = *from},
			      .dialler = end->side};
	wire->connreq.from.port = 0;
	memcpy(wire->connreq.words, words, LINK_CONNREQ_SIZE);
	list_append(&script.wires, &wire->node);
	join_wire(end, wire);
	return 0;
}

static int accept_dial(struct connection *connection, struct link_connreq *connreq,
		       const void *words)
{
	narrate("link %d: accepts", end_of(connection)->side);
	join_wire(end_of(connection), answer(connreq, LINK_ACCEPTED, words));
	end_of(connection)->open = true;
	return 0;
}

static void abandon_dial(struct connection *connection)
{
	leave_wire(end_of(connection));
}

static void disconnect(struct connection *connection)
{
	end_of(connection)->wire->cut = true;
}

static uint64_t cursor(struct connection *connection)
{
	return end_of(connection)->frames_arrived;
}

static bool resume(struct connection *connection, uint64_t arrived)
{
	struct end *end = end_of(connection);

	end->resumed = arrived == end->frames_delivered;
	if (end->resumed)
		transport_resume(end);
	return end->resumed;
}

/* Every cut is noticed in the end. */
static void probe(struct connection *connection)
{
}

static bool step(struct end *end)
{
	struct wire *wire = end ? end->wire : NULL;

	if (!wire || end->broken)
		return false;
	if (!end->open) {
		if (wire->stage != WIRE_ANSWERED)
			return false;
		wire->stage = WIRE_ANSWER_ARRIVED;
	} else if (wire->cut) {
		narrate("link %d: notices the cut", end->side);
		transport_break(end);
	} else {
		return transport_step(end);
	}
	return true;
}

bool link_step(void)
{
	int first = (int)draw(SIDES);

	return step(script.sides[first].end) || step(script.sides[!first].end);
}

void link_cut(void)
{
	struct end *end = script.sides[draw(SIDES)].end;

	if (end && end->open) {
		narrate("the wire is cut");
		end->wire->cut = true;
	}
}

bool link_loses_writes(void)
{
	return !script.learns_fates;
}

static struct link_type scripted_type = {
	.name = "scripted",
	.kind = LINK_INLINED + 1,
	.device_open = open_device,
	.device_close = close_device,
	.listener_open = open_listener,
	.listener_close = close_listener,
	.next_connreq = next_connreq,
	.reject = reject,
	.open = open_link,
	.close = close_link,
	.next_event = next_event,
	.arm = arm,
	.connection_open = open_connection,
	.connection_close = close_connection,
	.dial = dial,
	.accept = accept_dial,
	.abandon_dial = abandon_dial,
	.disconnect = disconnect,
	.cursor = cursor,
	.resume = resume,
	.probe = probe,
};

void link_reset(void)
{
	static const size_t eager_limits[] = {0, 100, 16 * KIB};

	script = (struct script){.wires = LIST_INITIALIZER(script.wires),
				 .frames_max = 1 + draw(12),
				 .transfers_max = 1 + draw(8),
				 .transfer_length_max = one_in(4) ? 200 : SIZE_MAX,
				 .learns_fates = one_in(2)};
	scripted_type.traits = (struct link_traits){
		.resumes = true, .eager_max = eager_limits[draw(ARRAY_SIZE(eager_limits))]};
	scripted_type.rdma = one_in(8) ? NULL : &rdma;
	transport_describe(&scripted_type, &rdma);
	memory_reset(&rdma);
	for (int i = 0; i < SIDES; i++)
		script.sides[i] = (struct side){.device = {&scripted_type},
						.listener = {&scripted_type, 2 * i},
						.link = {&scripted_type, 2 * i + 1}};
}

void link_check_closed(void)
{
	if (script.sides[0].end || script.sides[1].end)
		fail("contract", "a connection is left open");
	list_for_each_safe (&script.wires, struct wire, wire, node)
		free(wire);
	memory_check_released();
}

/* More than a schedule opens. */
#define IDLE_LINKS 16

static const struct link_type idle_type;

static int open_idle(struct link_device *device, struct trace_subject subject, struct link **link)
{
	static struct mailbox mailboxes[IDLE_LINKS];
	static struct shm_link links[IDLE_LINKS];
	static size_t next;

	next = (next + 1) % IDLE_LINKS;
	memset(&mailboxes[next], 0, offsetof(struct mailbox, groups));
	links[next] = (struct shm_link){.base = {&idle_type, -1},
					.mailbox = &mailboxes[next],
					.ready = LIST_INITIALIZER(links[next].ready)};
	*link = &links[next].base;
	return 0;
}

static bool next_idle_event(struct link *link, struct link_event *event)
{
	return false;
}

static bool arm_idle(struct link *link)
{
	return true;
}

static const struct link_type idle_type = {.kind = LINK_INLINED,
					   .traits.local = true,
					   .open = open_idle,
					   .close = close_link,
					   .next_event = next_idle_event,
					   .arm = arm_idle};

const struct link_type *const link_types[LINK_KINDS] = {[LINK_INLINED] = &idle_type,
							[LINK_INLINED + 1] = &scripted_type};

unsigned int link_kinds_allowed(bool has_rdma)
{
	return 1U << scripted_type.kind;
}
