/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A process may call exit() at any moment, whatever it has left open. */
#include "fixture.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROUNDS 4

static void talk_to_self(struct node *node, fi_addr_t self, void *into)
{
	uint64_t word = 1;

	post(fi_recv(node->ep, into, sizeof(word), NULL, FI_ADDR_UNSPEC, into));
	post(fi_inject(node->ep, &word, sizeof(word), self));
	await(node->receive_cq, into);
}

static void *talk_for_ever(void *started)
{
	struct node *node = node_open(NULL);
	fi_addr_t self = node_insert(node, &node->name);
	uint64_t word;

	talk_to_self(node, self, &word);
	check_ok(sem_post(started));
	for (;;)
		talk_to_self(node, self, &word);
	return NULL;
}

static ssize_t dawdle(void *cookie, const char *bytes, size_t size)
{
	usleep(20000);
	return (ssize_t)size;
}

static void exit_beside_thread(struct process *parent, long unused)
{
	/* Streams are flushed last of all, when libfabric has closed its providers. */
	FILE *slow = fopencookie(NULL, "w", (cookie_io_functions_t){.write = dawdle});
	static sem_t started;
	pthread_t thread;

	check(slow && fputc('x', slow) != EOF);
	check_ok(sem_init(&started, 0, 0));
	check_ok(pthread_create(&thread, NULL, talk_for_ever, &started));
	check_ok(pthread_detach(thread));
	check_ok(sem_wait(&started));
	exit(0);
}

api_test(exiting, while_another_thread_sends_and_polls)
{
	for (int i = 0; i < ROUNDS; i++)
		process_join(process_start(exit_beside_thread, 0));
}

static void exit_now(int signal)
{
	exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do this */
}

/* Long enough for the service thread to take over, and to wait for the endpoint's lock. */
static void tidy_slowly(void)
{
	usleep(300000);
}

/* The copy into a forbidden page raises a signal at a moment when the provider holds its locks. */
static void exit_inside_provider(struct process *parent, long unused)
{
	struct node *node = node_open(&(struct options){.progress = FI_PROGRESS_AUTO});
	fi_addr_t self = node_insert(node, &node->name);
	uint64_t *word = buffer_new(sizeof(*word));

	talk_to_self(node, self, word);
	post(fi_inject(node->ep, word, sizeof(*word), self));
	pair_settle(&(struct pair){node, node, self, self});
	check_ok(atexit(tidy_slowly));
	check(signal(SIGSEGV, exit_now) != SIG_ERR);
	check_ok(mprotect(word, sizeof(*word), PROT_NONE));
	fi_recv(node->ep, word, sizeof(*word), NULL, FI_ADDR_UNSPEC, NULL);
	fail("the message was not copied");
}

api_test(exiting, from_a_signal_handler_that_interrupted_the_provider)
{
	/* exit() is not safe in a handler, as ThreadSanitizer would say: programs rely on it still.
	 */
	setenv("TSAN_OPTIONS", "halt_on_error=1 report_signal_unsafe=0", 1);
	for (int i = 0; i < ROUNDS; i++)
		process_join(process_start(exit_inside_provider, 0));
}
