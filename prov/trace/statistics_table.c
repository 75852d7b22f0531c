/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns a copy of the slots into rows. */
#include "trace/statistics_table.h"

#include <stdlib.h>

const char *const statistic_names[STATISTIC_COUNT] = {
#define X(name, level) #name,
	PEER_STATISTICS(X) ENDPOINT_STATISTICS(X)
#undef X
};

const bool statistic_is_level[STATISTIC_COUNT] = {
#define X(name, level) level,
	PEER_STATISTICS(X) ENDPOINT_STATISTICS(X)
#undef X
};

static uint64_t sort_key(const struct statistics_slot *slot)
{
	if (slot->kind != STATISTICS_ENDPOINT && slot->kind != STATISTICS_PEER)
		return UINT64_MAX;
	return (uint64_t)slot->subject.endpoint << 32 | slot->subject.peer;
}

static int compare_slots(const void *a, const void *b)
{
	return (sort_key(a) > sort_key(b)) - (sort_key(a) < sort_key(b));
}

static void visit_slot(struct statistics_slot *endpoint, struct statistics_slot *slot,
		       fi_weft_statistics_visitor *visit, void *argument)
{
	uint64_t values[STATISTIC_COUNT];
	struct fi_weft_statistics row = {.endpoint_name = endpoint->name,
					 .peer_name = slot == endpoint ? NULL : slot->name,
					 .peer = slot->subject.peer,
					 .endpoint = slot->subject.endpoint,
					 .link = slot->subject.link,
					 .count = STATISTIC_COUNT,
					 .names = statistic_names,
					 .values = values};

	slot->name[sizeof(slot->name) - 1] = '\0';
	for (size_t i = 0; i < STATISTIC_COUNT; i++)
		values[i] = load_relaxed(&slot->values[i]);
	visit(&row, argument);
}

static void add_peer(struct statistics_slot *endpoint, const struct statistics_slot *peer)
{
	uint64_t rails = load_relaxed(&endpoint->peer.rails) | load_relaxed(&peer->peer.rails);

	for (size_t i = 0; i < STATISTIC_COUNT; i++)
		add_unshared(&endpoint->values[i], load_relaxed(&peer->values[i]));
	store_relaxed(&endpoint->peer.rails, rails);
}

void statistics_visit(struct statistics_slot *slots, size_t count,
		      fi_weft_statistics_visitor *visit, void *argument)
{
	if (!count)
		return;
	qsort(slots, count, sizeof(*slots), compare_slots);
	for (struct statistics_slot *endpoint = slots; endpoint < slots + count; endpoint++) {
		struct statistics_slot *end = endpoint + 1;

		if (endpoint->kind != STATISTICS_ENDPOINT)
			continue;
		for (; end < slots + count && end->kind == STATISTICS_PEER &&
		       end->subject.endpoint == endpoint->subject.endpoint;
		     end++)
			add_peer(endpoint, end);
		for (struct statistics_slot *slot = endpoint; slot < end; slot++)
			visit_slot(endpoint, slot, visit, argument);
	}
}

size_t statistics_get_pending(const struct statistics_slot *slot, uint64_t receives_posted,
			      struct pending entries[PENDING_MAX])
{
	size_t count = 0;

	for (; count < PENDING_MAX && slot->pending[PENDING_POSTED] == receives_posted; count++) {
		const _Atomic uint64_t *words = &slot->pending[count * PENDING_WORDS];

		if (!words[2])
			break;
		entries[count] = (struct pending){words[0], words[1], words[2] >> PENDING_FLAG_BITS,
						  (uint8_t)words[2]};
	}
	return count;
}
