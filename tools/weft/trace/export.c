/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Writes Chrome's trace event format. Operations overlap, so they are asynchronous slices. An
 * arrow's ends must lie in slices of threads, so each end gets one of a nanosecond.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "weft/json.h"
#include "weft/output.h"
#include "weft/trace/replay.h"
#include "weft/trace/tag.h"
#include "weft/trace/views.h"

enum level {
	LEVEL_OPERATIONS,
	LEVEL_UNEXPECTED,
	LEVEL_COUNT
};

struct export
{
	struct trace *trace;
	struct json json;
	uint64_t flows;
	uint64_t(*levels)[LEVEL_COUNT]; /* of each process */
	struct hash stalled;		/* peers, by index */
};

/* Process ids recur between hosts, so a track is known by its process's place. */
static struct json *begin(struct export *export, const char *phase, const char *name,
			  const struct origin *origin)
{
	struct json *json = &export->json;

	print(json->file, "\n");
	json_open_object(json, NULL);
	json_text(json, "ph", phase);
	json_text(json, "name", name);
	print(json->file, ",\"pid\":%zu,\"tid\":%u,\"ts\":%" PRIu64 ".%03u",
	      origin->process->index + 1, origin->thread, origin->time / 1000,
	      (unsigned int)(origin->time % 1000));
	return json;
}

/* Closes "args" and the event. */
static void finish(struct json *json)
{
	json_close_object(json);
	json_close_object(json);
}

static void write_field(struct json *json, const char *key, uint64_t value)
{
	if (!strcmp(key, "tag") || !strcmp(key, "key") || !strcmp(key, "session"))
		json_hexadecimal(json, key, value);
	else if (*key)
		json_unsigned(json, key, value);
}

static void finish_with_fields(struct json *json, const struct step *step)
{
	const struct trace_schema *schema = &trace_schema[step->event.type];
	struct tag tag = {0};

	if (!strcmp(schema->tag, "tag") && (!step->operation || step->operation->tagged))
		tag = tag_decode(step->origin.process->header.library, step->event.tag, false);
	json_open_object(json, "args");
	if (step->peer)
		json_text(json, "peer", peer_label(step->peer));
	if (step->event.link)
		json_text(json, "link", trace_link_name(step->event.link));
	write_field(json, schema->tag, step->event.tag);
	if (tag.kind > TAG_RAW)
		json_text(json, "mpi", tag_text(&tag).text);
	write_field(json, schema->size, step->event.size);
	write_field(json, schema->number, step->event.number);
	finish(json);
}

static void write_slice_end(struct export *export, const struct step *step, const char *phase,
			    const char *category, const char *name, uint64_t id)
{
	struct json *json = begin(export, phase, name, &step->origin);

	json_text(json, "cat", category);
	json_open_object(json, "id2");
	json_hexadecimal(json, "local", id);
	json_close_object(json);
	finish_with_fields(json, step);
}

static void change_level(struct export *export, const struct step *step, enum level level,
			 int change)
{
	static const char *const names[] = {"operations in flight", "unexpected messages"};
	uint64_t *value = &export->levels[step->origin.process->index][level];
	struct json *json = begin(export, "C", names[level], &step->origin);

	*value += (uint64_t)change;
	json_open_object(json, "args");
	json_unsigned(json, "count", *value);
	finish(json);
}

static void write_operation(struct export *export, const struct step *step)
{
	bool post = is_post(step->event.type);

	write_slice_end(export, step, post ? "b" : "e", "operation",
			kind_names[step->operation->kind],
			hash_mix(step->operation->endpoint->index + 1) ^ step->event.operation);
	if (!step->id_in_use)
		change_level(export, step, LEVEL_OPERATIONS, post ? 1 : -1);
}

static void write_stall(struct export *export, const struct step *step, bool stalled)
{
	if (!hash_find(&export->stalled, step->peer->index) != stalled)
		return;
	if (stalled)
		hash_put(&export->stalled, step->peer->index, step->peer);
	else
		hash_remove(&export->stalled, step->peer->index);
	write_slice_end(export, step, stalled ? "b" : "e", "stall", "waiting for credits",
			step->peer->index);
}

static void write_moment(struct export *export, const struct step *step, const char *name)
{
	struct json *json = begin(export, "X", name, &step->origin);

	json_real(json, "dur", 0.001, 3);
	finish_with_fields(json, step);
}

static void write_arrow_end(struct export *export, const struct origin *origin, bool head)
{
	struct json *json = begin(export, head ? "f" : "s", "message", origin);

	json_text(json, "cat", "message");
	json_unsigned(json, "id", export->flows);
	if (head)
		json_text(json, "bp", "e");
	json_close_object(json);
}

static void write_match(struct export *export, const struct step *step)
{
	if (step->message->unexpected)
		change_level(export, step, LEVEL_UNEXPECTED, -1);
	if (!step->message->sent.process)
		return;
	export->flows++;
	write_arrow_end(export, &step->message->sent, false);
	write_arrow_end(export, &step->origin, true);
}

static void write_counter(struct export *export, const struct step *step, int counter)
{
	char *name = format_text("%s, thread %u", (char *)export->trace->counters.items[counter],
				 step->origin.thread);
	struct json *json = begin(export, "C", name, &step->origin);

	json_open_object(json, "args");
	json_unsigned(json, "total", step->event.size);
	finish(json);
	free(name);
}

static void write_mark(struct export *export, const struct step *step)
{
	struct json *json = begin(export, "i", step->event.text, &step->origin);

	json_text(json, "cat", "mark");
	json_text(json, "s", "t");
	json_close_object(json);
}

static bool write_step(const struct step *step, void *argument)
{
	struct export *export = argument;
	unsigned int type = step->event.type;

	if (is_post(type) || (is_completion(type) && step->operation))
		write_operation(export, step);
	else if (step_counter(step) >= 0)
		write_counter(export, step, step_counter(step));
	else if (type == TRACE_MARK)
		write_mark(export, step);
	else if (step->peer && (type == TRACE_STALL_BEGIN || type == TRACE_STALL_END))
		write_stall(export, step, type == TRACE_STALL_BEGIN);
	else if (type != TRACE_FOREIGN)
		write_moment(export, step, trace_type_name(type));
	if (type == TRACE_SESSION_END && step->peer)
		write_stall(export, step, false);
	if (type == TRACE_UNEXPECTED && step->message)
		change_level(export, step, LEVEL_UNEXPECTED, 1);
	if (type == TRACE_MATCH && step->message)
		write_match(export, step);
	return !ferror(export->json.file);
}

static void describe_process(struct export *export, struct process *process)
{
	struct origin origin = {.process = process};
	char *name = format_text("%s on %s", process->label, process->header.host);
	struct json *json = begin(export, "M", "process_name", &origin);

	json_open_object(json, "args");
	json_text(json, "name", name);
	finish(json);
	free(name);
	begin(export, "M", "process_sort_index", &origin);
	json_open_object(json, "args");
	json_unsigned(json, "sort_index", process->index);
	finish(json);
}

bool trace_export(struct trace *trace, FILE *file)
{
	struct export export = {.trace = trace,
				.json = {.file = file},
				.levels = allocate(trace->processes.count, sizeof(*export.levels))};

	json_open_object(&export.json, NULL);
	json_text(&export.json, "displayTimeUnit", "ns");
	json_open_array(&export.json, "traceEvents");
	vector_for_each (&trace->processes, struct process, process)
		describe_process(&export, process);

	bool played = trace_replay(trace, write_step, &export);

	json_close_array(&export.json);
	json_close_object(&export.json);
	hash_clear(&export.stalled);
	free(export.levels);
	return played;
}
