/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Holds each completion, and the memory, to what the plan says. */
#include "plan.h"

static int number_of(int side, const struct operation *operation)
{
	return (int)(operation - plan.sides[side].operations);
}

static struct exposed *target_of(int side, const struct operation *operation)
{
	return &plan.sides[!side].regions[operation->region];
}

/* Atomics add words. Bytes in doubt put their whole words in doubt, since they carry. */
static bool agree(const struct exposed *target, size_t offset, const uint8_t *got,
		  const uint8_t *expected, size_t length)
{
	static const uint8_t certain[8];

	if (!memcmp(got, expected, length))
		return true;
	for (size_t i = 0; i < length; i++)
		if (got[i] != expected[i] &&
		    !memcmp(target->in_doubt + align_down(offset + i, 8), certain, 8))
			return false;
	return true;
}

void reference_post(int side, struct operation *operation)
{
	struct exposed *target = target_of(side, operation);
	uint8_t *bytes = target->reference + operation->offset;

	plan.sides[!side].notices_owed += is_noticed_by_peer(operation);
	operation->late = !is_message(operation) && !target->region;
	if (is_message(operation) || operation->late)
		return;
	memcpy(operation->expected, bytes, operation->length);
	if (!(operation->flags & FI_ATOMIC)) {
		if (operation->flags & FI_WRITE)
			memcpy(bytes, operation->bytes, operation->length);
		return;
	}
	for (size_t i = 0; i < operation->length / 8; i++)
		((uint64_t *)bytes)[i] += ((uint64_t *)operation->bytes)[i];
}

/* Unless something later may have changed them, a write's bytes must be there. */
static void check_visible(int side, const struct operation *write, const char *when)
{
	const struct application *own = &plan.sides[side];
	const struct exposed *target = target_of(side, write);

	if ((write->flags & (FI_RMA | FI_WRITE)) != (FI_RMA | FI_WRITE) || !target->region ||
	    write->cancelled)
		return;
	for (const struct operation *later = write + 1; later < own->operations + own->posted;
	     later++)
		if (changes_memory(later) && overlap(later, write))
			return;
	if (!agree(target, write->offset, target->memory + write->offset, write->bytes,
		   write->length))
		fail("order", "write %d of side %d is not visible %s", number_of(side, write), side,
		     when);
}

static bool may_fail(int side, const struct operation *operation, int error)
{
	if (error == FI_ECANCELED)
		return operation->cancelled;
	if (error == FI_ECONNABORTED)
		return link_loses_writes() && operation->flags & FI_RMA &&
		       operation->flags & FI_WRITE;
	return error == FI_ENOKEY && !is_message(operation) && !target_of(side, operation)->region;
}

static void check_fence(int side, const struct operation *operation)
{
	const struct operation *first = plan.sides[side].operations;
	bool fenced = false;

	for (const struct operation *other = operation; other > first; other--) {
		fenced |= other->flags & FI_FENCE && !other->cancelled;
		if (fenced && !other[-1].done)
			fail("order", "operation %d of side %d has passed %d and a fence",
			     number_of(side, operation), side, number_of(side, other - 1));
	}
}

void reference_complete(int side, struct operation *operation, int error)
{
	struct exposed *target = target_of(side, operation);
	int number = number_of(side, operation);

	narrate("side %d: operation %d ends with %d", side, number, error);
	if (operation->done || (error ? !may_fail(side, operation, error) : operation->late))
		fail("completion", "operation %d of side %d ends with %d%s", number, side, error,
		     operation->done ? ", a second time" : "");
	operation->done = true;
	operation->error = error;
	plan.sides[side].done++;
	if (error) {
		if (operation->noticed && is_message(operation))
			fail("completion", "message %d of side %d has failed, and arrived", number,
			     side);
		plan.sides[!side].notices_owed -=
			is_noticed_by_peer(operation) && !operation->noticed;
		if (changes_memory(operation))
			memset(target->in_doubt + operation->offset, 1, operation->length);
		return;
	}
	check_fence(side, operation);
	if (operation->flags & FI_READ && !agree(target, operation->offset, operation->buffer,
						 operation->expected, operation->length))
		fail("order", "read %d of side %d has the wrong bytes", number, side);
	if (!(operation->flags & FI_TRANSMIT_COMPLETE))
		check_visible(side, operation, "when it completes");
}

void reference_arrive(int side, const struct completion *completion)
{
	struct application *sender = &plan.sides[!side];
	struct operation *operation = &sender->operations[completion->data % OPERATIONS_MAX];
	struct posted_receive *receive = completion->context;
	int number = number_of(!side, operation);

	narrate("side %d: operation %d of the other has come", side, number);
	if (completion->data >= sender->posted || !is_noticed_by_peer(operation) ||
	    operation->noticed || operation->error || !receive != !is_message(operation) ||
	    (receive && receive->message))
		fail("completion", "side %d is told wrongly of operation %d", side, number);
	operation->noticed = true;
	plan.sides[side].notices_owed--;
	if (completion->length != operation->length ||
	    (receive && (completion->tag != operation->tag ||
			 memcmp(receive->buffer, operation->bytes, operation->length) != 0)))
		fail("bytes", "operation %d has come to side %d changed", number, side);
	check_visible(!side, operation, "with its CQ data");
	if (!receive)
		return;
	receive->message = operation;
	for (const struct operation *write = sender->operations; write < operation; write++)
		if ((plan.ordered || operation->flags & FI_FENCE) && !write->error)
			check_visible(!side, write, "before a later message");
}

void reference_check_end(int side)
{
	const struct application *own = &plan.sides[side];
	const struct operation *last[TAGS] = {0};

	for (const struct posted_receive *receive = own->receives;
	     receive < own->receives + own->receive_count; receive++) {
		if (receive->message && receive->message < last[receive->tag])
			fail("order", "message %d of side %d has been overtaken",
			     number_of(!side, receive->message), !side);
		last[receive->tag] = receive->message
					     ? receive->message
					     : plan.sides[!side].operations + OPERATIONS_MAX;
	}
	for (size_t i = 0; i < REGIONS; i++) {
		const struct exposed *exposed = &own->regions[i];

		if (!exposed->region &&
		    memcmp(exposed->memory, exposed->reference, plan.region_size) != 0)
			fail("bytes", "a region of side %d has changed after its close", side);
		if (!agree(exposed, 0, exposed->memory, exposed->reference, plan.region_size))
			fail("order", "a region of side %d ends with the wrong bytes", side);
	}
}
