/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of an inbox. */
#include "proto/state/inbox.h"

#include <stdlib.h>

#include "proto/state/engine.h"

const size_t message_pool_sizes[MESSAGE_POOLS] = {sizeof(struct message) + 8, 384};

void inbox_init(struct inbox *inbox, struct lock *lock)
{
	*inbox = (struct inbox){.lock = lock,
				.directed = true,
				.statistics = &inbox->unseen,
				.throttled = LIST_INITIALIZER(inbox->throttled),
				.engines = LIST_INITIALIZER(inbox->engines)};
	context_index_open(&inbox->contexts);
	pool_open(&inbox->receives, sizeof(struct receive));
	pool_open(&inbox->rendezvous, sizeof(struct rendezvous));
	for (size_t i = 0; i < MESSAGE_POOLS; i++)
		pool_open(&inbox->messages[i], message_pool_sizes[i]);
	for (size_t tagged = 0; tagged < 2; tagged++) {
		posted_queue_open(&inbox->posted[tagged]);
		unexpected_queue_open(&inbox->unexpected[tagged]);
	}
}

void inbox_trim(struct inbox *inbox)
{
	for (size_t i = 0; i < MESSAGE_POOLS; i++)
		pool_close(&inbox->messages[i]);
	for (size_t i = 0; i < SPARE_MESSAGES; i++) {
		free(inbox->spares[i]);
		inbox->spares[i] = NULL;
	}
	inbox->message_peak = 0;
}

void inbox_destroy(struct inbox *inbox)
{
	for (size_t tagged = 0; tagged < 2; tagged++) {
		posted_queue_close(&inbox->posted[tagged]);
		unexpected_queue_close(&inbox->unexpected[tagged]);
	}
	inbox_trim(inbox);
	pool_close(&inbox->rendezvous);
	pool_close(&inbox->receives);
	context_index_close(&inbox->contexts);
	hash_clear(&inbox->claimed);
	routes_clear(&inbox->sources);
}

struct engine *inbox_home(struct inbox *inbox)
{
	return list_empty(&inbox->engines) ? NULL
					   : list_first(&inbox->engines, struct engine, inbox_node);
}

void inbox_settle(struct inbox *inbox)
{
	struct engine *home = inbox_home(inbox);
	uint64_t posted = load_relaxed(&inbox->statistics->receives_posted);

	store_relaxed(&inbox->statistics->receives_posted, 0);
	inbox->statistics = home ? home->statistics : &inbox->unseen;
	store_relaxed(&inbox->statistics->receives_posted, posted);
	inbox->directed = !home || (home->bindings.addresses &&
				    home->bindings.capabilities & FI_DIRECTED_RECV);
	routes_clear(&inbox->sources);
}
