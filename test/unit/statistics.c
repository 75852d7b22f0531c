/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The statistics of endpoints and peers, as the extension shows them. */
#include <stdio.h>
#include <string.h>

#include "trace/statistics_table.h"
#include "unit.h"

#define MANY_PEERS 2000

static struct {
	size_t rows;
	uint64_t total[STATISTIC_COUNT]; /* of the last endpoint */
	char last_peer[TRACE_NAME_MAX];
	uint8_t last_link;
} seen;

static void visit(const struct fi_weft_statistics *row, void *unused)
{
	seen.rows++;
	seen.last_link = row->link;
	if (row->peer_name)
		(void)snprintf(seen.last_peer, sizeof(seen.last_peer), "%s", row->peer_name);
	else
		memcpy(seen.total, row->values, sizeof(seen.total));
}

static size_t look(void)
{
	memset(&seen, 0, sizeof(seen));
	cr_assert_eq(statistics_read(visit, NULL), 0);
	return seen.rows;
}

Test(statistics, an_endpoint_keeps_the_totals_of_its_peers_but_not_their_levels)
{
	static struct peer_statistics *peers[MANY_PEERS];
	struct trace_subject subject;
	struct endpoint_statistics *endpoint = statistics_open_endpoint("here", &subject);

	for (size_t i = 0; i < MANY_PEERS; i++) {
		peers[i] = statistics_open_peer(endpoint, "there", &subject);
		add_unshared(&peers[i]->bytes_sent, 3);
		add_unshared(&peers[i]->queued, 1);
		statistics_set_link(peers[i], FI_WEFT_LINK_VERBS);
	}
	cr_assert_eq(look(), 1 + MANY_PEERS);
	cr_assert_eq(seen.total[STATISTIC_queued], MANY_PEERS);
	cr_assert_str_eq(seen.last_peer, "there");
	cr_assert_eq(seen.last_link, FI_WEFT_LINK_VERBS);
	for (size_t i = 0; i < MANY_PEERS; i++)
		statistics_close_peer(peers[i]);
	cr_assert_eq(look(), 1);
	cr_assert_eq(seen.total[STATISTIC_bytes_sent], 3 * MANY_PEERS);
	cr_assert_eq(seen.total[STATISTIC_queued], 0);

	struct peer_statistics *recycled = statistics_open_peer(endpoint, "new", &subject);

	cr_assert_eq(recycled->bytes_sent, 0);
	statistics_close_peer(recycled);
	statistics_close_endpoint(endpoint);
	cr_assert(!statistics_in_use() && !look());
}

static struct endpoint_statistics *inherited;

static bool change_and_close(void)
{
	add_unshared(&inherited->receives_posted, 5);
	statistics_close_endpoint(inherited);
	return !statistics_in_use();
}

Test(statistics, a_child_cannot_change_its_parents)
{
	struct trace_subject subject;

	inherited = statistics_open_endpoint("here", &subject);
	add_unshared(&inherited->receives_posted, 1);
	cr_assert(holds_in_child(change_and_close));
	cr_assert_eq(look(), 1);
	cr_assert_eq(seen.total[STATISTIC_receives_posted], 1);
	statistics_close_endpoint(inherited);
}
