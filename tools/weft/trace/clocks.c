/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two hosts are aligned when their quickest messages take equally long in both directions. */
#include "weft/trace/clocks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "weft/output.h"

static bool share_clock(const struct trace_header *a, const struct trace_header *b)
{
	return !strcmp(a->boot, b->boot) && (*a->boot || !strcmp(a->host, b->host)) &&
	       !((a->flags ^ b->flags) & TRACE_FLAG_PROCESSOR_TICKS);
}

static struct host *find_host(struct trace *trace, const struct trace_header *header)
{
	const struct process *first = trace->processes.items[0];

	vector_for_each (&trace->hosts, struct host, host)
		if (share_clock(host->header, header))
			return host;

	struct host *host = allocate(1, sizeof(*host));

	*host = (struct host){.index = trace->hosts.count,
			      .base = header->start.ticks,
			      .rate = 1,
			      .offset =
				      (double)(int64_t)(header->realtime - first->header.realtime),
			      .header = header};
	vector_add(&trace->hosts, host);
	return host;
}

void clocks_find(struct trace *trace)
{
	vector_for_each (&trace->processes, struct process, process) {
		const struct ticks_sample *start = &process->header.start;
		const struct ticks_sample *last = &process->last_sample;
		struct host *host = process->host = find_host(trace, &process->header);

		if (!(process->header.flags & TRACE_FLAG_PROCESSOR_TICKS) ||
		    last->ticks - start->ticks <= host->calibrated ||
		    last->monotonic <= start->monotonic)
			continue;
		host->calibrated = last->ticks - start->ticks;
		host->rate =
			(double)(last->monotonic - start->monotonic) / (double)host->calibrated;
	}
}

/* The first few and the last few: a trace that lacks either end still shares some. */
void clocks_sample(struct channel_end *end, const struct fi_weft_event *event)
{
	const uint32_t half = CHANNEL_SAMPLES / 2;
	uint32_t slot = event->number < half ? event->number : half + event->number % half;

	if (!end->samples)
		end->samples = allocate(CHANNEL_SAMPLES, sizeof(*end->samples));
	end->samples[slot] = (struct channel_sample){event->time, event->number};
}

static double own_time(const struct host *host, uint64_t ticks)
{
	return (double)(int64_t)(ticks - host->base) * host->rate;
}

static uint64_t pair_key(const struct host *from, const struct host *to)
{
	return (uint64_t)from->index << 32 | to->index;
}

/* "delays" keeps the quickest message's time for each pair of hosts, by their own clocks. */
static void measure(struct hash *delays, const struct channel *channel)
{
	const struct channel_sample *sent = channel->sender.samples;
	const struct channel_sample *received = channel->receiver.samples;

	if (!sent || !received)
		return;

	struct host *from = channel->sender.peer->endpoint->process->host;
	struct host *to = channel->receiver.peer->endpoint->process->host;

	for (size_t i = 0; from != to && i < CHANNEL_SAMPLES; i++) {
		if (!sent[i].ticks || !received[i].ticks || sent[i].ordinal != received[i].ordinal)
			continue;

		double *delay = hash_find(delays, pair_key(from, to));

		if (!delay) {
			delay = allocate(1, sizeof(*delay));
			*delay = INFINITY;
			hash_put(delays, pair_key(from, to), delay);
		}
		*delay = fmin(*delay,
			      own_time(to, received[i].ticks) - own_time(from, sent[i].ticks));
	}
}

/* Traffic in one direction only is no measure: the time of day stands, unless it is impossible. */
static bool place(struct host *host, const struct host *placed, const struct hash *delays)
{
	const double *there = hash_find(delays, pair_key(placed, host));
	const double *back = hash_find(delays, pair_key(host, placed));

	if (there && back)
		host->offset = placed->offset + (*back - *there) / 2;
	else if (there)
		host->offset = fmax(host->offset, placed->offset - *there);
	else if (back)
		host->offset = fmin(host->offset, placed->offset + *back);
	return there || back;
}

/* Breadth first: the hosts before "placed" in the order have their offsets. */
static void place_all(const struct vector *hosts, const struct hash *delays)
{
	struct host **order = allocate(hosts->count, sizeof(*order));
	size_t placed = 0;

	memcpy(order, hosts->items, hosts->count * sizeof(*order));
	for (size_t next = 0; next < hosts->count; next++) {
		placed = max_size(placed, next + 1);
		for (size_t i = placed; i < hosts->count; i++) {
			struct host *host = order[i];

			if (place(host, order[next], delays)) {
				order[i] = order[placed];
				order[placed++] = host;
			}
		}
	}
	free(order);
}

void clocks_align(struct trace *trace)
{
	struct hash delays = {0};
	double origin = INFINITY;

	hash_for_each (&trace->channels, slot)
		measure(&delays, slot->value);
	place_all(&trace->hosts, &delays);
	hash_for_each (&delays, slot)
		free(slot->value);
	hash_clear(&delays);
	vector_for_each (&trace->processes, struct process, process)
		if (process->events)
			origin = fmin(origin, own_time(process->host, process->first_ticks) +
						      process->host->offset);
	if (!trace->events)
		return;
	vector_for_each (&trace->hosts, struct host, host)
		host->offset -= origin;
	vector_for_each (&trace->processes, struct process, process)
		if (process->events)
			trace->duration = max_size(trace->duration,
						   host_time(process->host, process->last_ticks));
}
