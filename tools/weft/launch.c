/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts the program that a subcommand wraps. */
#include "weft/launch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "weft/output.h"

int launch_replace(char **words)
{
	execvp(words[0], words);

	int error = errno;

	notice("cannot run '%s': %s", words[0], strerror(error));
	return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}

/* A byte through the gate releases the child; a byte back says that its exec failed. */
_Noreturn static void wait_at_gate(int gate, char **words)
{
	char byte;

	if (read(gate, &byte, 1) != 1)
		_exit(STATUS_FAILURE);

	int status = launch_replace(words);

	send(gate, "", 1, MSG_NOSIGNAL);
	_exit(status);
}

bool launch_hold(struct launch *launch, char **words)
{
	int fds[2];

	fflush(NULL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds)) {
		notice("cannot make a socket pair: %s", strerror(errno));
		return false;
	}
	*launch = (struct launch){fork(), fds[0]};
	if (launch->child < 0)
		notice("cannot start '%s': %s", words[0], strerror(errno));
	if (launch->child <= 0)
		close(fds[0]);
	if (!launch->child)
		wait_at_gate(fds[1], words);
	close(fds[1]);
	/* Were this ignored, as it may be by inheritance, the child's status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	return launch->child > 0;
}

bool launch_release(struct launch *launch)
{
	char byte;

	return send(launch->gate, "", 1, MSG_NOSIGNAL) == 1 && !read(launch->gate, &byte, 1);
}

bool launch_ended(const struct launch *launch)
{
	siginfo_t event = {0};

	return waitid(P_PID, (id_t)launch->child, &event, WEXITED | WNOHANG | WNOWAIT) ||
	       event.si_pid;
}

int launch_finish(struct launch *launch)
{
	int status;

	close(launch->gate);
	if (waitpid(launch->child, &status, 0) < 0)
		return fail("cannot wait for the command: %s", strerror(errno));
	return WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}
