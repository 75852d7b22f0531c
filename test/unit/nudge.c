/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* When a silent target on a network is nudged, on a clock of the test's own. */
#include <criterion/criterion.h>

#include "proto/progress/nudge.h"

static unsigned int nudges;

static void count_nudge(struct connection *connection)
{
	nudges++;
}

static const struct link_type network = {.kind = LINK_TCP, .nudge = count_nudge};
static struct connection connection = {.type = &network};
static struct worker worker;
static struct peer peer;
static uint64_t now = SECOND;

static void await_answer(void)
{
	peer.session.state = SESSION_CONNECTED;
	peer.session.connection = &connection;
	peer.tx.tally.framed = 1;
	for (int list = 0; list < REQUEST_LISTS; list++)
		list_init(&peer.tx.requests[list]);
	list_init(&worker.awaited);
	list_append(&worker.awaited, &peer.awaited_node);
}

/* The target answers only once it has been nudged. Returns how long that took. */
static uint64_t silence(void)
{
	unsigned int before = nudges;
	uint64_t start = now;

	now = nudge_targets(&worker, now);
	cr_assert_eq(nudge_targets(&worker, now - 1), now);
	cr_assert_eq(nudges, before);
	cr_assert_eq(nudge_targets(&worker, now), CLOCK_NEVER);
	cr_assert_eq(nudge_targets(&worker, now + SECOND), CLOCK_NEVER);
	cr_assert_eq(nudges, before + 1);
	peer_note_frame(&peer);
	return now - start;
}

Test(nudge, close_ones_double_the_patience_up_to_a_limit_and_calm_restores_it, .init = await_answer)
{
	uint64_t first = silence();

	for (unsigned int i = 0; i < 10; i++)
		cr_assert_eq(silence(), first << min_size(i, 6), "silence %u", i);
	now += 10 * SECOND;
	cr_assert_eq(silence(), first);
}

Test(nudge, rare_ones_keep_the_patience, .init = await_answer)
{
	uint64_t first = silence();

	for (int i = 0; i < 10; i++) {
		now += 40 * first;
		cr_assert_eq(silence(), first);
	}
}
