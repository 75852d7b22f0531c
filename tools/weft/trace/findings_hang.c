/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Names the roots of a hang. Most cycles of waits run through the collective that everyone else has
 * reached, and then their root is the member whose wait is odd.
 */
#include <stdlib.h>

#include "weft/output.h"
#include "weft/trace/hang.h"
#include "weft/units.h"

#define CYCLE_NAMED 6

static const char *label(const struct node *node)
{
	return node->waiter->process->label;
}

/* A receive from anyone leads nowhere, and is seldom the cause unless a message nearly fits it. */
static bool is_open_ended(const struct node *node)
{
	return node->operation && !node->operation->peer && !node->miss;
}

/* Those that are merely behind the root often hold a later step's message from another source. */
static int oddness(const struct node *node)
{
	if (is_open_ended(node))
		return 1;
	return (node->miss > MISS_SOURCE ? 8
		: node->miss		 ? 2
					 : 0) +
	       (node->missed_by ? 3 : 0) +
	       (!in_collective(node) && in_collective(node->next) ? 2 : 0);
}

static bool is_odder(const struct node *a, const struct node *b)
{
	if (!a->operation || !b->operation)
		return a->operation;
	if (oddness(a) != oddness(b))
		return oddness(a) > oddness(b);
	return a->operation->since < b->operation->since;
}

static uint64_t wait_so_far(const struct hang *hang, const struct node *node)
{
	return hang->summary->trace->duration - node->waiter->active_at;
}

static void describe_wait(FILE *text, const struct hang *hang, const struct node *node)
{
	static const char *const differences[] = {
		[MISS_SOURCE] = "source", [MISS_COMMUNICATOR] = "communicator", [MISS_TAG] = "tag"};
	char *what = leftover_text(node->operation);

	print(text, "has waited %s for its %s.",
	      duration_text((double)wait_so_far(hang, node)).text, what);
	free(what);
	if (!node->miss)
		return;
	what = leftover_text(node->near_miss);
	print(text, " It holds an unmatched %s: only the %s differs.", what,
	      differences[node->miss]);
	free(what);
}

static void describe_missed_collective(FILE *text, const struct node *node)
{
	if (node->missed_by)
		print(text, " It has not joined the %s, in which %s waits for it.",
		      tag_text(&node->missed_by->operation->tag).text, label(node->missed_by));
}

static void describe_cycle(FILE *text, const struct node *root)
{
	size_t named = 0;

	print(text, "%s is in a cycle of waits, %s", label(root), label(root));
	for (const struct node *node = root->next; node != root; node = node->next)
		if (++named < CYCLE_NAMED)
			print(text, " > %s", label(node));
	if (named >= CYCLE_NAMED)
		print(text, " > %zu more", named - CYCLE_NAMED + 1);
	print(text, " > %s. It ", label(root));
}

static void describe_absence(FILE *text, const struct hang *hang, const struct node *node)
{
	if (node->finished)
		print(text, "has closed its endpoint.");
	else
		print(text,
		      "waits for no message, and last communicated %s before the trace stops.",
		      duration_text(
			      (double)(hang->summary->trace->duration - node->waiter->active_at))
			      .text);
}

/*
 * The candidates are a cycle's members, or those that wait for a process which waits for nothing.
 * A receive from anyone might close a cycle with any process behind it.
 */
static const struct node *oddest_waiter(const struct hang *hang, const struct node *end)
{
	const struct node *best = end;

	for (const struct node *node = end->next; node && node != end; node = node->next)
		best = is_odder(node, best) ? node : best;
	for (const struct node *node = hang->nodes; node < hang->nodes + hang->count; node++) {
		bool candidate =
			end->operation ? is_open_ended(end) && node->end == end : node->next == end;

		if (candidate && is_odder(node, best))
			best = node;
	}
	return best;
}

static bool is_cycle_outside_collectives(const struct node *end)
{
	for (const struct node *node = end->next; node && !in_collective(node); node = node->next)
		if (node == end)
			return true;
	return false;
}

/* It has, unless the receive looks wrong, or most of the job is as far as it is. */
static bool has_stayed_away(const struct hang *hang, const struct node *end,
			    const struct node *waiter)
{
	size_t idle = 0;

	for (size_t i = 0; i < hang->count; i++)
		idle += !hang->nodes[i].operation;
	return in_collective(waiter) ||
	       (!waiter->miss && !end->finished && 2 * idle <= hang->count);
}

static void report(struct hang *hang, const struct node *end)
{
	const struct node *waiter = oddest_waiter(hang, end);
	const struct node *root =
		!end->operation && has_stayed_away(hang, end, waiter) ? end : waiter;
	bool cycle = is_cycle_outside_collectives(end) && waiter->miss <= MISS_SOURCE;
	struct trace_finding finding = {0};
	size_t length;
	FILE *text = open_memstream(&finding.text, &length);

	if (!text)
		exit(fail("out of memory"));
	if (cycle)
		describe_cycle(text, root);
	else
		print(text, "%s is at the root of a hang of %zu process%s. It ", label(root),
		      end->waiting, end->waiting == 1 ? "" : "es");
	if (root != waiter) {
		describe_absence(text, hang, root);
		describe_missed_collective(text, root);
		print(text, " %s ", label(waiter));
	}
	describe_wait(text, hang, waiter);
	if (root == waiter && !waiter->miss && !cycle)
		describe_missed_collective(text, root);
	if (root == waiter && !end->operation) {
		print(text, " %s ", label(end));
		describe_absence(text, hang, end);
	}
	if (fclose(text))
		exit(fail("out of memory"));
	finding.kind = cycle ? FINDING_CYCLE : FINDING_HANG;
	finding.culprit = root->waiter->process;
	finding.nanoseconds = wait_so_far(hang, waiter);
	finding.operation = waiter->operation;
	finding.near_miss = waiter->near_miss;
	finding_add(hang->summary, finding);
}

static struct node *take_worst_end(struct hang *hang, bool first)
{
	struct node *worst = NULL;

	for (struct node *end = hang->nodes; end < hang->nodes + hang->count; end++) {
		if (!end->lasting || (!first && is_open_ended(end)))
			continue;
		if (!worst ||
		    (is_open_ended(end) != is_open_ended(worst) ? is_open_ended(worst)
								: end->waiting > worst->waiting))
			worst = end;
	}
	if (!worst)
		return NULL;
	worst->lasting = false;
	for (struct node *end = hang->nodes; first && end < hang->nodes + hang->count; end++)
		if (end != worst && is_open_ended(end))
			worst->waiting += end->waiting;
	return worst;
}

void findings_of_hangs(struct summary *summary)
{
	const struct node *end;
	struct hang hang;

	hang_open(&hang, summary);
	for (size_t i = 0; i < FINDINGS_OF_A_KIND && (end = take_worst_end(&hang, !i)); i++)
		report(&hang, end);
	hang_close(&hang);
}
