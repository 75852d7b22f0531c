/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the files, names their processes and surveys their events. */
#include "weft/trace/open.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "weft/output.h"
#include "weft/trace/clocks.h"
#include "weft/trace/cursor.h"
#include "weft/trace/load.h"
#include "weft/trace/progress.h"

#define WARNINGS_SHOWN 2

static int is_trace(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');

	return suffix && !strcmp(suffix, TRACE_SUFFIX);
}

static bool load_path(struct trace *trace, const char *path)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_trace, versionsort);
	bool loaded = count > 0;

	if (count < 0 && errno == ENOTDIR)
		return load_file(trace, path);
	if (count < 0)
		return refuse("cannot read %s: %s", path, strerror(errno));
	if (!count)
		notice("%s holds no trace files; record some with FI_WEFT_TRACE=DIR", path);
	for (int i = 0; i < count; i++) {
		char *file = format_text("%s/%s", path, entries[i]->d_name);

		loaded = loaded && load_file(trace, file);
		free(file);
		free(entries[i]);
	}
	free(entries);
	return loaded;
}

static int compare_processes(const void *left, const void *right)
{
	const struct process *a = *(struct process *const *)left;
	const struct process *b = *(struct process *const *)right;

	if (a->header.rank != b->header.rank)
		return (uint32_t)a->header.rank < (uint32_t)b->header.rank ? -1 : 1;
	return strverscmp(a->path, b->path);
}

static bool has_rank_of(const struct vector *processes, size_t index, int32_t rank)
{
	return index < processes->count &&
	       ((const struct process *)processes->items[index])->header.rank == rank;
}

/* A rank alone does not tell two jobs in one directory apart. */
static void label_processes(struct trace *trace)
{
	struct vector *all = &trace->processes;

	vector_sort(all, compare_processes);
	for (size_t i = 0; i < all->count; i++) {
		struct process *process = all->items[i];
		const struct trace_header *header = &process->header;

		process->index = i;
		if (header->rank < 0)
			process->label = format_text("%s[%u]", header->command, header->process);
		else if (has_rank_of(all, i - 1, header->rank) ||
			 has_rank_of(all, i + 1, header->rank))
			process->label = format_text("rank %d[%u]", header->rank, header->process);
		else
			process->label = format_text("rank %d", header->rank);
	}
}

static void count_message(struct trace *trace, struct channel_end *end,
			  const struct fi_weft_event *event)
{
	if (!end->count++)
		end->first = event->number;
	if (trace->hosts.count > 1)
		clocks_sample(end, event);
}

/* A peer is shown with the link that its frames took last. */
static bool is_on_main_link(const struct fi_weft_event *event)
{
	return event->link && event->type != TRACE_PATH_OPEN && event->type != TRACE_PATH_END &&
	       event->type != TRACE_PACKET_OUT && event->type != TRACE_PACKET_IN;
}

static void survey_event(struct trace *trace, struct peer *peer, const struct fi_weft_event *event)
{
	if (is_on_main_link(event))
		peer->link = event->link;
	peer_follow(trace, peer, event);
	if (event->type == TRACE_MESSAGE_OUT)
		count_message(trace, &peer->out->sender, event);
	else if (event->type == TRACE_MESSAGE_IN)
		count_message(trace, &peer->in->receiver, event);
	else if (event->type == TRACE_SESSION_END && event->number && peer->out)
		peer->out->failed = peer->in->failed = true;
}

static bool survey(struct trace *trace, struct process *process, uint64_t *done, uint64_t total)
{
	struct cursor cursor = {.trace = trace, .process = process};

	while (cursor_next(&cursor)) {
		if (!process->events++)
			process->first_ticks = cursor.event.time;
		process->last_ticks = cursor.event.time;
		if (cursor.peer)
			survey_event(trace, cursor.peer, &cursor.event);
		if (!(++trace->events % PROGRESS_STRIDE))
			progress_show("reading", *done + cursor.bytes_read, total);
	}
	*done += cursor.bytes_read;
	cursor_close(&cursor);
	return !cursor.failed;
}

static uint64_t name_on_host(const char *name, const struct process *process)
{
	return hash_text(name) + process->host->index + 1;
}

/* A peer that never connected is known only by its name, which may recur on another host. */
static void find_remote_ends(struct trace *trace)
{
	struct hash names = {0};

	vector_for_each (&trace->endpoints, struct endpoint, endpoint) {
		hash_put(&names, hash_text(endpoint->name), endpoint);
		hash_put(&names, name_on_host(endpoint->name, endpoint->process), endpoint);
	}
	vector_for_each (&trace->peers, struct peer, peer) {
		if (peer->out && peer->out->receiver.peer)
			peer->remote = peer->out->receiver.peer->endpoint;
		if (!peer->remote)
			peer->remote = hash_find(&names,
						 name_on_host(peer->name, peer->endpoint->process));
		if (!peer->remote)
			peer->remote = hash_find(&names, hash_text(peer->name));
		peer->out = peer->in = NULL;
	}
	hash_clear(&names);
}

static void show_warnings(const struct vector *warnings)
{
	for (size_t i = 0; i < min_size(warnings->count, WARNINGS_SHOWN); i++)
		notice("warning: %s", (const char *)warnings->items[i]);
	if (warnings->count > WARNINGS_SHOWN)
		notice("warning: and %zu more like these", warnings->count - WARNINGS_SHOWN);
}

bool trace_open(struct trace *trace, char *const *paths)
{
	uint64_t total = 0;
	uint64_t done = 0;
	bool good = true;

	*trace = (struct trace){.sessions_known = true};
	for (; *paths; paths++)
		if (!load_path(trace, *paths))
			return false;
	show_warnings(&trace->warnings);
	if (!trace->processes.count)
		return refuse("no file holds any part of a trace");
	label_processes(trace);
	clocks_find(trace);
	vector_for_each (&trace->processes, struct process, process) {
		trace->sessions_known &= process->has_start;
		for (size_t i = 0; i < process->extent_count; i++)
			total += process->extents[i].end - process->extents[i].offset;
	}
	vector_for_each (&trace->processes, struct process, process)
		good = good && survey(trace, process, &done, total);
	progress_end();
	if (good) {
		find_remote_ends(trace);
		clocks_align(trace);
	}
	return good;
}
