/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/thread. */
#include "base/thread.h"

#include <signal.h>

#include "unit.h"

static bool blocks(int number)
{
	sigset_t mask;

	pthread_sigmask(SIG_SETMASK, NULL, &mask);
	return sigismember(&mask, number);
}

static void *look_around(void *good)
{
	bool ours_at_first = thread_is_ours();

	thread_mark_ours();
	*(bool *)good = blocks(SIGUSR1) && blocks(SIGTERM) && !ours_at_first && thread_is_ours();
	return NULL;
}

Test(thread, blocks_signals_in_the_new_thread_only)
{
	pthread_t thread;
	sigset_t only;
	bool good = false;

	sigemptyset(&only);
	sigaddset(&only, SIGUSR2);
	pthread_sigmask(SIG_SETMASK, &only, NULL);
	cr_assert_eq(thread_start(&thread, "weft-test", look_around, &good), 0);
	pthread_join(thread, NULL);
	cr_assert(good);
	cr_assert(blocks(SIGUSR2) && !blocks(SIGUSR1) && !thread_is_ours());
}
