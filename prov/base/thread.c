/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the provider's threads out of the application's signal handling. */
#include "base/thread.h"

#include <signal.h>
#include <string.h>

#include "base/log.h"

static __thread bool ours;

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int error = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error) {
		log_warn("cannot start the thread %s: %s; check ulimit -u and free memory", name,
			 strerror(error));
		return -error;
	}
	pthread_setname_np(*thread, name);
	return 0;
}

void thread_mark_ours(void)
{
	ours = true;
}

bool thread_is_ours(void)
{
	return ours;
}
