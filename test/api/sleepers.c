/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A thread that sleeps is woken by its message, whatever other threads have polled meanwhile. */
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "trouble.h"

#define TRIES 40

struct sleeper {
	struct node *node;
	double woken_at;
};

static void *sleep_in_the_call(void *argument)
{
	struct sleeper *sleeper = argument;
	struct fi_cq_tagged_entry entry;

	check_equal(fi_cq_sread(sleeper->node->receive_cq, &entry, 1, NULL, PATIENCE_MS), 1);
	sleeper->woken_at = wall_seconds();
	return NULL;
}

static void *sleep_on_the_descriptor(void *argument)
{
	struct sleeper *sleeper = argument;
	struct fid_cq *cq = sleeper->node->receive_cq;
	struct pollfd readable = {.events = POLLIN};
	struct fi_cq_tagged_entry entry;

	check_ok(fi_control(&cq->fid, FI_GETWAIT, &readable.fd));
	while (fi_cq_read(cq, &entry, 1) != 1)
		if (!fi_trywait(sleeper->node->fabric, &(struct fid *){&cq->fid}, 1))
			check_equal(poll(&readable, 1, PATIENCE_MS), 1);
	sleeper->woken_at = wall_seconds();
	return NULL;
}

/* A wake-up that waits for the takeover can never be sooner, and a busy machine needs only one try.
 */
static void check_wake_up(void *(*sleep)(void *))
{
	struct pair pair = pair_open(&(struct options){
		.threading = FI_THREAD_SAFE, .progress = FI_PROGRESS_MANUAL, .wait = FI_WAIT_FD});
	struct sleeper sleeper = {.node = pair.b};
	int soon = 0;

	pair_settle(&pair);
	for (int tries = 0; soon < 3; tries++) {
		pthread_t thread;

		check(tries < TRIES);
		check_ok(fi_trecv(pair.b->ep, NULL, 0, NULL, ANY, 0, 0, NULL));
		check_ok(pthread_create(&thread, NULL, sleep, &sleeper));
		usleep(50000);

		double polled_at = wall_seconds();

		check_equal(fi_cq_read(pair.b->send_cq, NULL, 0), -FI_EAGAIN);
		check_ok(fi_tinject(pair.a->ep, NULL, 0, pair.to_b, 0));
		check_ok(pthread_join(thread, NULL));
		soon += sleeper.woken_at - polled_at < MANUAL_TAKEOVER * 0.9;
	}
}

api_test(sleepers, a_poll_by_another_thread_does_not_put_off_a_blocking_read)
{
	check_wake_up(sleep_in_the_call);
}

api_test(sleepers, a_poll_by_another_thread_does_not_put_off_a_descriptor)
{
	check_wake_up(sleep_on_the_descriptor);
}
