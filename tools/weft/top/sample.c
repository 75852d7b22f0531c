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
#include "weft/top/names.h"

#define LINK_TARGET "/memfd:" STATISTICS_FILE_NAME " (deleted)"
#define TABLE_SIZE_MAX GIB

struct source {
	struct sample *sample;
	const struct sample_process *process;
	struct hash pending; /* slots, by endpoint */
};

static void add_pending(struct sample_row *row, const struct statistics_slot *slot)
{
	struct pending entries[PENDING_MAX];
	size_t count =
		statistics_get_pending(slot, row->values[STATISTIC_receives_posted], entries);

	row->pending = allocate(PENDING_MAX, sizeof(*row->pending));
	/* An MPI library always has untagged receives posted. */
	for (size_t i = 0; i < count; i++)
		if (!row->process->library || entries[i].source ||
		    entries[i].flags & PENDING_TAGGED)
			row->pending[row->pending_count++].entry = entries[i];
}

static void add_row(const struct fi_weft_statistics *found, void *argument)
{
	const struct source *source = argument;
	const struct statistics_slot *pending = hash_find(&source->pending, found->endpoint);
	struct sample *sample = source->sample;

	sample->rows = grow_array(sample->rows, sample->count, sizeof(*sample->rows));

	struct sample_row *row = &sample->rows[sample->count++];

	*row = (struct sample_row){.process = source->process,
				   .peer = found->peer,
				   .endpoint = found->endpoint,
				   .link = found->link};
	(void)snprintf(row->name, sizeof(row->name), "%s",
		       found->peer_name ? found->peer_name : found->endpoint_name);
	memcpy(row->values, found->values, sizeof(row->values));
	if (pending && !row->peer)
		add_pending(row, pending);
}

/* Visiting sorts the slots, so the pending ones are copied first. */
static void visit_slots(struct source *source, struct statistics_slot *slots, size_t count)
{
	struct vector copies = {0};

	for (struct statistics_slot *slot = slots; slot < slots + count; slot++) {
		void *copy = slot->kind == STATISTICS_PENDING
				     ? aligned_alloc(CACHE_LINE, sizeof(*slot))
				     : NULL;

		if (copy) {
			vector_add(&copies, memcpy(copy, slot, sizeof(*slot)));
			hash_put(&source->pending, slot->subject.endpoint, copy);
		}
	}
	statistics_visit(slots, count, add_row, source);
	hash_clear(&source->pending);
	vector_free(&copies);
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
		visit_slots(source, slots, (size_t)got / sizeof(*slots));
	free(slots);
}

struct environment {
	FILE *file;
	char *entry;
	size_t size;
};

static const char *find_variable(const char *name, void *argument)
{
	struct environment *environment = argument;
	size_t length = strlen(name);

	rewind(environment->file);
	while (getdelim(&environment->entry, &environment->size, '\0', environment->file) > 0)
		if (!strncmp(environment->entry, name, length) && environment->entry[length] == '=')
			return environment->entry + length + 1;
	return NULL;
}

static struct sample_process *identify(pid_t pid)
{
	struct sample_process *process = allocate(1, sizeof(*process));
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/environ", pid);

	struct environment environment = {.file = fopen(path, "re")};

	process->pid = pid;
	process->rank = environment.file ? identity_rank(find_variable, &environment) : -1;
	process->library = identity_library(pid);
	if (environment.file)
		fclose(environment.file);
	free(environment.entry);
	(void)snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	path_read_line(path, process->command, sizeof(process->command));
	if (process->rank >= 0)
		(void)snprintf(process->label, sizeof(process->label), "rank %d", process->rank);
	else
		(void)snprintf(process->label, sizeof(process->label), "%s[%d]", process->command,
			       pid);
	return process;
}

static void read_process(struct sample *sample, pid_t pid)
{
	struct source source = {.sample = sample};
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
		if (!source.process) {
			source.process = identify(pid);
			vector_add(&sample->processes, (void *)source.process);
		}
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

	if (a->process->pid != b->process->pid)
		return a->process->rank != b->process->rank
			       ? COMPARE(a->process->rank, b->process->rank)
			       : COMPARE(a->process->pid, b->process->pid);
	if (a->endpoint != b->endpoint)
		return COMPARE(a->endpoint, b->endpoint);
	return COMPARE(a->peer, b->peer);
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
	if (row->rates[STATISTIC_messages_received] + row->rates[STATISTIC_messages_sent] > 0)
		row->pending_count = 0;
}

void sample_take(struct sample *sample, const struct sample *before)
{
	*sample = (struct sample){.time = clock_now()};
	read_all_processes(sample);
	if (sample->count)
		qsort(sample->rows, sample->count, sizeof(*sample->rows), compare_rows);
	for (size_t i = 0; before && i < sample->count; i++)
		find_rates(&sample->rows[i], before,
			   (double)(sample->time - before->time) / SECOND);
	names_resolve(sample);
}

void sample_free(struct sample *sample)
{
	for (size_t i = 0; i < sample->count; i++)
		free(sample->rows[i].pending);
	free(sample->rows);
	vector_free(&sample->processes);
}

struct tag sample_tag(const struct sample_row *row, const struct pending *entry)
{
	if (!(entry->flags & PENDING_TAGGED))
		return (struct tag){.kind = TAG_NONE};
	return tag_decode(row->process->library, entry->tag, entry->flags & PENDING_ANY_TAG);
}

struct pending_words sample_pending_words(const struct pending *entry)
{
	if (entry->flags & PENDING_RECEIVE)
		return (struct pending_words){"receive", "waits for a message from"};
	if (entry->flags & PENDING_SEND)
		return (struct pending_words){"send", "waits to send a message to"};
	return (struct pending_words){"message", "holds an unmatched message from"};
}
