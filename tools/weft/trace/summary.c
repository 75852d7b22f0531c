/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Adds up a trace's events. */
#include "weft/trace/summary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "weft/output.h"

struct summary *summary_open(struct trace *trace)
{
	struct summary *summary = allocate(1, sizeof(*summary));

	summary->trace = trace;
	summary->traffic_count = trace->peers.count;
	summary->traffic = allocate(trace->peers.count, sizeof(*summary->traffic));
	for (size_t i = 0; i < trace->peers.count; i++)
		summary->traffic[i].peer = trace->peers.items[i];
	summary->pinnings = allocate(trace->processes.count, sizeof(*summary->pinnings));
	waits_open(&summary->waits, trace);
	return summary;
}

static void end_stall(struct traffic *traffic, uint64_t time)
{
	if (traffic->stalled)
		traffic->stalled_ns += time - traffic->stalled_since;
	traffic->stalled = false;
}

static void add_link(struct traffic *traffic, const struct fi_weft_event *event)
{
	if (event->type != TRACE_MESSAGE_OUT && event->type != TRACE_WRITE_POST &&
	    event->type != TRACE_READ_POST && event->type != TRACE_SESSION_BEGIN &&
	    event->type != TRACE_CONNECTION_RESUME)
		return;
	if (event->link == FI_WEFT_LINK_TCP) {
		traffic->bytes_over_tcp += event->size;
		traffic->moves_to_tcp += traffic->on_rdma && event->type == TRACE_CONNECTION_RESUME;
	}
	traffic->on_rdma = event->link == FI_WEFT_LINK_VERBS;
}

static void add_traffic(struct summary *summary, struct traffic *traffic, const struct step *step)
{
	const struct fi_weft_event *event = &step->event;

	add_link(traffic, event);
	switch (event->type) {
	case TRACE_MESSAGE_OUT:
		traffic->messages_sent++;
		traffic->bytes_sent += event->size;
		histogram_add(&summary->kinds[KIND_SEND].sizes, event->size);
		break;
	case TRACE_MESSAGE_IN:
		traffic->messages_received++;
		traffic->bytes_received += event->size;
		if (step->message->sent.process)
			histogram_add(
				&summary->latencies[event->link ? event->link : step->peer->link],
				event->time - step->message->sent.time);
		break;
	case TRACE_MATCH:
		histogram_add(&summary->kinds[KIND_RECEIVE].sizes, event->size);
		if (step->message && step->message->unexpected) {
			traffic->late_receives++;
			traffic->late_ns += event->time - step->message->arrived;
		}
		break;
	case TRACE_RENDEZVOUS_STREAM:
		traffic->bytes_streamed += event->size;
		break;
	case TRACE_ACCESS_STREAM:
		if (step->operation && !step->operation->streamed) {
			step->operation->streamed = true;
			traffic->bytes_accessed_in_frames += event->size;
		}
		break;
	case TRACE_WRITE_POST:
		traffic->writes++;
		traffic->bytes_written += event->size;
		break;
	case TRACE_READ_POST:
		traffic->reads++;
		traffic->bytes_read += event->size;
		break;
	case TRACE_ATOMIC_POST:
		traffic->atomics++;
		break;
	case TRACE_ERROR:
		traffic->errors++;
		break;
	case TRACE_CONNECTION_RESUME:
		traffic->reconnects++;
		break;
	case TRACE_STALL_BEGIN:
		end_stall(traffic, event->time);
		traffic->stalls++;
		traffic->stalled = true;
		traffic->stalled_since = event->time;
		break;
	case TRACE_STALL_END:
	case TRACE_SESSION_END:
		end_stall(traffic, event->time);
		break;
	default:
		break;
	}
}

static void add_pinning(struct pinning *pinning, const struct fi_weft_event *event)
{
	pinning->hits += event->type == TRACE_CACHE_HIT;
	/* The link's own buffers are nothing that a user could change. */
	if (!event->number)
		return;
	pinning->releases += event->type == TRACE_DEREGISTER;
	if (event->type != TRACE_REGISTER)
		return;
	pinning->registrations++;
	pinning->bytes += event->size;
	if (pinning->releases) {
		pinning->releases--;
		pinning->renewals++;
	}
}

static uint64_t *thread_readings(struct summary *summary, const struct origin *origin)
{
	uint64_t key = (uint64_t)origin->process->index << 32 | origin->thread;
	uint64_t *readings = hash_find(&summary->readings, key);

	if (!readings) {
		readings = allocate(TRACE_COUNTERS_MAX, sizeof(*readings));
		hash_put(&summary->readings, key, readings);
	}
	return readings;
}

/* A reading belongs to its thread's next event. It is kept plus 1, so that 0 is none. */
static void add_costs(struct summary *summary, const struct step *step)
{
	struct operation *operation = step->operation;
	uint64_t *readings = thread_readings(summary, &step->origin);
	int counter = step_counter(step);

	if (counter >= 0)
		readings[counter] = step->event.size + 1;
	else if (is_post(step->event.type))
		memcpy(operation->counters, readings, sizeof(operation->counters));
	else if (step->event.type == TRACE_COMPLETE && operation &&
		 operation->posted.thread == step->origin.thread)
		for (size_t i = 0; i < TRACE_COUNTERS_MAX; i++)
			if (operation->counters[i] && readings[i] >= operation->counters[i])
				histogram_add(&summary->kinds[operation->kind].costs[i],
					      readings[i] - operation->counters[i]);
	if (counter < 0)
		memset(readings, 0, TRACE_COUNTERS_MAX * sizeof(*readings));
}

static void add_mark(struct summary *summary, const struct step *step)
{
	if (summary->marks.count == MARKS_KEPT)
		return;

	struct mark *mark = allocate(1, sizeof(*mark) + step->event.size + 1);

	mark->process = step->origin.process;
	mark->time = step->event.time;
	memcpy(mark->text, step->event.text, step->event.size);
	vector_add(&summary->marks, mark);
}

bool summary_add(const struct step *step, void *argument)
{
	struct summary *summary = argument;
	const struct operation *operation = step->operation;
	unsigned int type = step->event.type;

	summary->type_counts[type]++;
	waits_add(&summary->waits, step);
	paths_add(&summary->paths, step);
	add_pinning(&summary->pinnings[step->origin.process->index], &step->event);
	/* A recording that is still being written may have gained peers since it was opened. */
	if (step->peer && step->peer->index < summary->traffic_count)
		add_traffic(summary, &summary->traffic[step->peer->index], step);
	if (is_post(type) && operation->kind > KIND_RECEIVE)
		histogram_add(&summary->kinds[operation->kind].sizes, operation->size);
	if (type == TRACE_COMPLETE && operation)
		histogram_add(&summary->kinds[operation->kind].durations,
			      step->event.time - operation->posted.time);
	if (type == TRACE_MARK)
		add_mark(summary, step);
	if (summary->trace->counters.count)
		add_costs(summary, step);
	return true;
}

static int compare_traffic(const void *left, const void *right)
{
	const struct peer *a = ((const struct traffic *)left)->peer;
	const struct peer *b = ((const struct traffic *)right)->peer;
	int order = peer_compare(a, b);

	return order ? order : COMPARE(a->link, b->link);
}

static bool is_silent(const struct traffic *traffic)
{
#define X(name) !traffic->name &&
	return TRAFFIC_COUNTS(X) true;
#undef X
}

static void merge_traffic(struct summary *summary)
{
	struct traffic *rows = summary->traffic;
	size_t count = 0;

	qsort(rows, summary->traffic_count, sizeof(*rows), compare_traffic);
	for (struct traffic *row = rows; row < rows + summary->traffic_count; row++) {
		end_stall(row, summary->trace->duration);
		if (is_silent(row))
			continue;
		if (!count || compare_traffic(&rows[count - 1], row)) {
			rows[count++] = *row;
			continue;
		}
#define X(name) rows[count - 1].name += row->name;
		TRAFFIC_COUNTS(X)
#undef X
	}
	summary->traffic_count = count;
}

void summary_finish(struct summary *summary)
{
	merge_traffic(summary);
	paths_finish(&summary->paths);
	waits_finish(&summary->waits);
	leftovers_find(&summary->leftovers, summary->trace);
	findings_make(summary);
}

void summary_close(struct summary *summary)
{
	hash_for_each (&summary->readings, slot)
		free(slot->value);
	hash_clear(&summary->readings);
	findings_free(summary);
	leftovers_free(&summary->leftovers);
	waits_close(&summary->waits);
	free(summary->pinnings);
	paths_free(&summary->paths);
	vector_free(&summary->marks);
	free(summary->traffic);
	free(summary);
}
