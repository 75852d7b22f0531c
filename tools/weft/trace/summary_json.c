/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a summary for programs. Tags are text, since JSON's numbers cannot hold 64 bits. */
#include <inttypes.h>

#include "weft/json.h"
#include "weft/trace/summary.h"

static void write_process(struct json *json, const char *key, const char *rank_key,
			  const struct process *process, const char *otherwise)
{
	json_text(json, key, process ? process->label : otherwise);
	if (process && process->header.rank >= 0)
		json_signed(json, rank_key, process->header.rank);
	else
		json_null(json, rank_key);
}

static void open_row(struct json *json, const struct process *process)
{
	json_open_object(json, NULL);
	write_process(json, "process", "rank", process, NULL);
}

static void write_peer(struct json *json, const struct peer *peer)
{
	write_process(json, "peer", "peer_rank",
		      peer && peer->remote ? peer->remote->process : NULL,
		      peer ? peer->name : NULL);
}

static void write_processes(struct json *json, const struct summary *summary)
{
	json_open_array(json, "processes");
	vector_for_each (&summary->trace->processes, struct process, process) {
		const struct waiter *waiter = &summary->waits.waiters[process->index];

		open_row(json, process);
		json_text(json, "command", process->header.command);
		json_text(json, "host", process->header.host);
		json_unsigned(json, "pid", process->header.process);
		json_text(json, "file", process->path);
		json_unsigned(json, "events", process->events);
		json_bool(json, "has_start", process->has_start);
		json_bool(json, "has_end", process->has_end);
		json_unsigned(json, "waited_ns", waiter->waited);
		json_unsigned(json, "preempted_ns", waiter->preempted);
		json_unsigned(json, "caused_ns", waiter->caused);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_traffic(struct json *json, const struct summary *summary)
{
	json_open_array(json, "traffic");
	for (size_t i = 0; i < summary->traffic_count; i++) {
		const struct traffic *row = &summary->traffic[i];

		open_row(json, traffic_process(row));
		write_peer(json, row->peer);
		json_text(json, "link", trace_link_name(row->peer->link));
#define X(name) json_unsigned(json, #name, row->name);
		TRAFFIC_COUNTS(X)
#undef X
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_paths(struct json *json, const struct vector *paths)
{
	json_open_array(json, "paths");
	vector_for_each (paths, struct path_use, path) {
		struct address_text address = path_address(path);

		open_row(json, path->peer->endpoint->process);
		write_peer(json, path->peer);
		json_text(json, "link", trace_link_name(path->link));
		json_unsigned(json, "interface", path->interface);
		json_unsigned(json, "peer_interface", path->peer_interface);
		json_text(json, "peer_address", *address.text ? address.text : NULL);
		json_unsigned(json, "lanes", path->lanes);
		json_unsigned(json, "losses", path->losses);
		json_unsigned(json, "first_loss_ns", path->first_loss);
		json_text(json, "cause", path_cause(path));
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_distribution(struct json *json, const char *key,
			       const struct histogram *histogram)
{
	if (!histogram->count) {
		json_null(json, key);
		return;
	}
	json_open_object(json, key);
	json_unsigned(json, "count", histogram->count);
	json_real(json, "mean", histogram->sum / (double)histogram->count, 1);
	json_unsigned(json, "p50", histogram_percentile(histogram, 50));
	json_unsigned(json, "p90", histogram_percentile(histogram, 90));
	json_unsigned(json, "p99", histogram_percentile(histogram, 99));
	json_unsigned(json, "max", histogram_percentile(histogram, 100));
	json_close_object(json);
}

static void write_distributions(struct json *json, const struct summary *summary)
{
	const struct vector *counters = &summary->trace->counters;

	json_open_object(json, "operations");
	for (size_t kind = 0; kind < KIND_COUNT; kind++) {
		json_open_object(json, kind_names[kind]);
		write_distribution(json, "bytes", &summary->kinds[kind].sizes);
		write_distribution(json, "duration_ns", &summary->kinds[kind].durations);
		json_open_object(json, "counters");
		for (size_t i = 0; i < counters->count; i++)
			write_distribution(json, counters->items[i],
					   &summary->kinds[kind].costs[i]);
		json_close_object(json);
		json_close_object(json);
	}
	json_close_object(json);
	json_open_object(json, "latency_ns");
	for (unsigned int link = FI_WEFT_LINK_SHM; link < TRACE_LINK_COUNT; link++)
		write_distribution(json, trace_link_name(link), &summary->latencies[link]);
	json_close_object(json);
}

static void write_leftover(struct json *json, const char *key, const struct leftover *leftover)
{
	if (!leftover) {
		json_null(json, key);
		return;
	}
	json_open_object(json, key);
	write_process(json, "process", "rank", leftover->endpoint->process, NULL);
	write_peer(json, leftover->peer);
	json_text(json, "kind", leftover_kind(leftover));
	tag_write_json(json, &leftover->tag);
	json_unsigned(json, "bytes", leftover->size);
	json_unsigned(json, "since_ns", leftover->since);
	json_bool(json, "begun", leftover->started);
	json_bool(json, "endpoint_closed", leftover->endpoint->closed);
	json_close_object(json);
}

static void write_leftovers(struct json *json, const char *key, const struct vector *leftovers)
{
	json_open_array(json, key);
	vector_for_each (leftovers, struct leftover, leftover)
		write_leftover(json, NULL, leftover);
	json_close_array(json);
}

static void write_findings(struct json *json, const struct vector *findings)
{
	json_open_array(json, "findings");
	vector_for_each (findings, struct trace_finding, finding) {
		open_row(json, finding->culprit);
		json_text(json, "kind", finding_kind_name(finding->kind));
		json_text(json, "text", finding->text);
		json_text(json, "remedy", finding->remedy);
		json_unsigned(json, "wait_ns", finding->nanoseconds);
		write_leftover(json, "operation", finding->operation);
		write_leftover(json, "message", finding->near_miss);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_waits(struct json *json, const struct waits *waits)
{
	json_open_array(json, "waits");
	vector_for_each (&waits->pairs, struct wait_pair, pair) {
		open_row(json, pair->process);
		write_process(json, "peer", "peer_rank", pair->peer, NULL);
		json_unsigned(json, "count", pair->count);
		json_unsigned(json, "waited_ns", pair->nanoseconds);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_marks(struct json *json, const struct vector *marks)
{
	json_open_array(json, "marks");
	vector_for_each (marks, struct mark, mark) {
		open_row(json, mark->process);
		json_unsigned(json, "time_ns", mark->time);
		json_text(json, "text", mark->text);
		json_close_object(json);
	}
	json_close_array(json);
}

void summary_print_json(const struct summary *summary, FILE *file)
{
	const struct trace *trace = summary->trace;
	struct json json = {.file = file};

	json_open_object(&json, NULL);
	json_unsigned(&json, "hosts", trace->hosts.count);
	json_unsigned(&json, "events", trace->events);
	json_unsigned(&json, "duration_ns", trace->duration);
	write_findings(&json, &summary->findings);
	write_processes(&json, summary);
	write_waits(&json, &summary->waits);
	write_traffic(&json, summary);
	write_paths(&json, &summary->paths.rows);
	write_distributions(&json, summary);
	write_leftovers(&json, "unfinished", &summary->leftovers.unfinished);
	write_leftovers(&json, "standing", &summary->leftovers.standing);
	write_leftovers(&json, "unmatched", &summary->leftovers.unmatched);
	write_marks(&json, &summary->marks);
	json_open_object(&json, "event_counts");
	for (unsigned int type = 0; type < TRACE_TYPE_COUNT; type++)
		if (!trace_type_is_compound(type))
			json_unsigned(&json, trace_type_name(type), summary->type_counts[type]);
	json_close_object(&json);
	json_open_array(&json, "warnings");
	vector_for_each (&trace->warnings, char, warning)
		json_text(&json, NULL, warning);
	json_close_array(&json);
	json_close_object(&json);
}
