/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Walks /proc, whose entries may vanish at any moment. */
#include "weft/stat/threads.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weft/output.h"

#define PROC_PATH_MAX 64

static bool read_head(pid_t process, pid_t thread, const char *leaf, char *text, size_t size)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", process, thread, leaf);

	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	text[fread(text, 1, size - 1, file)] = 0;
	fclose(file);
	return *text;
}

/* The file begins "ID (NAME) STATE ", where the name may hold any character. */
static void add_thread(struct threads *threads, pid_t process, pid_t id)
{
	struct thread thread = {.process = process, .id = id};
	char text[128];

	if (!read_head(process, id, "stat", text, sizeof(text)))
		return;

	const char *open = strchr(text, '(');
	const char *close = strrchr(text, ')');

	if (!open || !close || close < open || !close[1])
		return;
	memcpy(thread.name, open + 1,
	       min_size((size_t)(close - open - 1), sizeof(thread.name) - 1));
	thread.alive = !strchr("ZX", close[2]);
	threads->items = reallocate(threads->items, threads->count + 1, sizeof(thread));
	threads->items[threads->count++] = thread;
}

static void add_process(struct threads *threads, pid_t process)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/task", process);

	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			add_thread(threads, process, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(directory);
}

static void add_children(struct threads *threads, struct thread parent)
{
	char path[PROC_PATH_MAX];
	char *word = NULL;
	size_t size = 0;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", parent.process, parent.id);

	FILE *file = fopen(path, "re");

	if (!file)
		return;
	while (getdelim(&word, &size, ' ', file) > 0)
		add_process(threads, (pid_t)strtol(word, NULL, 10));
	free(word);
	fclose(file);
}

struct threads threads_list(pid_t process, pid_t thread, bool descendants)
{
	struct threads threads = {0};

	if (thread)
		add_thread(&threads, process, thread);
	else
		add_process(&threads, process);
	for (size_t i = 0; descendants && i < threads.count; i++)
		add_children(&threads, threads.items[i]);
	return threads;
}

bool threads_alive(const struct threads *threads, pid_t process)
{
	for (size_t i = 0; i < threads->count; i++)
		if (threads->items[i].process == process && threads->items[i].alive)
			return true;
	return false;
}

pid_t thread_process(pid_t thread)
{
	static const char label[] = "\nTgid:";
	char text[512];
	const char *line = read_head(thread, thread, "status", text, sizeof(text))
				   ? strstr(text, label)
				   : NULL;

	return line ? (pid_t)strtol(line + strlen(label), NULL, 10) : 0;
}

bool thread_exists(const struct thread *thread)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/task/%d", thread->process, thread->id);
	return !access(path, F_OK);
}
