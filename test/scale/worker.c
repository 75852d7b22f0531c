/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts workers, waits, and reads what a process holds. */
#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scale.h"

#define SPIN (200 * MICROSECOND)
#define PATIENCE (900 * SECOND)

static atomic_bool *failed;

void give_up(const char *what, const char *why)
{
	if (!failed || !atomic_exchange(failed, true))
		report(false, "%s: %s", what, why);
	_exit(1);
}

void *shared_new(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		give_up("mmap", strerror(errno));
	return memory;
}

pid_t worker_start(void)
{
	pid_t parent = getpid();

	if (!failed)
		failed = shared_new(sizeof(*failed));

	pid_t worker = fork();

	if (worker < 0)
		give_up("fork", strerror(errno));
	if (!worker && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(1);
	return worker;
}

void worker_join(pid_t worker)
{
	int status;

	if (waitpid(worker, &status, 0) != worker || status)
		give_up("a worker", "it has failed");
}

void wait_a_little(uint64_t start, const char *what)
{
	uint64_t waited = clock_now() - start;

	if (failed && *failed)
		_exit(1);
	if (waited > PATIENCE)
		give_up(what, "waited in vain");
	if (waited > SPIN)
		usleep(min_size(waited / 8, 20 * MILLISECOND) / MICROSECOND);
}

/* Over the lines that hold the text: the sum of the kibibytes behind it, or else their count. */
static ssize_t scan(const char *path, const char *text, bool sizes)
{
	FILE *file = fopen(path, "re");
	ssize_t result = 0;
	char line[512];

	if (!file)
		give_up(path, strerror(errno));
	while (fgets(line, sizeof(line), file)) {
		const char *found = strstr(line, text);

		if (found)
			result += sizes ? strtol(found + strlen(text), NULL, 10) * 1024 : 1;
	}
	fclose(file);
	return result;
}

ssize_t resident_bytes(void)
{
	return scan("/proc/self/smaps_rollup", "Anonymous:", true) +
	       scan("/proc/self/smaps_rollup", "Pss_Shmem:", true) +
	       scan("/proc/self/status", "VmPTE:", true);
}

ssize_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return (ssize_t)(heap.uordblks + heap.hblkhd);
}

ssize_t pinned_bytes(void)
{
	return scan("/proc/self/status", "VmPin:", true);
}

ssize_t open_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	ssize_t count = -3; /* ".", ".." and its own */

	if (!directory)
		give_up("/proc/self/fd", strerror(errno));
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

ssize_t link_mappings(void)
{
	return scan("/proc/self/maps", "memfd:weft", false) +
	       scan("/proc/self/maps", "/uverbs", false);
}
