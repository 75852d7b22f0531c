/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Isolates a test, reads the provider's log, and counts what the process holds. */
#include "trouble.h"

#include <dirent.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rdma/fi_ext.h>

static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;
static char log_text[64 * KIB];

void trouble_begin(void)
{
	unsigned int id = getpid();
	char text[32];

	if (!on_verbs() && !strcmp(test_address(), "127.0.0.1")) {
		snprintf(text, sizeof(text), "127.%u.%u.%u", 128 | (id >> 16 & 63), id >> 8 & 255,
			 id & 255);
		setenv("WEFT_TEST_ADDRESS", text, 1);
	}
	snprintf(text, sizeof(text), "test %u", id);
	setenv("FI_WEFT_AUTH_KEY", text, 1);
	setenv("FI_WEFT_TIMEOUT", "600s", 1);
	setenv("FI_WEFT_LINGER", "100s", 1);
}

size_t rounds_of(size_t shm, size_t verbs, size_t long_shm, size_t long_verbs)
{
	if (long_forms())
		return on_verbs() ? long_verbs : long_shm;
	return on_verbs() ? verbs : shm;
}

uint16_t port_of(const struct sockaddr_storage *name)
{
	/* An IPv6 address has its port in the same place. */
	return ntohs(((const struct sockaddr_in *)name)->sin_port);
}

struct node *node_open_at(long port, struct options options)
{
	char service[24];

	snprintf(service, sizeof(service), "%ld", port);
	options.service = port ? service : NULL;

	struct node *node = node_open(&options);

	node->options.service = NULL;
	return node;
}

void poll_for(double seconds)
{
	double end = wall_seconds() + seconds;

	wait_until(wall_seconds() >= end);
}

static int log_enabled(const struct fi_provider *provider, enum fi_log_level level,
		       enum fi_log_subsys subsystem, uint64_t flags)
{
	return level == FI_LOG_WARN && !strcmp(provider->name, "weft");
}

static int log_ready(const struct fi_provider *provider, enum fi_log_level level,
		     enum fi_log_subsys subsystem, uint64_t flags,
		     uint64_t *time) /* NOLINT(readability-non-const-parameter) */
{
	return log_enabled(provider, level, subsystem, flags);
}

static void log_append(const struct fi_provider *provider, enum fi_log_level level,
		       enum fi_log_subsys subsystem, const char *function, int line,
		       const char *text)
{
	pthread_mutex_lock(&log_mutex);

	size_t length = strlen(log_text);

	snprintf(log_text + length, sizeof(log_text) - length, "%s", text);
	pthread_mutex_unlock(&log_mutex);
}

void log_capture(void)
{
	static struct fi_ops_log operations = {
		.enabled = log_enabled, .ready = log_ready, .log = log_append};
	static struct fid_logging logging = {.ops = &operations};

	if (!operations.size)
		check_ok(fi_import_log(API_VERSION, 0, &logging));
	pthread_mutex_lock(&log_mutex);
	log_text[0] = '\0';
	pthread_mutex_unlock(&log_mutex);
}

bool log_has(const char *text)
{
	pthread_mutex_lock(&log_mutex);

	bool found = strcasestr(log_text, text);

	pthread_mutex_unlock(&log_mutex);
	return found;
}

void check_log_at(const char *file, int line, const char *text)
{
	if (!log_has(text))
		fail_at(file, line, "the log lacks \"%s\": %.400s", text, log_text);
}

static size_t count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	check(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

/* Over the lines that hold the text: their count, or the sum of the numbers behind it. */
static size_t scan(const char *path, const char *text, bool sum)
{
	FILE *file = fopen(path, "re");
	size_t result = 0;
	char line[512];

	check(file);
	while (fgets(line, sizeof(line), file)) {
		const char *found = strstr(line, text);

		if (found)
			result += sum ? strtoul(found + strlen(text), NULL, 10) : 1;
	}
	fclose(file);
	return result;
}

struct holdings holdings_now(void)
{
	return (struct holdings){count_descriptors(), scan("/proc/self/maps", "memfd:weft", false),
				 scan("/proc/self/status", "VmPin:", true)};
}

void await_holdings(struct holdings before)
{
	wait_until(count_descriptors() <= before.descriptors);
	wait_until(holdings_now().mappings <= before.mappings);
	wait_until(holdings_now().pinned <= before.pinned);
}

void refuse_call(long call)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	check_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	check_ok(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
			 &(struct sock_fprog){COUNT_OF(filter), filter}));
	check(syscall(call, 0, 0, 0, 0, 0, 0) < 0 && errno == EPERM);
}
