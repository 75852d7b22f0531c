/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Forks a check, limits its time and collects what it says. */
#include "weft/doctor/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "weft/output.h"

#define POLL_MILLISECONDS 5

static void add_remark(struct errand *errand, const char *remark, const char *detail)
{
	size_t length = strlen(errand->said);

	snprintf(errand->said + length, sizeof(errand->said) - length, "%s%s%s", length ? "; " : "",
		 remark, detail);
}

/* Both processes of an exchange may say the same. */
static void collect_remarks(struct errand *errand, int log)
{
	char text[4 * sizeof(errand->said)] = "";
	size_t prefix = strlen(output_command());
	char *rest = text;

	if (pread(log, text, sizeof(text) - 1, 0) <= 0)
		return;
	for (char *line; (line = strsep(&rest, "\n"));) {
		if (!strncmp(line, output_command(), prefix))
			line += prefix + strspn(line + prefix, ": ");
		if (!strstr(errand->said, line))
			add_remark(errand, line, "");
	}
}

static bool await(struct errand *errand, pid_t child)
{
	uint64_t start = clock_now();
	int status = -1;

	while (!waitpid(child, &status, WNOHANG)) {
		if (clock_now() - start > errand->timeout) {
			kill(child, SIGKILL);
			waitpid(child, NULL, 0);
			add_remark(errand, "it did not finish within --timeout", "");
			return false;
		}
		poll(NULL, 0, POLL_MILLISECONDS);
	}
	if (WIFSIGNALED(status))
		add_remark(errand, "it ended with: ", strsignal(WTERMSIG(status)));
	return !status;
}

static bool run_child(struct errand *errand, void *shared, int log)
{
	memcpy(shared, errand->state, errand->state_size);
	fflush(NULL);
	signal(SIGCHLD, SIG_DFL);

	pid_t child = fork();

	if (child < 0) {
		add_remark(errand, "cannot start a process: ", strerror(errno));
		return false;
	}
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(log, STDERR_FILENO);
		dup2(log, STDOUT_FILENO);
		/* Two processes may write at once. */
		setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
		exit(errand->run(shared) ? STATUS_SUCCESS : STATUS_FAILURE);
	}

	bool good = await(errand, child);

	memcpy(errand->state, shared, errand->state_size);
	collect_remarks(errand, log);
	return good;
}

bool errand_run(struct errand *errand)
{
	int log = memfd_create("weft-doctor", MFD_CLOEXEC);
	void *shared = mmap(NULL, errand->state_size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	bool good = false;

	errand->said[0] = 0;
	if (log >= 0 && shared != MAP_FAILED && !fcntl(log, F_SETFL, O_APPEND))
		good = run_child(errand, shared, log);
	else
		add_remark(errand, "cannot prepare the check: ", strerror(errno));
	if (shared != MAP_FAILED)
		munmap(shared, errand->state_size);
	if (log >= 0)
		close(log);
	return good;
}
