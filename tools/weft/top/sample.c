/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds processes' statistics among their descriptors in /proc, and copies them. */
#include "weft/top/sample.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "weft/output.h"

#define LINK_TARGET "/memfd:" STATISTICS_FILE_NAME " (deleted)"
#define TABLE_SIZE_MAX GIB

struct source {
	struct sample *sample;
	pid_t pid;
	char command[16];
};

static void add_row(const struct fi_weft_statistics *found, void *argument)
{
	const struct source *source = argument;
	struct sample *sample = source->sample;

	sample->rows = grow_array(sample->rows, sample->count, sizeof(*sample->rows));

	struct sample_row *row = &sample->rows[sample->count++];

	*row = (struct sample_row){.pid = source->pid,
				   .peer = found->peer,
				   .endpoint = found->endpoint,
				   .link = found->link};
	memcpy(row->command, source->command, sizeof(row->command));
	(void)snprintf(row->name, sizeof(row->name), "%s",
		       found->peer_name ? found->peer_name : found->endpoint_name);
	memcpy(row->values, found->values, sizeof(row->values));
}

/* A copy, not a mapping: the process may end or scribble at any time. */
static void read_table(struct source *source, int fd)
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return;

	size_t size = align_up(min_size((size_t)status.st_size, TABLE_SIZE_MAX), CACHE_LINE);
	struct statistics_slot *slots = aligned_alloc(CACHE_LINE, size);
	ssize_t got = slots ? pread(fd, slots, size, 0) : 0;

	if (got > 0)
		statistics_visit(slots, (size_t)got / sizeof(*slots), add_row, source);
	free(slots);
}

static void read_process(struct sample *sample, pid_t pid)
{
	struct source source = {.sample = sample, .pid = pid};
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/fd", pid);

	DIR *descriptors = opendir(path);

	if (!descriptors)
		return;
	for (struct dirent *entry; (entry = readdir(descriptors));) {
		char target[sizeof(LINK_TARGET) + 1] = "";

		if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof(target) - 1) < 0 ||
		    strcmp(target, LINK_TARGET) != 0)
			continue;

		int fd = openat(dirfd(descriptors), entry->d_name,
				O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

		if (fd < 0)
			continue;
		(void)snprintf(path, sizeof(path), "/proc/%d/comm", pid);
		path_read_line(path, source.command, sizeof(source.command));
		read_table(&source, fd);
		close(fd);
	}
	closedir(descriptors);
}

static void read_all_processes(struct sample *sample)
{
	DIR *processes = opendir("/proc");

	if (!processes)
		exit(fail("cannot read /proc, where processes' statistics are found"));
	for (struct dirent *entry; (entry = readdir(processes));) {
		long pid = strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			read_process(sample, (pid_t)pid);
	}
	closedir(processes);
}

static int compare_rows(const void *left, const void *right)
{
	const struct sample_row *a = left;
	const struct sample_row *b = right;

	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	if (a->endpoint != b->endpoint)
		return a->endpoint < b->endpoint ? -1 : 1;
	return (a->peer > b->peer) - (a->peer < b->peer);
}

/* A row that is new has done all of its work since the sample before. */
static void find_rates(struct sample_row *row, const struct sample *before, double seconds)
{
	const struct sample_row *old = before->count ? bsearch(row, before->rows, before->count,
							       sizeof(*row), compare_rows)
						     : NULL;

	for (size_t i = 0; i < STATISTIC_COUNT; i++) {
		uint64_t from = old ? min_size(old->values[i], row->values[i]) : 0;

		row->rates[i] = (double)(row->values[i] - from) / seconds;
	}
}

void sample_take(struct sample *sample, pid_t only, const struct sample *before)
{
	*sample = (struct sample){.time = clock_now()};
	if (only)
		read_process(sample, only);
	else
		read_all_processes(sample);
	if (sample->count)
		qsort(sample->rows, sample->count, sizeof(*sample->rows), compare_rows);
	for (size_t i = 0; before && i < sample->count; i++)
		find_rates(&sample->rows[i], before,
			   (double)(sample->time - before->time) / SECOND);
}
