/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A ring of reports without a lock: one that is torn or overwritten costs at most a break. */
#include "proto/lane/silence.h"

#include "proto/lane/path.h"

#define REPORTS 64
/* After this, the path may have healed. */
#define RECENT (4 * SECOND)

static struct report {
	_Atomic uint64_t interface;
	_Atomic uint64_t path;
	_Atomic uint64_t time;
} reports[REPORTS];

_Atomic uint32_t silence_count;

static uint64_t digest(uint64_t seed, const struct address *address)
{
	return hash_mix(seed ^ hash_bytes(address->ip, sizeof(address->ip)));
}

static uint64_t interface_digest(const struct lane *lane)
{
	return digest(lane->way.kind, path_source(lane->peer, lane->way));
}

/* 0 if the other end's address is not known. */
static uint64_t path_digest(const struct lane *lane)
{
	const struct path *path = path_find(lane->peer->lanes, lane->way);

	return path ? digest(interface_digest(lane), &path->to) : 0;
}

void silence_report(const struct lane *lane)
{
	struct report *report = &reports[load_relaxed(&silence_count) % REPORTS];

	store_relaxed(&report->interface, interface_digest(lane));
	store_relaxed(&report->path, path_digest(lane));
	store_relaxed(&report->time, clock_now());
	silence_count++;
}

enum suspicion silence_suspects(const struct lane *lane, uint32_t from)
{
	uint64_t since = max_size(lane->opened_at, max_size(clock_now(), RECENT) - RECENT);
	uint64_t interface = interface_digest(lane);
	uint64_t path = path_digest(lane);
	uint32_t count = silence_count;
	enum suspicion suspicion = SUSPICION_NONE;

	for (uint32_t age = 1; age <= min_size(count - from, REPORTS); age++) {
		const struct report *report = &reports[(count - age) % REPORTS];

		if (load_relaxed(&report->time) <= since ||
		    load_relaxed(&report->interface) != interface)
			continue;
		if (path && load_relaxed(&report->path) == path)
			return SUSPICION_PATH;
		suspicion = SUSPICION_INTERFACE;
	}
	return suspicion;
}
