/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The steps of a target, whether an access comes in frames, as a COPY or as a NOTICE. */
#pragma once

#include <stdlib.h>

#include "proto/rma/exposure.h"
#include "proto/state/report.h"

/* Takes the segments off the payload, and adds their lengths up. */
ALWAYS_INLINE bool parse(const struct wire_access *access, struct payload *payload,
			 struct segments *segments, uint64_t *length)
{
	size_t count = access->head.number;

	if (count > IOV_LIMIT || payload->length < count * sizeof(struct wire_segment))
		return false;
	segments->count = count;
	segments->next = 0;
	*length = 0;
	for (size_t i = 0; i < count; i++) {
		memcpy(&segments->items[i], payload->bytes, sizeof(struct wire_segment));
		payload->bytes += sizeof(struct wire_segment);
		payload->length -= sizeof(struct wire_segment);
		if (__builtin_add_overflow(*length, segments->items[i].length, length))
			return false;
	}
	if (likely(!(access->head.flags & WIRE_CONTINUED)))
		return true;
	if (payload->length < sizeof(segments->continued))
		return false;
	memcpy(&segments->continued, payload->bytes, sizeof(segments->continued));
	payload->bytes += sizeof(segments->continued);
	payload->length -= sizeof(segments->continued);
	return true;
}

/* These two return a positive error, for the initiator, or 0. */
ALWAYS_INLINE int find(struct engine *engine, const struct wire_segment *segment, uint64_t rights,
		       struct exposure **exposure)
{
	int error = exposure_find(engine, segment->key, exposure);

	return -(error ? error
		       : region_check(&(*exposure)->view.region, segment->address, segment->length,
				      rights));
}

/* Goes on to the next segment that has bytes left, whose region may have been closed by now. */
ALWAYS_INLINE int find_next(struct engine *engine, struct segments *segments, bool write,
			    struct exposure **exposure)
{
	while (!segments->items[segments->next].length)
		segments->next++;

	int error = find(engine, &segments->items[segments->next],
			 write ? FI_REMOTE_WRITE : FI_REMOTE_READ, exposure);

	if (unlikely(!error &&
		     (*exposure)->view.region.serial != segments->regions[segments->next]))
		return FI_ENOKEY;
	return error;
}

static inline void pass(struct segments *segments, size_t length)
{
	segments->items[segments->next].address += length;
	segments->items[segments->next].length -= length;
}

static inline void drop_copy(struct peer *peer)
{
	if (peer->rma.copy)
		list_remove(&peer->rma.copy->node);
	free(peer->rma.copy);
	peer->rma.copy = NULL;
}

static inline void count_regions(struct engine *engine, const struct segments *segments, bool write)
{
	for (size_t i = 0; i < segments->count; i++) {
		struct exposure *exposure =
			hash_find(&engine->rma.exposures, segments->items[i].key);
		struct counter *counter = exposure ? exposure->view.region.counters[write] : NULL;

		for (size_t earlier = 0; counter && earlier < i; earlier++)
			if (segments->items[earlier].key == segments->items[i].key)
				counter = NULL;
		if (counter)
			counter_add(counter, 1);
	}
}

/* kind is FI_RMA or FI_ATOMIC, with FI_REMOTE_READ or FI_REMOTE_WRITE. */
ALWAYS_INLINE void announce(struct peer *peer, uint64_t kind, uint8_t flags, uint64_t data,
			    size_t length)
{
	const struct bindings *bindings = &peer->engine->bindings;
	struct counter *counter =
		bindings->counters[kind & FI_REMOTE_READ ? COUNT_REMOTE_READ : COUNT_REMOTE_WRITE];

	if (counter)
		counter_add(counter, 1);
	if (likely(!(flags & WIRE_HAS_DATA)))
		return;
	report_success(bindings->receive_queue, NULL, FI_COMPLETION,
		       &(struct completion){.flags = kind | FI_REMOTE_CQ_DATA,
					    .length = length,
					    .data = data,
					    .source = bindings->capabilities & FI_SOURCE
							      ? peer_fi_addr(peer)
							      : FI_ADDR_NOTAVAIL});
}
