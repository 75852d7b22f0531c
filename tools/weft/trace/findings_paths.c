/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds traffic that took a slower path than it could. */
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
	return row->peer->link == FI_WEFT_LINK_TCP && !is_on_one_host(row) ? moved(row) : 0;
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
	{FINDING_TCP, bytes_over_tcp, 1, "over TCP, and not by RDMA",
	 "Run weft doctor on both hosts: each needs an active RDMA device that reaches the other, "
	 "and verbs in FI_WEFT_LINKS."},
	{FINDING_COPIES, bytes_copied_on_verbs, COPIED_LEAST,
	 "of large messages by copying, and not by RDMA",
	 "The buffers could not be registered: raise the limit on locked memory (ulimit -l)."},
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
					      "limit on "
					      "locked "
					      "memory (ulimit -l); weft doctor says whether the "
					      "cache works."});
}

void findings_of_paths(struct summary *summary)
{
	for (size_t i = 0; i < ARRAY_SIZE(detours); i++)
		find_detour(summary, &detours[i]);
	find_registration(summary);
}
