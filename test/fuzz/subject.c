/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Plays the application of the endpoint under test, and holds it to one completion for each post.
 */
#include "subject.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/iov.h"
#include "base/settings.h"
#include "core/address_vector.h"
#include "core/completion_queue.h"
#include "memory/watch.h"

#define OPERATIONS 32
#define REGIONS 3
#define DESCRIPTORS_CHECKED 48
#define SETTLING_ROUNDS 100

struct operation {
	uint64_t flags; /* 0 while it is free */
	struct iovec pieces[2];
};

struct subject subject;
static struct completion_queue queue;
static struct address_vector addresses;
static struct operation operations[OPERATIONS];
static struct region *regions[REGIONS];
static struct iovec region_pieces[REGIONS][2];
static int descriptors;

void violate(const char *file, int line, const char *condition)
{
	fprintf(stdout, "%s:%d: %s is false\n", file, line, condition);
	fflush(stdout);
	abort();
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < DESCRIPTORS_CHECKED; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void allocate(struct iovec pieces[2], size_t first, size_t second)
{
	pieces[0] = (struct iovec){calloc(1, first + !first), first};
	pieces[1] = (struct iovec){calloc(1, second + !second), second};
	require(pieces[0].iov_base && pieces[1].iov_base);
}

static void release(struct iovec pieces[2])
{
	free(pieces[0].iov_base);
	free(pieces[1].iov_base);
}

static void toggle_region(size_t key)
{
	static const uint64_t rights[REGIONS] = {FI_REMOTE_READ | FI_REMOTE_WRITE, FI_REMOTE_READ,
						 FI_REMOTE_WRITE};

	if (regions[key]) {
		domain_close_region(subject.domain, regions[key]);
		regions[key] = NULL;
		release(region_pieces[key]);
		return;
	}
	allocate(region_pieces[key], 100, key ? 28 : 70000);
	require(!domain_open_region(
		subject.domain,
		&(struct region_attributes){region_pieces[key], 2, rights[key], key, false},
		&regions[key]));
}

void subject_open(enum fi_ep_type type, bool single_copy)
{
	unsigned int id = getpid();
	uint8_t style = script_byte();

	if (!settings.auth_key)
		settings_load(NULL);
	settings.links = SETTING_LINK_SHM;
	settings.auth_key = "";
	settings.linger = 0;
	settings.single_copy = single_copy;
	settings.unexpected_limit = style & 1 ? 500 : MIB;
	descriptors = count_descriptors();
	subject.address = (struct address){{127, 192 | id >> 16, id >> 8, id}, 1, AF_INET};
	subject.peer_address = subject.address;
	subject.peer_address.port = 2;

	require(!domain_open(&(struct interface_attributes){.address = subject.address}, 1, true,
			     &subject.domain));
	require(!station_open(
		&(struct station_attributes){.address = subject.address, .type = type},
		&subject.station));
	require(!engine_open(subject.domain, subject.station, 0, &subject.engine));
	require(!completion_queue_open(&queue, false, NULL));
	require(!event_queue_open(&subject.events, false, NULL));
	address_vector_open(&addresses, 0);
	require(!address_vector_insert(&addresses, &subject.peer_address));
	engine_bind(
		subject.engine,
		&(struct bindings){.transmit_queue = &queue,
				   .receive_queue = &queue,
				   .addresses = type == FI_EP_RDM ? &addresses : NULL,
				   .events = &subject.events,
				   .fid = &subject.fid,
				   .capabilities = FI_DIRECTED_RECV | (style & 2 ? FI_SOURCE : 0),
				   .order = style & 4 ? ORDERS_ON_REQUEST : 0,
				   .min_multi_receive = 8});
	/* It never yields the processor. */
	subject.engine->worker->pace.patience = UINT32_MAX;
	engine_enable(subject.engine);
	for (size_t key = 0; key < REGIONS; key++)
		toggle_region(key);
}

struct hello subject_hello(void)
{
	return (struct hello){.version = WIRE_VERSION,
			      .endpoint_type = FI_EP_RDM,
			      .port = subject.peer_address.port,
			      .nonce = 0x81};
}

static void finish(struct operation *operation)
{
	release(operation->pieces);
	operation->flags = 0;
}

static void note(const struct completion *completion, bool failed)
{
	struct operation *operation = completion->context;

	if (!operation) {
		require(completion->flags & FI_REMOTE_CQ_DATA);
		return;
	}
	require(operation->flags);
	if (!failed && !(operation->flags & (FI_PEEK | FI_DISCARD)))
		require(completion->length <= iov_length(operation->pieces, 2));
	if (!(operation->flags & FI_MULTI_RECV) || completion->flags & FI_MULTI_RECV)
		finish(operation);
}

static ssize_t take_completion(struct completion *completion)
{
	lock_acquire(&queue.lock);

	ssize_t result = completion_queue_take(&queue, completion, sizeof(*completion), 1, NULL);

	lock_release(&queue.lock);
	return result;
}

static void take_completions(void)
{
	struct completion completion;
	struct completion_error error;

	for (ssize_t result; (result = take_completion(&completion)) != -FI_EAGAIN;) {
		require(result == 1 || completion_queue_read_error(&queue, &completion, &error));
		note(&completion, result != 1);
	}
}

void subject_poll(void)
{
	worker_progress(subject.engine->worker);
	take_completions();
}

static uint64_t choose_flags(void)
{
	static const uint64_t kinds[] = {
		FI_MSG,
		FI_TAGGED | FI_DELIVERY_COMPLETE,
		FI_TAGGED | FI_MATCH_COMPLETE,
		FI_MSG | FI_FENCE,
		FI_RMA | FI_WRITE,
		FI_RMA | FI_READ,
		FI_ATOMIC | FI_WRITE,
		FI_ATOMIC | FI_READ,
		FI_RECV | FI_MSG,
		FI_RECV | FI_MSG | FI_MULTI_RECV,
		FI_RECV | FI_TAGGED,
		FI_RECV | FI_TAGGED | FI_PEEK | FI_CLAIM,
		FI_RECV | FI_TAGGED | FI_PEEK | FI_DISCARD,
		FI_RECV | FI_TAGGED | FI_CLAIM,
	};

	return kinds[script_byte() % ARRAY_SIZE(kinds)] | FI_COMPLETION;
}

static void post(struct operation *operation)
{
	uint64_t flags = choose_flags();
	uint8_t style = script_byte();
	bool split = style & 1 && !(flags & (FI_MULTI_RECV | FI_ATOMIC));
	size_t first = flags & FI_ATOMIC ? 16 : script_length();

	operation->flags = flags;
	allocate(operation->pieces, first, split ? script_length() : flags & FI_ATOMIC ? first : 0);

	struct fi_rma_iov remote = {.len = iov_length(operation->pieces, 1 + split)};
	struct post post = {.flags = flags & ~FI_RECV,
			    .context = operation,
			    .address = flags & FI_RECV && style & 2 ? FI_ADDR_UNSPEC : 0,
			    .iov = operation->pieces,
			    .iov_count = 1 + split,
			    .length = remote.len,
			    .tag = flags & FI_TAGGED ? style >> 6 : 0,
			    .ignore = style & 4 ? UINT64_MAX : 0,
			    .remote = &remote,
			    .remote_count = 1,
			    .result = &operation->pieces[1],
			    .result_count = !!(flags & FI_READ),
			    .datatype = FI_UINT64,
			    .operation = FI_SUM};

	if (flags & FI_RECV ? inbox_receive(engine_inbox(subject.engine), &post)
			    : engine_transmit(subject.engine, &post))
		finish(operation);
}

void subject_act(void)
{
	uint8_t choice = script_byte();
	struct operation *operation = &operations[choice % OPERATIONS];

	if (choice >= 250)
		toggle_region(choice % REGIONS);
	else if (choice >= 240)
		worker_doze(subject.engine->worker);
	else if (choice >= 160)
		worker_progress(subject.engine->worker);
	else if (operation->flags)
		inbox_cancel(engine_inbox(subject.engine), operation);
	else
		post(operation);
	take_completions();
}

void subject_pass_time(void)
{
	engine_lock(subject.engine);
	list_for_each (&subject.engine->worker->timed, struct peer, peer, timed_node) {
		peer->due_at = 0;
		peer->session.counted_at = clock_now();
		peer->session.heard_at = peer->session.counted_at - settings.timeout;
	}
	dial_run_timers(subject.engine->worker);
	engine_unlock(subject.engine);
}

void subject_settle(void)
{
	for (int round = 0, open = 1; open; round++) {
		require(round < SETTLING_ROUNDS);
		tasks_run();
		subject_pass_time();
		subject_poll();
		open = 0;
		for (size_t i = 0; i < OPERATIONS; i++) {
			if (operations[i].flags & FI_RECV)
				inbox_cancel(engine_inbox(subject.engine), &operations[i]);
			open += !!operations[i].flags;
		}
	}
}

void subject_close(void)
{
	engine_close(subject.engine);
	station_close(subject.station);
	for (size_t i = 0; i < OPERATIONS; i++)
		if (operations[i].flags)
			finish(&operations[i]);
	for (size_t key = 0; key < REGIONS; key++)
		if (regions[key])
			toggle_region(key);
	domain_close(subject.domain);
	address_vector_close(&addresses);
	event_queue_close(&subject.events);
	completion_queue_close(&queue);
	watch_shutdown();
	require(count_descriptors() <= descriptors);
}
