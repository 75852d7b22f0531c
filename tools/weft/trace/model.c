/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds, makes and frees the parts of a trace. */
#include "weft/trace/model.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weft/output.h"

#define TIME_MAX 0x1p61

const char *const kind_names[KIND_COUNT] = {
#define X(name, text) text,
	OPERATION_KINDS(X)
#undef X
};

bool trace_has_file(const struct trace *trace, const struct stat *file)
{
	vector_for_each (&trace->processes, struct process, process)
		if (process->device == file->st_dev && process->inode == file->st_ino)
			return true;
	return false;
}

static struct endpoint *endpoint_make(struct trace *trace, struct process *process, uint16_t id)
{
	struct endpoint *endpoint = allocate(1, sizeof(*endpoint));

	endpoint->index = trace->endpoints.count;
	endpoint->process = process;
	(void)snprintf(endpoint->name, sizeof(endpoint->name), "endpoint %u", id);
	vector_add(&trace->endpoints, endpoint);
	return endpoint;
}

/* While the file is loaded, "ticks" is UINT64_MAX: an id whose endpoint has closed is a new one. */
struct endpoint *endpoint_find(struct trace *trace, struct process *process, uint16_t id,
			       uint64_t ticks)
{
	struct endpoint *endpoint = hash_find(&process->endpoints, id);

	if (!endpoint) {
		endpoint = endpoint_make(trace, process, id);
		hash_put(&process->endpoints, id, endpoint);
	}
	while (endpoint->later && ticks > endpoint->closed)
		endpoint = endpoint->later;
	if (endpoint->closed && ticks == UINT64_MAX)
		endpoint = endpoint->later = endpoint_make(trace, process, id);
	return endpoint;
}

struct peer *peer_find(struct trace *trace, struct endpoint *endpoint, uint32_t id)
{
	struct peer *peer = hash_find(&endpoint->process->peers, id);

	if (!peer) {
		peer = allocate(1, sizeof(*peer));
		peer->index = trace->peers.count;
		peer->endpoint = endpoint;
		(void)snprintf(peer->name, sizeof(peer->name), "peer %u", id);
		vector_add(&trace->peers, peer);
		hash_put(&endpoint->process->peers, id, peer);
	}
	return peer;
}

static struct channel *channel_find(struct trace *trace, uint64_t session, const char *from,
				    const char *to)
{
	uint64_t key = hash_mix(hash_mix(hash_mix(session) ^ hash_text(from)) + hash_text(to));
	struct channel *channel = hash_find(&trace->channels, key);

	if (!channel) {
		channel = allocate(1, sizeof(*channel));
		hash_put(&trace->channels, key, channel);
	}
	return channel;
}

void peer_follow(struct trace *trace, struct peer *peer, const struct fi_weft_event *event)
{
	bool message = event->type == TRACE_MESSAGE_OUT || event->type == TRACE_MESSAGE_IN;

	if (event->type != TRACE_SESSION_BEGIN && (peer->out || !message))
		return;

	/* Where one end may have lost a session's beginning, only the names can pair the two. */
	uint64_t session = trace->sessions_known && !message ? event->tag : 0;

	peer->out = channel_find(trace, session, peer->endpoint->name, peer->name);
	peer->in = channel_find(trace, session, peer->name, peer->endpoint->name);
	peer->out->sender.peer = peer;
	peer->in->receiver.peer = peer;
}

int peer_compare(const struct peer *a, const struct peer *b)
{
	int order = COMPARE(a->endpoint->process->index, b->endpoint->process->index);

	if (!order)
		order = COMPARE(a->remote ? a->remote->process->index : SIZE_MAX,
				b->remote ? b->remote->process->index : SIZE_MAX);
	return order || a->remote ? order : strverscmp(a->name, b->name);
}

const char *peer_label(const struct peer *peer)
{
	return peer->remote ? peer->remote->process->label : peer->name;
}

uint64_t host_time(const struct host *host, uint64_t ticks)
{
	double time = (double)(int64_t)(ticks - host->base) * host->rate + host->offset;

	return (uint64_t)(time < 0 ? 0 : time < TIME_MAX ? time : TIME_MAX);
}

static void process_clear(struct process *process)
{
	if (process->fd >= 0)
		close(process->fd);
	free(process->path);
	free(process->label);
	free(process->extents);
	hash_clear(&process->endpoints);
	hash_clear(&process->receives);
	hash_clear(&process->peers);
}

static void channel_free(struct channel *channel)
{
	free(channel->sender.samples);
	free(channel->receiver.samples);
	free(channel->waiting.items);
	hash_clear(&channel->in_flight);
	free(channel);
}

void trace_free(struct trace *trace)
{
	vector_for_each (&trace->processes, struct process, process)
		process_clear(process);
	vector_for_each (&trace->endpoints, struct endpoint, endpoint)
		hash_clear(&endpoint->operations);
	vector_for_each (&trace->peers, struct peer, peer)
		hash_clear(&peer->arrived);
	hash_for_each (&trace->channels, slot)
		channel_free(slot->value);
	hash_clear(&trace->channels);
	vector_free(&trace->hosts);
	vector_free(&trace->processes);
	vector_free(&trace->endpoints);
	vector_free(&trace->peers);
	vector_free(&trace->counters);
	vector_free(&trace->warnings);
	pool_close(&trace->operations);
	pool_close(&trace->messages);
}
