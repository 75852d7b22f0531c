/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scripted links' frames and transfers: all that link.h allows to happen to them. */
#include <stdlib.h>

#include "memory/range.h"
#include "scripted.h"

/* Writes that an adapter has taken, and that the processor cannot yet see. */
static struct list landing = LIST_INITIALIZER(landing);

static struct item *make_item(size_t length)
{
	struct item *item = malloc(sizeof(*item) + length);

	if (!item)
		fail("contract", "out of memory");
	*item = (struct item){.length = length};
	return item;
}

static struct item *first_of(struct list *items)
{
	return list_empty(items) ? NULL : list_first(items, struct item, node);
}

static void move_to(struct list *items, struct item *item)
{
	list_remove(&item->node);
	list_append(items, &item->node);
}

static void free_all(struct list *items)
{
	list_for_each_safe (items, struct item, item, node)
		free(item);
	list_init(items);
}

static void note_completion(const struct end *end)
{
	end->link->completed = true;
}

static bool may_send(const struct end *end)
{
	return end->open && !end->error && end->wire->stage == WIRE_ESTABLISHED;
}

static bool wants_to_send(struct end *end)
{
	end->wanted |= end->error != 0;
	return may_send(end);
}

static void release_held(struct end *end)
{
	for (struct list *node = end->out.previous; node != &end->out; node = node->previous) {
		struct item *item = container_of(node, struct item, node);

		if (!item->held)
			break;
		item->held = false;
	}
}

static void enqueue(struct end *end, struct item *item, bool more)
{
	item->held = more;
	if (!more)
		release_held(end);
	list_append(&end->out, &item->node);
}

static void *reserve(struct connection *connection, size_t length)
{
	struct end *end = end_of(connection);

	if (end->reserved || !length || length > LINK_FRAME_MAX)
		fail("contract", "a reservation of %zu bytes, or a second one", length);
	if (!wants_to_send(end) || end->frames_out == script.frames_max)
		return NULL;
	end->reserved = make_item(length);
	return end->reserved->bytes;
}

static bool commit(struct connection *connection, size_t length, bool more)
{
	struct end *end = end_of(connection);

	if (!end->reserved || end->reserved->length != length)
		fail("contract", "%zu bytes are committed that were not reserved", length);
	narrate("link %d: frame of type %u", end->side, end->reserved->bytes[0]);
	enqueue(end, end->reserved, more);
	end->reserved = NULL;
	end->frames_out++;
	return more;
}

static size_t start_transfer(struct connection *connection, const struct transfer *transfer)
{
	struct end *end = end_of(connection);
	size_t length = min_size(transfer->length, script.transfer_length_max);

	if (!wants_to_send(end) || end->transfers == script.transfers_max)
		return 0;

	struct item *item = make_item(transfer->write ? length : 0);

	narrate("link %d: %s of %zu bytes", end->side,
		transfer->flush	  ? "flush"
		: transfer->write ? "write"
				  : "read",
		length);
	item->transfer = *transfer;
	item->transfer.length = length;
	item->result = (struct transfer_result){transfer->token, 0, TRANSFER_NOT_RUN};
	enqueue(end, item, transfer->more);
	end->transfers++;
	return length;
}

static void push(struct link *link)
{
	list_for_each (&link_of(link)->ends, struct end, end, node)
		release_held(end);
}

static bool is_drained(struct connection *connection)
{
	release_held(end_of(connection));
	return list_empty(&end_of(connection)->out);
}

/* The first with frames, or else with results, to be taken. */
static struct end *first_with(struct link *link, bool results)
{
	list_for_each (&link_of(link)->ends, struct end, end, node)
		if (!list_empty(results ? &end->results : &end->arrived))
			return end;
	return NULL;
}

static bool poll_link(struct link *link)
{
	bool completed = link_of(link)->completed;

	/* A completion that came while the link was armed has raised its event by now. */
	link_is_readable(link->descriptor);
	link_of(link)->completed = false;
	return completed || first_with(link, false) || first_with(link, true);
}

static bool peek(struct link *link, struct frame *frame)
{
	struct end *end = first_with(link, false);
	struct item *item = end ? first_of(&end->arrived) : NULL;

	if (item)
		*frame = (struct frame){end->connection.owner, item->bytes, item->length};
	return item;
}

static void consume(struct link *link)
{
	struct end *end = first_with(link, false);
	struct end *far = end->wire->ends[!end->side];
	struct item *item = first_of(&end->arrived);

	list_remove(&item->node);
	free(item);
	if (far) {
		far->frames_out--;
		note_completion(far);
	}
}

static bool next_result(struct link *link, struct transfer_result *result)
{
	struct end *end = first_with(link, true);
	struct item *item = end ? first_of(&end->results) : NULL;

	if (!item)
		return false;
	narrate("link %d: result %d, of %zu bytes", end->side, item->result.status,
		item->result.length);
	*result = item->result;
	list_remove(&item->node);
	free(item);
	end->transfers--;
	return true;
}

static uint64_t cursor(struct connection *connection)
{
	if (!end_of(connection)->over)
		fail("contract", "a cursor is asked for before its connection has ended");
	return end_of(connection)->arrivals;
}

static bool settle(struct connection *connection, uint64_t arrivals)
{
	struct end *end = end_of(connection);
	struct end *far = end->wire->ends[!end->side];

	if (!end->over || arrivals != end->delivered || (far && far->open && !far->over))
		fail("contract", "a connection is settled too soon, or with a wrong cursor");
	list_splice(&end->results, &end->doubted);
	return true;
}

static bool next_unarrived(struct connection *connection, struct frame *frame)
{
	struct end *end = end_of(connection);

	free(end->unarrived);
	end->unarrived = first_of(&end->out);
	if (!end->unarrived)
		return false;
	list_remove(&end->unarrived->node);
	*frame = (struct frame){connection->owner, end->unarrived->bytes, end->unarrived->length};
	return true;
}

void transport_describe(struct link_type *type, struct link_rdma *rdma)
{
	type->poll = poll_link;
	type->peek = peek;
	type->consume = consume;
	type->push = push;
	type->drained = is_drained;
	type->cursor = cursor;
	type->settle = settle;
	type->next_unarrived = next_unarrived;
	type->reserve = reserve;
	type->commit = commit;
	rdma->transfer = start_transfer;
	rdma->next_result = next_result;
}

/* Those that have come over one wire; with NULL, all. */
static void land(const struct wire *wire)
{
	list_for_each_safe (&landing, struct item, item, node) {
		if (wire && item->wire != wire)
			continue;
		memcpy((void *)item->transfer.remote, item->bytes, item->length);
		list_remove(&item->node);
		free(item);
	}
}

void transport_land_writes(void)
{
	land(NULL);
}

/* The reference expects an access to come after a write that has completed, at any level. */
static bool would_pass_a_write(const struct wire *wire, const struct transfer *transfer)
{
	list_for_each (&landing, struct item, item, node)
		if (item->wire != wire &&
		    range_overlaps(range_of((void *)transfer->remote, transfer->length),
				   range_of((void *)item->transfer.remote, item->length)))
			return true;
	return false;
}

/* The adapters read the local buffer as late as they may. */
static void run_transfer(struct end *end, struct item *item)
{
	struct transfer *transfer = &item->transfer;
	struct end *far = end->wire->ends[!end->side];
	size_t length = transfer->length;

	move_to(&end->run, item);
	if (!memory_allows(&far->link->device, transfer)) {
		item->result.status = TRANSFER_REFUSED;
		end->refused = end->wire->cut = true;
		return;
	}
	if (would_pass_a_write(end->wire, transfer))
		land(NULL);
	if (!transfer->write) {
		land(end->wire);
		memcpy(transfer->local, (void *)transfer->remote, length);
	} else {
		if (one_in(64)) {
			length = draw(length);
			end->wire->cut = true;
		}

		struct item *write = make_item(length);

		write->transfer = *transfer;
		write->wire = end->wire;
		end->delivered++;
		far->arrivals++;
		memcpy(write->bytes, transfer->local, length);
		list_append(&landing, &write->node);
	}
	item->result.length = length;
	item->result.status = length == transfer->length ? TRANSFER_DONE : TRANSFER_NOT_RUN;
}

bool transport_step(struct end *end)
{
	struct item *item = may_send(end) ? first_of(&end->out) : NULL;
	struct end *far = end->wire->ends[!end->side];

	if (item && item->held)
		item = NULL;
	if (!list_empty(&end->run) && (!item || one_in(2))) {
		move_to(&end->results, first_of(&end->run));
		note_completion(end);
	} else if (!item) {
		return false;
	} else if (item->transfer.length) {
		run_transfer(end, item);
	} else {
		/* A receive's completion follows the writes before it. */
		land(end->wire);
		move_to(&far->arrived, item);
		end->delivered++;
		far->arrivals++;
		note_completion(far);
	}
	return true;
}

void transport_break(struct end *end)
{
	struct list caught = LIST_INITIALIZER(caught);

	/* A refusal acknowledges all before it, and tells that nothing behind it has run. */
	list_splice(end->refused ? &end->results : &caught, &end->run);
	list_for_each_safe (&end->out, struct item, item, node)
		if (item->transfer.length)
			move_to(end->refused ? &end->results : &caught, item);
	list_for_each (&caught, struct item, item, node) {
		if (!item->transfer.write)
			item->result =
				(struct transfer_result){item->result.token, 0, TRANSFER_NOT_RUN};
		else if (!script.learns_fates)
			item->result =
				(struct transfer_result){item->result.token, 0, TRANSFER_UNKNOWN};
	}
	list_splice(script.learns_fates ? &end->doubted : &end->results, &caught);
	land(end->wire);
	note_completion(end);
}

void transport_discard(struct end *end)
{
	struct list *lists[] = {&end->out, &end->run, &end->doubted, &end->results, &end->arrived};

	land(end->wire);
	free(end->unarrived);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		free_all(lists[i]);
}
