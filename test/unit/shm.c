/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Nudges, and the pages of rings. No timer runs here, so nothing else can pass for either. */
#include <criterion/criterion.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../fuzz/subject.h"

#define FRAME (4 * KIB)

/* Watches twice, a second apart. Returns whether the service thread has taken over. */
static bool taken_over(struct shm_connection *puppet, void (*between)(void))
{
	static uint64_t now;

	pulse_watch(&puppet->base, now += SECOND);
	if (between)
		between();
	pulse_watch(&puppet->base, now += SECOND);
	tasks_run();
	return subject.engine->worker->poller != POLLER_APPLICATION;
}

Test(shm, a_nudge_hands_progress_to_the_service_thread_only_when_polls_have_stopped)
{
	subject_open(FI_EP_RDM, false);

	struct shm_connection *puppet = puppet_open();
	struct link *link = worker_inlined(subject.engine->worker);

	for (int round = 0; round < 3; round++) {
		subject_poll();
		cr_assert_not(taken_over(puppet, subject_poll));
		pulse_excuse(link, true);
		cr_assert_not(taken_over(puppet, NULL));
		pulse_excuse(link, false);
		cr_assert(taken_over(puppet, NULL));
	}
}

/* The last of that many connections of a new link, each to itself. */
static struct shm_connection *open_loops(int count)
{
	struct connection *connection = NULL;
	struct link *link;

	cr_assert_eq(shm_link_open(NULL, (struct trace_subject){0}, &link), 0);
	while (count--) {
		cr_assert_eq(
			shm_connection_open(link, NULL, (struct trace_subject){0}, &connection), 0);
		cr_assert_eq(shm_loop(connection), 0);
	}
	return shm_of(connection);
}

static void close_loops(struct shm_link *link)
{
	for (uint32_t bell = 0; bell < link->capacity; bell++)
		if (link->connections[bell])
			shm_connection_close(&link->connections[bell]->base);
	shm_link_close(&link->base);
}

static void write_frames(struct shm_connection *loop, int count)
{
	for (int i = 1; i <= count; i++) {
		void *frame = shm_reserve(loop, FRAME);

		cr_assert(frame);
		memset(frame, i, FRAME);
		shm_commit(loop, FRAME);
	}
}

static void read_frames(struct shm_connection *loop, int count)
{
	uint8_t expected[FRAME];
	struct frame frame;

	for (int i = 1; i <= count; i++) {
		memset(expected, i, FRAME);
		cr_assert(shm_peek(loop, &frame) && frame.length == FRAME);
		cr_assert_arr_eq(frame.bytes, expected, FRAME);
		shm_consume(loop);
	}
}

static size_t resident_bulk(struct shm_connection *loop)
{
	size_t page = (size_t)getpagesize();
	uintptr_t start = align_up((uintptr_t)loop->out.bulk, page);
	unsigned char pages[BULK_SIZE / (4 * KIB)] = {0};
	size_t bytes = 0;

	cr_assert_eq(mincore((void *)start, BULK_SIZE, pages), 0);
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
		bytes += pages[i] & 1 ? page : 0;
	return bytes;
}

Test(shm, among_many_connections_single_frames_keep_to_a_few_pages)
{
	struct shm_connection *loop = open_loops(9);

	for (int i = 0; i < 200; i++) {
		write_frames(loop, 1);
		read_frames(loop, 1);
	}
	cr_assert_leq(resident_bulk(loop), max_size(16 * KIB, (size_t)getpagesize()));
	close_loops(loop->link);
}

Test(shm, an_idle_ring_gives_its_pages_back_but_keeps_unread_frames)
{
	struct shm_connection *loop = open_loops(1);

	for (int round = 0; round < 3; round++) {
		write_frames(loop, 60);
		for (int i = 0; i < 5; i++)
			shm_trim(loop->link);
		read_frames(loop, 60);
		cr_assert(loop->link->spread && resident_bulk(loop) >= 59 * FRAME);
		shm_trim(loop->link);
		cr_assert_not(loop->link->spread);
		cr_assert_leq(resident_bulk(loop), max_size(16 * KIB, (size_t)getpagesize()));
	}
	close_loops(loop->link);
}
