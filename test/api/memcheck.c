/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* To valgrind's memcheck, the bytes that have arrived are defined, whoever wrote them. */
#include "fixture.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define VALGRIND "/usr/bin/valgrind"
#define INSIDE "WEFT_TEST_UNDER_VALGRIND"
#define SIZE (256 * KIB)
/* Enough for a peer to help with a copy, and to earn direct access to a region. */
#define ROUNDS 8

/* Starts this child again, with the same three arguments. Any report makes it fail. */
static void enter_valgrind(void)
{
	char line[256] = {0}, program[PATH_MAX] = {0};
	char *words[9] = {VALGRIND, "--quiet", "--fair-sched=yes", "--error-exitcode=99", program};
	char *word = line;

	if (getenv(INSIDE))
		return;

	FILE *file = fopen("/proc/self/cmdline", "re");

	check(file && fread(line, 1, sizeof(line) - 1, file));
	check(readlink("/proc/self/exe", program, sizeof(program) - 1) > 0);
	for (size_t i = 5; i < 8; i++)
		words[i] = word += strlen(word) + 1;
	setenv(INSIDE, "yes", 1);
	execv(VALGRIND, words);
	fail("cannot run " VALGRIND);
}

/* Unlike the fixture's buffers, these are undefined to memcheck. */
static void *undefined_bytes(size_t size)
{
	void *bytes = malloc(size);

	check(bytes);
	return bytes;
}

static void take_messages(struct node *node, fi_addr_t peer)
{
	for (uint64_t i = 0; i < ROUNDS; i++) {
		void *bytes = undefined_bytes(SIZE);

		post(fi_recv(node->ep, bytes, SIZE, NULL, peer, bytes));
		await(node->receive_cq, bytes);
		check_pattern(bytes, SIZE, i);
		free(bytes);
	}
}

static void read_region(struct process *parent, struct node *node, fi_addr_t peer)
{
	struct remote remote;

	process_hear(parent, &remote, sizeof(remote));
	for (uint64_t i = 0; i < ROUNDS; i++) {
		void *bytes = undefined_bytes(SIZE);

		post(fi_read(node->ep, bytes, SIZE, NULL, peer, remote.address, remote.key, bytes));
		await(node->send_cq, bytes);
		check_pattern(bytes, SIZE, ROUNDS);
		free(bytes);
	}
}

static void be_written(struct process *parent, struct node *node)
{
	uint8_t *bytes = undefined_bytes(ROUNDS * SIZE);
	struct region *region = region_open(node, bytes, ROUNDS * SIZE, FI_REMOTE_WRITE);

	process_tell(parent, &region->remote, sizeof(region->remote));
	process_meet(parent);
	for (uint64_t i = 0; i < ROUNDS; i++)
		check_pattern(bytes + i * SIZE, SIZE, i);
	region_close(region);
	free(bytes);
}

static void watched(struct process *parent, long unused)
{
	enter_valgrind();

	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(parent, node);

	take_messages(node, peer);
	read_region(parent, node, peer);
	be_written(parent, node);
}

api_test(memcheck, large_messages_reads_and_writes_draw_no_report)
{
	if (access(VALGRIND, X_OK))
		cr_skip_test("valgrind is not installed");
	if (dlsym(RTLD_DEFAULT, "__asan_init") || dlsym(RTLD_DEFAULT, "__tsan_init"))
		cr_skip_test("valgrind cannot run a program that has a sanitizer");
	if (on_verbs() && !long_forms())
		cr_skip_test("valgrind takes a minute in the rig: use --long");

	struct process *child = process_start(watched, 0);
	struct node *node = node_open(&(struct options){.send_flags = FI_DELIVERY_COMPLETE});
	fi_addr_t peer = process_connect(child, node);
	struct region *region =
		region_open(node, buffer_patterned(SIZE, ROUNDS), SIZE, FI_REMOTE_READ);
	struct remote remote;

	for (uint64_t i = 0; i < ROUNDS; i++) {
		post(fi_send(node->ep, buffer_patterned(SIZE, i), SIZE, NULL, peer, NULL));
		await(node->send_cq, NULL);
	}
	process_tell(child, &region->remote, sizeof(region->remote));
	process_hear(child, &remote, sizeof(remote));
	for (uint64_t i = 0; i < ROUNDS; i++) {
		post(fi_write(node->ep, buffer_patterned(SIZE, i), SIZE, NULL, peer,
			      remote.address + i * SIZE, remote.key, NULL));
		await(node->send_cq, NULL);
	}
	process_meet(child);
	process_join(child);
}
