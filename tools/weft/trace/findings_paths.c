/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds rails that were lost, and traffic that took a slower path than it could. */
#include <inttypes.h>
#include <stdlib.h>

#include "weft/output.h"
#include "weft/trace/summary.h"
#include "weft/units.h"

/* Less than this costs a job only milliseconds. */
#define COPIED_LEAST (16 * MIB)
#define REGISTRATIONS_LEAST 100

struct detour {
	enum finding_kind kind;
	/* How many of the row's bytes took it. */
	uint64_t (*bytes)(const struct traffic *row);
	uint64_t least;
	const char *how;
	const char *remedy;
};

static uint64_t moved(const struct traffic *row)
{
	/* An empty message takes the path too. */
	return max_size(row->bytes_sent + row->bytes_written + row->bytes_read,
			row->messages_sent || row->atomics);
}

static bool is_on_one_host(const struct traffic *row)
{
	return row->peer->remote && row->peer->remote->process->host == traffic_process(row)->host;
}

static uint64_t bytes_round_the_network(const struct traffic *row)
{
	return row->peer->link > FI_WEFT_LINK_SHM && is_on_one_host(row) ? moved(row) : 0;
}

static uint64_t bytes_over_tcp(const struct traffic *row)
{
	if (row->moves_to_tcp || is_on_one_host(row))
		return 0;
	return row->peer->link == FI_WEFT_LINK_TCP ? moved(row) : row->bytes_over_tcp;
}

static uint64_t bytes_after_fall_back(const struct traffic *row)
{
	return row->moves_to_tcp ? max_size(row->bytes_over_tcp, 1) : 0;
}

static uint64_t bytes_accessed_in_frames(const struct traffic *row)
{
	return row->bytes_accessed_in_frames;
}

static uint64_t bytes_copied_on_verbs(const struct traffic *row)
{
	return row->peer->link == FI_WEFT_LINK_VERBS ? row->bytes_streamed : 0;
}

static uint64_t bytes_copied_on_shm(const struct traffic *row)
{
	return row->peer->link == FI_WEFT_LINK_SHM ? row->bytes_streamed : 0;
}

static const struct detour detours[] = {
	{FINDING_SAME_HOST, bytes_round_the_network, 1,
	 "through the network on one host, and not through shared memory",
	 "Leave shm in FI_WEFT_LINKS, and run both processes as one user in one network "
	 "namespace."},
	{FINDING_TCP, bytes_after_fall_back, 1, "over TCP while it had no rail left",
	 "Run weft doctor HOST between the two hosts: it tests each path."},
	{FINDING_TCP, bytes_over_tcp, 1, "over TCP, and not by RDMA",
	 "Run weft doctor on both hosts: each needs an active RDMA device that reaches the other, "
	 "and verbs in FI_WEFT_LINKS."},
	{FINDING_COPIES, bytes_copied_on_verbs, COPIED_LEAST,
	 "of large messages by copying, and not by RDMA",
	 "The buffers could not be registered: raise the limit on locked memory (ulimit -l)."},
	{FINDING_COPIES, bytes_accessed_in_frames, COPIED_LEAST,
	 "of large writes and reads by copying, and not by RDMA",
	 "Raise the limit on locked memory (ulimit -l) on both hosts, and keep regions open; an "
	 "order of accesses, or FI_FENCE, also makes copies."},
	{FINDING_COPIES, bytes_copied_on_shm, COPIED_LEAST,
	 "of large messages with two copies, and not one",
	 "Leave FI_WEFT_SINGLE_COPY on, and allow process_vm_readv: weft doctor says what forbids "
	 "it."},
};

static void find_detour(struct summary *summary, const struct detour *detour)
{
	const struct traffic *worst = NULL;
	uint64_t total = 0;
	size_t pairs = 0;

	for (size_t i = 0; i < summary->traffic_count; i++) {
		const struct traffic *row = &summary->traffic[i];
		uint64_t bytes = detour->bytes(row);

		total += bytes;
		pairs += !!bytes;
		if (bytes > (worst ? detour->bytes(worst) : 0))
			worst = row;
	}
	if (!worst || total < detour->least)
		return;

	char *others = pairs == 1 ? format_text("%s", "")
				  : format_text(" In all, %zu pairs of processes moved %s so.",
						pairs, size_text((double)total).text);

	finding_add(summary,
		    (struct trace_finding){
			    detour->kind, traffic_process(worst),
			    format_text("%s moved %s %s, with %s.%s", traffic_process(worst)->label,
					size_text((double)detour->bytes(worst)).text, detour->how,
					peer_label(worst->peer), others),
			    .remedy = detour->remedy});
	free(others);
}

/* Memory that stays registered, or is mostly found in the cache, was registered once. */
static bool registers_again(const struct pinning *pinning)
{
	return pinning->renewals >= REGISTRATIONS_LEAST && pinning->renewals > pinning->hits;
}

static void find_registration(struct summary *summary)
{
	const struct process *culprit = NULL;
	const struct pinning *worst = NULL;

	vector_for_each (&summary->trace->processes, struct process, process) {
		const struct pinning *pinning = &summary->pinnings[process->index];

		if (registers_again(pinning) && (!worst || pinning->bytes > worst->bytes)) {
			culprit = process;
			worst = pinning;
		}
	}
	if (worst)
		finding_add(summary,
			    (struct trace_finding){
				    FINDING_REGISTRATION, culprit,
				    format_text("%s registered memory %" PRIu64
						" times, %s in all, and "
						"found it registered %" PRIu64 " times.",
						culprit->label, worst->registrations,
						size_text((double)worst->bytes).text, worst->hits),
				    .remedy = "Reuse buffers, and raise FI_WEFT_PIN_CACHE and the "
					      "limit on locked memory (ulimit -l); weft doctor "
					      "says whether the cache works."});
}

void findings_of_rails(struct summary *summary)
{
	const struct path_use *first = NULL;
	uint64_t losses = 0;

	vector_for_each (&summary->paths.rows, struct path_use, path) {
		if (path->link != FI_WEFT_LINK_VERBS || !path->losses)
			continue;
		losses += path->losses;
		if (!first || path->first_loss < first->first_loss)
			first = path;
	}
	if (!first)
		return;

	const struct process *process = first->peer->endpoint->process;
	struct address_text address = path_address(first);

	finding_add(summary,
		    (struct trace_finding){
			    FINDING_RAIL, process,
			    format_text("%s lost rail %u to %s%s%s after %s: %s. The job's "
					"processes saw %" PRIu64 " such loss%s.",
					process->label, first->interface, peer_label(first->peer),
					*address.text ? " at " : "", address.text,
					duration_text((double)first->first_loss).text,
					path_cause(first), losses, losses == 1 ? "" : "es"),
			    .remedy = "Check the cable and the port at both ends; weft doctor HOST "
				      "tests each path."});
}

void findings_of_paths(struct summary *summary)
{
	for (size_t i = 0; i < ARRAY_SIZE(detours); i++)
		find_detour(summary, &detours[i]);
	find_registration(summary);
}
