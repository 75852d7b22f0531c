/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scripted link's dials, answers and breaks, and an idle stand-in for the inlined link. */
#include <errno.h>
#include <stdlib.h>

#include "link/inline.h"
#include "proto/lane/lane.h"
#include "scripted.h"

/* A descriptor is a side's number, and a position among its links and then its listeners. */
#define DESCRIPTORS 16
/* They come once a second, and TCP needs 1.4 s of silence. */
#define SLOW_PROBES 3

struct script script;
static struct link_rdma rdma;
static struct link_type fast_type;
static struct link_type slow_type;

static int open_device_on(const struct address *address, size_t index, struct link_device **device)
{
	*device = &script.sides[network_side_at(address)].links[index].device;
	return 0;
}

static int open_rail(const struct address *address, struct link_device *first,
		     struct link_device **device)
{
	return open_device_on(address, network_interface_at(address), device);
}

static int open_slow_device(const struct address *address, struct link_device *first,
			    struct link_device **device)
{
	return open_device_on(address, SIM_RAILS, device);
}

static void close_device(struct link_device *device)
{
}

static struct scripted_listener *listener_at(const struct link_type *type,
					     const struct address *address)
{
	struct side *side = &script.sides[network_side_at(address)];

	return &side->listeners[2 * network_interface_at(address) + (type == &slow_type)];
}

static int open_listener(const struct link_type *type, const struct address *name,
			 struct link_listener **listener)
{
	static struct scripted_listener deaf = {.listener = {&slow_type, -1}};

	if (network_is_bridge(name)) {
		*listener = &deaf.listener;
		return 0;
	}

	struct scripted_listener *opened = listener_at(type, name);
	int side = network_side_at(name);
	int descriptor = DESCRIPTORS * side + LINKS + (int)(opened - script.sides[side].listeners);

	*opened = (struct scripted_listener){{type, descriptor}, *name};
	*listener = &opened->listener;
	return 0;
}

static int open_fast_listener(const struct address *name, struct link_listener **listener)
{
	return open_listener(&fast_type, name, listener);
}

static int open_slow_listener(const struct address *name, struct link_listener **listener)
{
	return open_listener(&slow_type, name, listener);
}

static void close_listener(struct link_listener *listener)
{
	container_of(listener, struct scripted_listener, listener)->address.family = 0;
}

static bool is_passable(const struct wire *wire)
{
	return network_connects(0, wire->interfaces[0], wire->interfaces[1]);
}

static struct wire *find_dial(const struct link_listener *listener)
{
	list_for_each (&script.wires, struct wire, wire, node)
		if (wire->stage == WIRE_DIALLED && is_passable(wire) &&
		    &listener_at(wire->connreq.type, &wire->to)->listener == listener)
			return wire;
	return NULL;
}

static struct link_connreq *next_connreq(struct link_listener *listener)
{
	struct wire *wire = find_dial(listener);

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
	*link = &container_of(device, struct scripted_link, device)->link;
	return 0;
}

static void close_link(struct link *link)
{
}

static bool rests(const struct end *end)
{
	return end->wire && end->wire->retired && !end->wanted && end->error == -ECONNRESET;
}

static bool has_news(const struct end *end)
{
	return !end->over && !rests(end) &&
	       (end->error || (end->wire && !end->open && end->wire->stage == WIRE_ANSWER_ARRIVED));
}

static bool take_event(struct end *end, struct link_event *event)
{
	struct wire *wire = end->wire;

	if (!has_news(end) || !list_empty(&end->arrived) || !list_empty(&end->results))
		return false;
	*event = end->error ? (struct link_event){.type = end->open ? LINK_BROKEN : LINK_FAILED,
						  .error = end->error}
			    : wire->answer;
	event->connection = &end->connection;
	narrate("link %d: event %d (%d) on interface %d of %s", end->side, event->type,
		event->error, wire->interfaces[end->side], end->connection.type->name);
	end->over = event->type != LINK_ACCEPTED;
	wire->cut |= end->over;
	if (end->over)
		return true;
	end->open = true;
	wire->stage = WIRE_ESTABLISHED;
	/* The acceptor can send from now on. */
	if (wire->ends[!end->side])
		wire->ends[!end->side]->link->completed = true;
	return true;
}

static bool next_event(struct link *link, struct link_event *event)
{
	link_of(link)->signalled = false;
	list_for_each (&link_of(link)->ends, struct end, end, node)
		if (take_event(end, event))
			return true;
	return false;
}

bool link_is_readable(int descriptor)
{
	struct side *side = &script.sides[descriptor / DESCRIPTORS];
	int index = descriptor % DESCRIPTORS;

	if (index >= LINKS)
		return find_dial(&side->listeners[index - LINKS].listener);

	struct scripted_link *link = &side->links[index];

	if (link->armed && link->completed) {
		link->armed = false;
		link->signalled = true;
	}
	list_for_each (&link->ends, struct end, end, node)
		if (has_news(end))
			return true;
	return link->signalled;
}

static bool arm(struct link *link)
{
	link_of(link)->armed = true;
	return !link->type->poll(link);
}

static int open_connection(struct link *link, void *owner, struct trace_subject subject,
			   struct connection **connection)
{
	struct end *end = malloc(sizeof(*end));

	if (!end)
		return -ENOMEM;
	*end = (struct end){.connection = {link->type, link->type->kind,
					   link->type->rdma ? REACH_RDMA : REACH_NONE,
					   .owner = owner},
			    .link = link_of(link),
			    .side = link_of(link)->side,
			    .out = LIST_INITIALIZER(end->out),
			    .run = LIST_INITIALIZER(end->run),
			    .doubted = LIST_INITIALIZER(end->doubted),
			    .results = LIST_INITIALIZER(end->results),
			    .arrived = LIST_INITIALIZER(end->arrived)};
	list_append(&end->link->ends, &end->node);
	*connection = &end->connection;
	return 0;
}

static void close_connection(struct connection *connection)
{
	struct end *end = end_of(connection);

	if (end->wire) {
		end->wire->ends[end->side] = NULL;
		end->wire->cut = true;
		transport_discard(end);
	}
	list_remove(&end->node);
	free(end);
}

static void join_wire(struct end *end, struct wire *wire)
{
	if (end->wire)
		fail("contract", "a connection is dialled or accepted twice");
	if (end->connection.type == &fast_type &&
	    (int)end->link->device.rail != wire->interfaces[end->side])
		fail("contract", "a connection is on another rail than its address");
	wire->ends[end->side] = end;
	end->wire = wire;
}

static int dial(struct connection *connection, const struct address *from, const struct address *to,
		const void *words)
{
	struct end *end = end_of(connection);

	if (network_is_bridge(to))
		fail("contract", "a hello goes to an address of the dialler's own host");
	if (!address_equal(&listener_at(connection->type, to)->address, to))
		return -ECONNREFUSED;

	struct wire *wire = malloc(sizeof(*wire));

	if (!wire)
		return -ENOMEM;
	*wire = (struct wire){.connreq = {.type = connection->type, .from = *from},
			      .dialler = end->side,
			      .to = *to};
	wire->interfaces[end->side] = network_interface_at(from);
	wire->interfaces[!end->side] = network_interface_at(to);
	narrate("link %d: dials from %d to %d on %s", end->side, wire->interfaces[end->side],
		wire->interfaces[!end->side], connection->type->name);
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

static void notice_cut(struct end *end, int error)
{
	narrate("link %d: notices the cut", end->side);
	end->wire->cut = true;
	end->error = error;
	end->wanted |= !list_empty(&end->out) || !list_empty(&end->run);
	transport_break(end);
}

static void disconnect(struct connection *connection, bool gently)
{
	end_of(connection)->wanted = true;
	if (!end_of(connection)->error)
		notice_cut(end_of(connection), -ECONNABORTED);
}

static void probe(struct connection *connection)
{
	end_of(connection)->probes++;
}

/* An adapter gives up by itself on what it has under way. A socket only when it is probed. */
static bool is_impatient(const struct end *end)
{
	if (end->wire->stage != WIRE_ESTABLISHED)
		return true;
	if (end->connection.type == &slow_type)
		return end->probes >= SLOW_PROBES;
	return end->probes || !list_empty(&end->out) || !list_empty(&end->run);
}

static bool step_in_silence(struct end *end)
{
	bool removed = end->connection.type == &fast_type &&
		       script.sides[end->side].health[end->link->device.rail] == REMOVED;

	if (!removed && !is_impatient(end))
		return false;
	notice_cut(end, removed ? -ENODEV : -ETIMEDOUT);
	return true;
}

static bool step(struct end *end)
{
	struct wire *wire = end->wire;

	if (!wire || end->error || end->over)
		return false;
	if (!is_passable(wire))
		return step_in_silence(end);
	end->probes = 0;
	if (!end->open) {
		if (wire->stage != WIRE_ANSWERED)
			return false;
		wire->stage = WIRE_ANSWER_ARRIVED;
	} else if (wire->cut) {
		notice_cut(end, -ECONNRESET);
	} else {
		return transport_step(end);
	}
	return true;
}

/* In an order of the seed's. Stops at the first for which it returns true. */
static bool visit_ends(bool (*visit)(struct end *end))
{
	for (unsigned int i = 0, first = draw(SIDES * LINKS); i < SIDES * LINKS; i++) {
		unsigned int index = (first + i) % (SIDES * LINKS);

		list_for_each (&script.sides[index % SIDES].links[index / SIDES].ends, struct end,
			       end, node)
			if (visit(end))
				return true;
	}
	return false;
}

bool link_step(void)
{
	return visit_ends(step);
}

/* A lane that is retired before it has opened costs a probe's interval, and may again and again. */
static bool may_retire(const struct end *end)
{
	const struct lanes *lanes = ((const struct peer *)end->connection.owner)->lanes;
	const struct lane *lane = lanes ? lane_by_connection(lanes, &end->connection) : NULL;

	if (end->connection.joining)
		return false;
	if (lane && lane->state == LANE_JOINING)
		fail("contract", "a lane may be retired before it has opened");
	return end->connection.type == &fast_type && end->wire->stage == WIRE_ESTABLISHED;
}

static bool cut(struct end *end)
{
	if (!end->open || end->wire->cut)
		return false;
	end->wire->retired = may_retire(end) && one_in(2);
	/* A side that is slow to agree sees an ordinary break. */
	end->wanted = one_in(4);
	narrate("a wire is %s", end->wire->retired ? "retired" : "cut");
	return end->wire->cut = true;
}

void link_cut(void)
{
	visit_ends(cut);
}

bool link_loses_writes(void)
{
	return !script.learns_fates;
}

static struct link_type describe(const char *name, enum link_kind kind)
{
	static const size_t eager_limits[] = {0, 0, 8, 100, 16 * KIB};
	struct link_type type = {
		.name = name,
		.kind = kind,
		.traits = {.resumes = true,
			   .eager_max = eager_limits[draw(ARRAY_SIZE(eager_limits))],
			   .framed_max = eager_limits[draw(ARRAY_SIZE(eager_limits))]},
		.device_close = close_device,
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
		.disconnect = disconnect,
		.probe = probe,
	};

	transport_describe(&type, &rdma);
	return type;
}

void link_reset(void)
{
	script = (struct script){.wires = LIST_INITIALIZER(script.wires),
				 .frames_max = 1 + draw(12),
				 .transfers_max = 1 + draw(8),
				 .transfer_length_max = one_in(4) ? 200 : SIZE_MAX,
				 .learns_fates = one_in(2)};
	fast_type = describe("the fast link", LINK_INLINED + 1);
	fast_type.device_open = open_rail;
	fast_type.listener_open = open_fast_listener;
	fast_type.rdma = &rdma;
	slow_type = describe("the slow link", LINK_INLINED + 2);
	slow_type.device_open = open_slow_device;
	slow_type.listener_open = open_slow_listener;
	script.kinds = (one_in(12) ? 0 : 1U << fast_type.kind);
	script.kinds |= script.kinds && one_in(2) ? 0 : 1U << slow_type.kind;
	memory_reset(&rdma);
	network_draw();
	for (int side = 0; side < SIDES; side++) {
		for (int i = 0; i < LINKS; i++) {
			struct scripted_link *link = &script.sides[side].links[i];
			const struct link_type *type = i < SIM_RAILS ? &fast_type : &slow_type;

			*link = (struct scripted_link){
				.link = {.type = type, .descriptor = DESCRIPTORS * side + i},
				.device = {type, i % SIM_RAILS},
				.side = side,
				.ends = LIST_INITIALIZER(link->ends)};
		}
	}
}

static bool is_any(struct end *end)
{
	return true;
}

void link_check_closed(void)
{
	if (visit_ends(is_any))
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
	links[next] = (struct shm_link){.base = {.type = &idle_type, .descriptor = -1},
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
							[LINK_INLINED + 1] = &fast_type,
							[LINK_INLINED + 2] = &slow_type};

unsigned int link_kinds_allowed(bool has_rdma)
{
	return script.kinds & ~(has_rdma ? 0 : 1U << fast_type.kind);
}
