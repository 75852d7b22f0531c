/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks a file's header and walks its blocks. */
#include "weft/trace/load.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/packing.h"
#include "weft/output.h"

#define SCHEMA_SIZE_MAX (64 * KIB)
/* A job may have more processes than we may have descriptors: the rest are opened for each read. */
#define DESCRIPTORS_KEPT 200

bool process_read(struct process *process, uint64_t offset, void *bytes, size_t length)
{
	int fd = process->fd >= 0 ? process->fd : open(process->path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : pread(fd, bytes, length, (off_t)offset);

	if (got != (ssize_t)length)
		notice("cannot read %s: %s", process->path,
		       got < 0 ? strerror(errno) : "it has become shorter");
	if (fd < DESCRIPTORS_KEPT)
		process->fd = fd;
	else
		close(fd);
	return got == (ssize_t)length;
}

bool process_corrupt(const struct process *process, uint64_t offset, const char *what)
{
	notice("%s is corrupt at byte %" PRIu64 ": %s", process->path, offset, what);
	return false;
}

static void warn(struct trace *trace, const struct process *process, const char *what)
{
	vector_add(&trace->warnings, format_text("%s %s", process->path, what));
}

static bool check_header(struct process *process, size_t length)
{
	struct trace_header *header = &process->header;

	if (memcmp(header->magic, TRACE_MAGIC, min_size(length, sizeof(header->magic))) != 0)
		return refuse("%s is not a weft trace", process->path);
	if (length < sizeof(*header))
		return true;
	if (header->version && __builtin_bswap32(header->version) <= UINT8_MAX)
		return refuse("%s was written on a machine with the other byte order",
			      process->path);
	if (header->version > TRACE_VERSION)
		return refuse("%s has format %u, and this weft reads up to %d: use a newer weft",
			      process->path, header->version, TRACE_VERSION);
	if (!header->version || header->event_size != sizeof(struct fi_weft_event))
		return process_corrupt(process, offsetof(struct trace_header, version),
				       "an impossible version or size of event");
	header->boot[sizeof(header->boot) - 1] = '\0';
	header->host[sizeof(header->host) - 1] = '\0';
	header->command[sizeof(header->command) - 1] = '\0';
	return true;
}

/* Types are known by name, so a later weft may add some or change their order. */
static bool load_schema(struct process *process, uint64_t offset, size_t length)
{
	if (length > SCHEMA_SIZE_MAX || process->type_count)
		return process_corrupt(process, offset, "an impossible list of event types");

	char *text = allocate(length + 1, 1);
	bool read = process_read(process, offset, text, length);
	char *rest = text;

	for (char *line;
	     (line = strsep(&rest, "\n")) && rest && process->type_count <= UINT8_MAX;) {
		uint8_t type = 0;

		line[strcspn(line, "\t")] = '\0';
		while (type < TRACE_FOREIGN && strcmp(line, trace_schema[type].name) != 0)
			type++;
		process->types[process->type_count++] = type;
	}
	free(text);
	return read;
}

static uint8_t counter_number(struct trace *trace, const char *name)
{
	size_t at = 0;

	while (at < trace->counters.count && strcmp(trace->counters.items[at], name) != 0)
		at++;
	if (at == TRACE_COUNTERS_MAX)
		return 0;
	if (at == trace->counters.count)
		vector_add(&trace->counters, format_text("%s", name));
	return (uint8_t)(at + 1);
}

static bool load_name(struct trace *trace, struct process *process, uint64_t offset,
		      const struct trace_block *block)
{
	struct trace_name name;

	if (block->used != sizeof(name))
		return process_corrupt(process, offset, "a name of the wrong size");
	if (!process_read(process, offset, &name, sizeof(name)))
		return false;
	name.text[sizeof(name.text) - 1] = '\0';
	if (block->kind == TRACE_BLOCK_COUNTER) {
		if (name.id >= TRACE_COUNTERS_MAX)
			return process_corrupt(process, offset, "too many counters");
		process->counters[name.id] = counter_number(trace, name.text);
		return true;
	}

	struct endpoint *endpoint =
		endpoint_find(trace, process, (uint16_t)name.endpoint, UINT64_MAX);

	if (block->kind == TRACE_BLOCK_CLOSE)
		endpoint->closed = max_size(block->written.ticks, 1);
	else if (block->kind == TRACE_BLOCK_PEER)
		memcpy(peer_find(trace, endpoint, name.id)->name, name.text, sizeof(name.text));
	else
		memcpy(endpoint->name, name.text, sizeof(name.text));
	return true;
}

static bool read_first_time(struct process *process, struct extent *extent)
{
	uint8_t bytes[PACKED_EVENT_MAX];
	size_t length = min_size(extent->end - extent->offset, sizeof(bytes));
	struct fi_weft_event event = {0};

	if (!process_read(process, extent->offset, bytes, length))
		return false;
	/* The cursor finds what is wrong with an event that cannot be read. */
	if (extent->packed)
		packing_read(&(struct packing){0}, bytes, length, &event);
	else
		memcpy(&event, bytes, sizeof(event));
	extent->first = event.time;
	return true;
}

/* "present" is how much of the block the file still has. */
static bool load_extent(struct process *process, uint64_t offset, const struct trace_block *block,
			uint64_t present)
{
	bool packed = block->kind == TRACE_BLOCK_PACKED;
	size_t unit = packed ? 1 : sizeof(struct fi_weft_event);
	struct extent extent = {.offset = offset,
				.end = offset + present / unit * unit,
				.written = block->thread ? UINT64_MAX : block->written.ticks,
				.packed = packed,
				.cut = present < block->used};

	if (block->used % unit || !process->type_count)
		return process_corrupt(process, offset, "a block that does not hold events");
	if (extent.end == offset)
		return true;
	if (!read_first_time(process, &extent))
		return false;
	process->extents = grow_array(process->extents, process->extent_count, sizeof(extent));
	process->extents[process->extent_count++] = extent;
	return true;
}

static bool load_block(struct trace *trace, struct process *process, uint64_t offset,
		       const struct trace_block *block, uint64_t present)
{
	if (block->written.ticks > process->last_sample.ticks)
		process->last_sample = block->written;
	if (block->kind == TRACE_BLOCK_EVENTS || block->kind == TRACE_BLOCK_PACKED)
		return load_extent(process, offset, block, present);
	if (present < block->used || block->kind == TRACE_BLOCK_CLOCK)
		return true;
	if (block->kind == TRACE_BLOCK_SCHEMA)
		return load_schema(process, offset, block->used);
	return load_name(trace, process, offset, block);
}

static int compare_extents(const void *left, const void *right)
{
	const struct extent *a = left;
	const struct extent *b = right;

	return a->first != b->first ? COMPARE(a->first, b->first) : COMPARE(a->offset, b->offset);
}

static bool load_blocks(struct trace *trace, struct process *process, uint64_t size)
{
	bool finished = process->header.flags & TRACE_FLAG_FINISHED;
	uint64_t end = finished ? process->header.length : UINT64_MAX;
	uint64_t offset = sizeof(process->header);
	struct trace_block block;

	if (size > end)
		return process_corrupt(process, end, "the trace ends here, and the file does not");
	for (; offset + sizeof(block) <= size; offset += sizeof(block) + block.length) {
		uint64_t body = offset + sizeof(block);

		if (!process_read(process, offset, &block, sizeof(block)))
			return false;
		/* Space that was allocated and never written. */
		if (!block.kind && !finished)
			break;
		if (!block.kind || block.kind > TRACE_BLOCK_PACKED)
			return process_corrupt(process, offset, "an unknown kind of block");
		if (block.used > block.length || block.length % 8 || body + block.length > end)
			return process_corrupt(process, offset, "a block of an impossible length");
		if (!load_block(trace, process, body, &block, min_size(block.used, size - body)))
			return false;
	}
	if (size == end && offset != end)
		return process_corrupt(process, offset, "a block of an impossible length");
	if (process->extent_count)
		qsort(process->extents, process->extent_count, sizeof(struct extent),
		      compare_extents);
	process->has_end = size == end;
	process->has_start = !process->header.horizon && !process->header.lost;
	if (!process->has_end && (finished || offset != size)) {
		warn(trace, process, "is cut off; using what it holds");
		/* The blocks of a recording are in no order. */
		process->has_start &= !(process->header.flags & TRACE_FLAG_FLIGHT);
	} else if (!finished) {
		warn(trace, process,
		     "has no end: its process still runs, was killed or ran out of disk");
	}
	if (process->header.lost)
		warn(trace, process, "lacks events that there was no room for");
	return true;
}

static bool load_process(struct trace *trace, struct process *process, uint64_t size)
{
	size_t length = min_size(size, sizeof(process->header));

	if (!process_read(process, 0, &process->header, length) || !check_header(process, length))
		return false;
	process->last_sample = process->header.start;
	if (length == sizeof(process->header))
		return load_blocks(trace, process, size);
	warn(trace, process, "is cut off within its header; leaving it out");
	trace->processes.count--;
	if (process->fd >= 0)
		close(process->fd);
	free(process->path);
	free(process);
	return true;
}

bool load_file(struct trace *trace, const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return refuse("cannot read %s: %s", path, strerror(errno));
	if (!S_ISREG(status.st_mode))
		return refuse("%s is not a weft trace, nor a regular file", path);
	if (trace_has_file(trace, &status))
		return true;

	struct process *process = allocate(1, sizeof(*process));

	process->fd = -1;
	process->device = status.st_dev;
	process->inode = status.st_ino;
	process->path = format_text("%s", path);
	vector_add(&trace->processes, process);
	return load_process(trace, process, (uint64_t)status.st_size);
}
