/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Goes through the links, and remembers why each was passed over.
 *
 * A network that does not lead to a peer is silent, and so is a peer that is stopped or swamped.
 * Where there is a choice of networks, scouts tell the two apart: a link is given up only if it
 * stays silent after the peer has answered on another.
 */
#include "proto/connect/search.h"

#include <stdio.h>

#include "base/log.h"
#include "base/settings.h"
#include "proto/lane/lanes.h"
#include "proto/state/station.h"

#define PATIENCE_FIRST (2 * SECOND)
#define SILENCES_MAX 5
/* A lost packet or two must not cost a session its better link. */
#define RECHECKS 2
/* The wait for a queue when there is no FI_WEFT_TIMEOUT. */
#define QUEUE_WAIT (15 * SECOND)

static bool is_candidate(const struct peer *peer, enum link_kind kind)
{
	if (!domain_device(peer->engine->domain, kind) ||
	    !(peer->engine->station->link_kinds & 1U << kind))
		return false;

	const struct link_traits *traits = &link_types[kind]->traits;

	return traits->local || traits->loopback || !address_is_loopback(&peer->address);
}

static unsigned int count_networks(const struct peer *peer)
{
	unsigned int count = 0;

	for_each_link_kind (kind)
		count += is_candidate(peer, kind) && !link_types[kind]->traits.local;
	return count;
}

static enum link_kind candidate_after(const struct peer *peer, enum link_kind last)
{
	for_each_link_kind (kind)
		if (kind > last && is_candidate(peer, kind))
			return kind;
	return LINK_NONE;
}

enum link_kind search_begin(struct peer *peer)
{
	struct search *search = &peer->session.search;

	if (search->chosen)
		return search->chosen;
	memset(search->errors, 0, sizeof(search->errors));
	return candidate_after(peer, LINK_NONE);
}

enum link_kind search_pass(struct peer *peer, enum link_kind kind, int error)
{
	struct search *search = &peer->session.search;

	/* The peer may have gone, or changed: the next round starts afresh. */
	if (search->chosen) {
		*search = (struct search){0};
		search->errors[kind] = (int16_t)error;
		return LINK_NONE;
	}
	search->errors[kind] = (int16_t)error;
	search->silences += error == -ETIMEDOUT && search->silences < SILENCES_MAX;

	enum link_kind next = candidate_after(peer, kind);

	if (!next)
		search->answers = 0;
	return next;
}

bool search_scouts(const struct peer *peer)
{
	return !peer->session.search.chosen && peer_is_remote(peer) && count_networks(peer) > 1;
}

static uint64_t first_patience(void)
{
	return settings.timeout ? min_size(PATIENCE_FIRST, settings.timeout / 8) : PATIENCE_FIRST;
}

void search_await_scout(struct peer *peer)
{
	struct search *search = &peer->session.search;

	search->limit = clock_now() - peer->session.heard_at +
			(first_patience() << (search->silences ? search->silences - 1 : 0));
}

uint64_t search_deadline(const struct peer *peer)
{
	return search_scouts(peer) ? session_silent_at(&peer->session, peer->session.search.limit)
				   : CLOCK_NEVER;
}

void search_note_traffic(struct station *station, enum link_kind kind)
{
	store_relaxed(&station->heard_at[kind], clock_now());
}

unsigned int search_busy_links(struct station *station)
{
	uint64_t now = clock_now();
	unsigned int links = 0;

	for_each_link_kind (kind)
		if (load_relaxed(&station->heard_at[kind]) + first_patience() > now)
			links |= 1U << kind;
	return links;
}

/* The rest of the time is for the other links. */
static bool may_queue(const struct peer *peer)
{
	return clock_now() - peer->session.heard_at <
	       (settings.timeout ? settings.timeout / 2 : QUEUE_WAIT);
}

bool search_is_queued(const struct peer *peer)
{
	return may_queue(peer) &&
	       search_busy_links(peer->engine->station) & 1U << peer_link(peer)->kind;
}

/* Those that the peer has, and may have opened or got round to only since they were dialled. */
static unsigned int doubtful_links(const struct peer *peer, unsigned int links)
{
	bool near = address_same_ip(&peer->address, &peer->engine->station->address);
	unsigned int doubtful = 0;

	for_each_link_kind (kind) {
		int error = peer->session.search.errors[kind];

		if ((error == -ETIMEDOUT || error == -ECONNREFUSED) &&
		    (near || !link_types[kind]->traits.local))
			doubtful |= 1U << kind;
	}
	return doubtful & links;
}

void search_note_answer(struct peer *peer, const struct answer *answer)
{
	struct search *search = &peer->session.search;
	unsigned int doubtful = doubtful_links(peer, answer->scouted.links);

	if (search->chosen)
		return;
	if (doubtful && search->answers < RECHECKS)
		search->answers++;
	else if (!(doubtful & answer->scouted.busy_links && may_queue(peer)))
		search->chosen = peer_link(peer)->kind;
}

static const char *explain(int error)
{
	if (!error)
		return "the peer has passed it over";
	if (error == -ECONNREFUSED)
		return "the peer does not listen on it";
	return error == -ETIMEDOUT ? "the peer does not answer on it" : fi_strerror(-error);
}

/* A job may have thousands of such peers, so only the first gets a line whatever the log level. */
void search_report_fallback(const struct peer *peer, const char *reason)
{
	static atomic_flag told = ATOMIC_FLAG_INIT;

	log_write(atomic_flag_test_and_set(&told) ? LOG_LEVEL_WARN : LOG_LEVEL_ALERT, __func__,
		  __LINE__,
		  "falling back to %s, which is slow, for %s, since %s; \"weft doctor HOST\" "
		  "tests the paths",
		  peer_link(peer)->name, peer_name(peer).text, reason);
}

void search_report(const struct peer *peer)
{
	const struct link_type *type = peer_link(peer);
	const char *reason = NULL;
	char text[128];

	if (!type->excuse)
		return;
	for_each_link_kind (kind) {
		if (kind < type->kind && is_candidate(peer, kind) &&
		    !link_types[kind]->traits.local) {
			(void)snprintf(text, sizeof(text), "%s is of no use: %s",
				       link_types[kind]->name,
				       explain(peer->session.search.errors[kind]));
			reason = text;
		}
	}
	reason = reason ? reason : type->excuse();
	if (reason)
		search_report_fallback(peer, reason);
}

/* Silence may pass, and that nobody listens on one link says least. */
int search_error(const struct peer *peer)
{
	int telling = -ECONNREFUSED;

	for_each_link_kind (kind) {
		int error = peer->session.search.errors[kind];

		if (is_path_failure(error) || (error && telling == -ECONNREFUSED))
			telling = error;
	}
	return telling;
}

bool search_leaves_host(const struct peer *peer)
{
	return count_networks(peer);
}
