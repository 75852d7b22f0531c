/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Writes trace files, true or false, from a script on standard input. Times are nanoseconds, and a
 * text may hold \xNN.
 *
 *	process FILE RANK HOST		begins a file
 *	command TEXT
 *	endpoint ID NAME		the events that follow are this endpoint's
 *	peer ID NAME
 *	counter ID NAME
 *	close TIME			of the endpoint
 *	thread ID			begins a block
 *	link NUMBER
 *	library NUMBER			of the MPI whose tags the process uses
 *	packed				stores the events as a stream does, from here on
 *	killed				leaves the file without an end
 *	lost NUMBER			of events that there was no room for
 *	mark TIME TEXT
 *	TYPE TIME PEER OPERATION TAG SIZE NUMBER
 *
 * "forge FILE TYPE N" copies a real trace from standard input, without the Nth event of that type.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trace/packing.h"
#include "trace/schema.h"

#define BLOCK_EVENTS 4096

static FILE *file;
static struct trace_header header;
static struct fi_weft_event events[2 * BLOCK_EVENTS];
static size_t event_count;
static struct fi_weft_event context;
static struct ticks_sample now;
static bool packs;
static char *rest; /* of the line */

static const char *word(void)
{
	return rest ? strsep(&rest, " ") : "";
}

static uint64_t number(void)
{
	return strtoull(word(), NULL, 0);
}

/* Into zeroed memory. Returns the length. */
static size_t text(char *into, size_t size)
{
	size_t length = 0;

	for (; rest && *rest && length < size - 1; length++) {
		bool escape = !strncmp(rest, "\\x", 2) && strlen(rest) >= 4;

		into[length] =
			(char)(escape ? strtol((char[]){rest[2], rest[3], 0}, NULL, 16) : *rest);
		rest += escape ? 4 : 1;
	}
	return length;
}

static uint8_t type_named(const char *name)
{
	for (uint8_t type = 0; trace_type_name(type); type++)
		if (!strcmp(name, trace_type_name(type)))
			return type;
	errx(2, "unknown word '%s'", name);
}

static void advance_to(uint64_t time)
{
	now.ticks = now.monotonic = max_size(now.ticks, time);
}

static void write_block(enum trace_block_kind kind, const void *bytes, size_t length)
{
	struct trace_block block = {kind, (uint32_t)align_up(length, 8), (uint32_t)length,
				    .written = now};

	fwrite(&block, sizeof(block), 1, file);
	fwrite(bytes, 1, length, file);
	fwrite(&(uint64_t){0}, 1, block.length - length, file);
}

static void write_events(void)
{
	static uint8_t packed[ARRAY_SIZE(events) * PACKED_EVENT_MAX];

	if (event_count && packs)
		write_block(TRACE_BLOCK_PACKED, packed, packing_write(packed, events, event_count));
	else if (event_count)
		write_block(TRACE_BLOCK_EVENTS, events, event_count * sizeof(*events));
	memset(events, 0, event_count * sizeof(*events));
	event_count = 0;
}

static void write_name(enum trace_block_kind kind, uint64_t id)
{
	struct trace_name name = {.id = (uint32_t)id, .endpoint = context.endpoint};

	text(name.text, sizeof(name.text));
	write_block(kind, &name, sizeof(name));
}

static void end_file(void)
{
	if (!file)
		return;
	write_events();
	header.length = (uint64_t)ftell(file);
	rewind(file);
	if (fwrite(&header, sizeof(header), 1, file) != 1 || fclose(file))
		err(1, "cannot write");
}

static void begin_file(void)
{
	static uint32_t process = 100;
	const char *path = word();

	end_file();
	file = fopen(path, "w");
	if (!file)
		err(1, "%s", path);
	header = (struct trace_header){.version = TRACE_VERSION,
				       .event_size = sizeof(*events),
				       .flags = TRACE_FLAG_FINISHED,
				       .process = process++,
				       .rank = (int32_t)number(),
				       .command = "forged"};
	memcpy(header.magic, TRACE_MAGIC, sizeof(header.magic));
	text(header.host, sizeof(header.host));
	context = (struct fi_weft_event){.link = FI_WEFT_LINK_SHM, .thread = 1};
	now = (struct ticks_sample){0};
	fwrite(&header, sizeof(header), 1, file);
	write_block(TRACE_BLOCK_SCHEMA, trace_schema_text, strlen(trace_schema_text));
}

static void add_event(uint8_t type)
{
	if (event_count >= BLOCK_EVENTS)
		write_events();

	struct fi_weft_event *event = &events[event_count++];

	*event = context;
	event->type = type;
	event->time = number();
	advance_to(event->time);
	if (type == TRACE_MARK) {
		event->size = text((char *)(event + 1), FI_WEFT_MARK_MAX + 1);
		event_count += trace_text_slots(event->size);
		return;
	}
	event->peer = (uint32_t)number();
	event->operation = number();
	event->tag = number();
	event->size = number();
	event->number = (uint32_t)number();
}

static void obey(const char *verb)
{
	if (!strcmp(verb, "process")) {
		begin_file();
	} else if (!file) {
		errx(2, "the script must begin with a process");
	} else if (!strcmp(verb, "command")) {
		memset(header.command, 0, sizeof(header.command));
		text(header.command, sizeof(header.command));
	} else if (!strcmp(verb, "endpoint")) {
		context.endpoint = (uint16_t)number();
		write_name(TRACE_BLOCK_ENDPOINT, 0);
	} else if (!strcmp(verb, "peer")) {
		write_name(TRACE_BLOCK_PEER, number());
	} else if (!strcmp(verb, "counter")) {
		write_name(TRACE_BLOCK_COUNTER, number());
	} else if (!strcmp(verb, "close")) {
		advance_to(number());
		write_name(TRACE_BLOCK_CLOSE, 0);
	} else if (!strcmp(verb, "thread")) {
		write_events();
		context.thread = (uint32_t)number();
	} else if (!strcmp(verb, "link")) {
		context.link = (uint8_t)number();
	} else if (!strcmp(verb, "library")) {
		header.library = (uint32_t)number();
	} else if (!strcmp(verb, "packed")) {
		packs = true;
	} else if (!strcmp(verb, "killed")) {
		header.flags = 0;
	} else if (!strcmp(verb, "lost")) {
		header.lost = number();
	} else {
		add_event(strcmp(verb, "mark") ? type_named(verb) : TRACE_MARK);
	}
}

/* Returns the block's events, which "unpacked" has room for, as a flight recording has them. */
static size_t unpack(const uint8_t *bytes, size_t length, struct fi_weft_event *unpacked)
{
	struct packing packing = {0};
	size_t count = 0;

	for (size_t at = 0, taken; at < length; at += taken) {
		struct fi_weft_event *event = &unpacked[count++];

		taken = packing_read(&packing, bytes + at, length - at, event);
		if (!taken)
			errx(1, "a block is damaged");
		if (event->type == TRACE_MARK) {
			memcpy(event + 1, bytes + at + taken, event->size);
			taken += event->size;
			count += trace_text_slots(event->size);
		}
	}
	return count;
}

/* Copies a finished stream from standard input. */
static int hide(const char *path, uint8_t type, uint64_t which)
{
	static uint8_t body[MIB];
	struct trace_block block;
	bool hidden = false;

	file = fopen(path, "w");
	if (!file || !fread(&header, sizeof(header), 1, stdin))
		err(1, "%s", path);
	fwrite(&header, sizeof(header), 1, file);
	while (fread(&block, sizeof(block), 1, stdin) && block.length <= sizeof(body) &&
	       fread(body, 1, block.length, stdin) == block.length) {
		if (block.kind != TRACE_BLOCK_PACKED) {
			fwrite(&block, sizeof(block), 1, file);
			fwrite(body, 1, block.length, file);
			continue;
		}
		event_count = unpack(body, block.used, events);
		for (struct fi_weft_event *event = events; event < events + event_count; event++) {
			if (event->type == TRACE_MARK) {
				event += trace_text_slots(event->size);
			} else if (event->type == type && !--which) {
				event->type = TRACE_CACHE_HIT;
				hidden = true;
			}
		}
		now = block.written;
		write_events();
	}
	end_file();
	if (!hidden)
		errx(1, "the trace has too few such events");
	return 0;
}

int main(int argc, char **argv)
{
	char line[2 * FI_WEFT_MARK_MAX];

	if (argc == 4)
		return hide(argv[1], type_named(argv[2]), strtoull(argv[3], NULL, 0));
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "#\n")] = '\0';
		rest = line;
		if (*line)
			obey(word());
	}
	end_file();
	return 0;
}
