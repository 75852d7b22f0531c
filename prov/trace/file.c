/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates a trace file and appends blocks to it. */
#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/iov.h"
#include "base/log.h"
#include "base/path.h"
#include "trace/identity.h"
#include "trace/schema.h"

#define NAME_TRIES 1000
/* Gives the reader a rate for the clock even if the process dies at once. */
#define FIRST_CALIBRATION MILLISECOND

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
	int fd;
	uint64_t length;
	uint32_t flags;
	char path[PATH_MAX];
} file = {.fd = -1};

static bool fail(const char *action, int error)
{
	log_alert("tracing stops, the job goes on: cannot %s %s: %s", action, file.path,
		  strerror(error));
	descriptor_close(file.fd);
	file.fd = -1;
	return false;
}

static bool write_at(uint64_t offset, const struct iovec *pieces, size_t count)
{
	size_t length = iov_length(pieces, count);

	if (file.fd < 0)
		return false;
	if (!file_size_allowed(offset + length))
		return fail("write", EFBIG);
	for (size_t done = 0; done < length;) {
		struct iovec rest = iov_piece(pieces, count, done);
		ssize_t written = done ? pwritev(file.fd, &rest, 1, (off_t)(offset + done))
				       : pwritev(file.fd, pieces, (int)count, (off_t)offset);

		if (written > 0)
			done += (size_t)written;
		else if (!written || errno != EINTR)
			return fail("write", written ? errno : ENOSPC);
	}
	file.length = max_size(file.length, offset + length);
	return true;
}

static bool write_header(size_t offset, const void *bytes, size_t length)
{
	return write_at(offset, &(struct iovec){(void *)bytes, length}, 1);
}

bool trace_file_append(enum trace_block_kind kind, const void *bytes, size_t length)
{
	static const uint64_t padding;
	struct trace_block block = {.kind = kind,
				    .length = (uint32_t)align_up(length, sizeof(padding)),
				    .used = (uint32_t)length};
	struct iovec pieces[] = {{&block, sizeof(block)},
				 {(void *)bytes, length},
				 {(void *)&padding, block.length - length}};

	pthread_mutex_lock(&mutex);
	if (file.fd >= 0)
		block.written = ticks_sample();

	bool written = write_at(file.length, pieces, ARRAY_SIZE(pieces));

	pthread_mutex_unlock(&mutex);
	return written;
}

bool trace_file_name(enum trace_block_kind kind, uint32_t id, uint16_t endpoint, const char *text)
{
	struct trace_name name = {.id = id, .endpoint = endpoint};

	memcpy(name.text, text, strnlen(text, sizeof(name.text) - 1));
	return trace_file_append(kind, &name, sizeof(name));
}

static const char *find_variable(const char *name, void *unused)
{
	return getenv(name);
}

static void describe_process(struct trace_header *header)
{
	struct timespec now;

	memcpy(header->magic, TRACE_MAGIC, sizeof(header->magic));
	header->version = TRACE_VERSION;
	header->event_size = sizeof(struct fi_weft_event);
	header->process = (uint32_t)getpid();
	header->rank = identity_rank(find_variable, NULL);
	header->library = identity_library(0);
	header->start = ticks_sample();
	clock_gettime(CLOCK_REALTIME, &now);
	header->realtime = (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
	path_read_line("/proc/sys/kernel/random/boot_id", header->boot, sizeof(header->boot));
	path_read_line("/proc/self/comm", header->command, sizeof(header->command));
	gethostname(header->host, sizeof(header->host) - 1);
	for (char *slash; (slash = strchr(header->host, '/'));)
		*slash = '_';
}

/* Process ids recur, between runs and between containers: never replace a file. */
static bool create(const char *directory, const struct trace_header *header)
{
	for (int try = 0; try < NAME_TRIES; try++) {
		if (snprintf(file.path, sizeof(file.path), "%s/%s-%u-%d" TRACE_SUFFIX, directory,
			     header->host, header->process, try) >= (int)sizeof(file.path))
			return fail("create", ENAMETOOLONG);
		path_make_parents(file.path);
		file.fd = open(file.path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
		if (descriptor_mark_private(file.fd) >= 0)
			return true;
		if (errno != EEXIST)
			break;
	}
	return fail("create", errno);
}

/* Where the file system copies on write, a store to allocated space could still find it full. */
static void write_in_place(void)
{
	int flags = 0;

	if (!ioctl(file.fd, FS_IOC_GETFLAGS, &flags)) {
		flags |= FS_NOCOW_FL;
		ioctl(file.fd, FS_IOC_SETFLAGS, &flags);
	}
}

bool trace_file_open(const char *directory, uint32_t flags)
{
	struct trace_header header = {0};
	struct timespec pause = clock_timespec(FIRST_CALIBRATION);

	ticks_choose();
	describe_process(&header);
	header.flags = flags | (ticks_from_processor ? TRACE_FLAG_PROCESSOR_TICKS : 0);
	pthread_mutex_lock(&mutex);
	file.length = 0;
	file.flags = header.flags;
	if (create(directory, &header) && (flags & TRACE_FLAG_FLIGHT))
		write_in_place();
	write_header(0, &header, sizeof(header));
	pthread_mutex_unlock(&mutex);
	while (nanosleep(&pause, &pause) && errno == EINTR)
		continue;
	ticks_calibrate(header.start);
	return trace_file_append(TRACE_BLOCK_SCHEMA, trace_schema_text, strlen(trace_schema_text));
}

static void *extend_and_map(size_t size)
{
	int error = file_size_allowed(size) ? posix_fallocate(file.fd, 0, (off_t)size) : EFBIG;
	void *mapped = error ? MAP_FAILED
			     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, 0);

	if (mapped != MAP_FAILED) {
		file.length = size;
		return mapped;
	}
	error = error ? error : errno;
	/* Gives back what was allocated, which the job may need. */
	unlink(file.path);
	fail("make room for FI_WEFT_TRACE_SIZE in", error);
	return NULL;
}

struct trace_header *trace_file_map(size_t length, size_t *offset)
{
	pthread_mutex_lock(&mutex);
	*offset = file.length;

	void *mapped = file.fd < 0 ? NULL : extend_and_map(file.length + length);

	pthread_mutex_unlock(&mutex);
	return mapped;
}

void trace_file_close(uint64_t lost)
{
	trace_file_append(TRACE_BLOCK_CLOCK, NULL, 0);
	pthread_mutex_lock(&mutex);
	file.flags |= TRACE_FLAG_FINISHED;
	if (lost)
		write_header(offsetof(struct trace_header, lost), &lost, sizeof(lost));
	write_header(offsetof(struct trace_header, length), &file.length, sizeof(file.length));
	write_header(offsetof(struct trace_header, flags), &file.flags, sizeof(file.flags));
	descriptor_close(file.fd);
	file.fd = -1;
	pthread_mutex_unlock(&mutex);
}

void trace_file_disown_in_child(void)
{
	pthread_mutex_init(&mutex, NULL);
	file.fd = -1;
}
