/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of an inbox. */
#include "proto/inbox.h"

#include "proto/message.h"
#include "proto/pull.h"

void inbox_init(struct inbox *inbox)
{
	*inbox = (struct inbox){.directed = true,
				.statistics = &inbox->unseen,
				.engines = LIST_INITIALIZER(inbox->engines)};
	lock_open(&inbox->lock);
	pool_open(&inbox->receives, sizeof(struct receive));
	pool_open(&inbox->pulls, sizeof(struct pull));
	message_pools_open(inbox);
	for (size_t tagged = 0; tagged < 2; tagged++) {
		posted_queue_open(&inbox->posted[tagged]);
		unexpected_queue_open(&inbox->unexpected[tagged]);
	}
}

void inbox_destroy(struct inbox *inbox)
{
	for (size_t tagged = 0; tagged < 2; tagged++) {
		posted_queue_close(&inbox->posted[tagged]);
		unexpected_queue_close(&inbox->unexpected[tagged]);
	}
	message_pools_close(inbox);
	pool_close(&inbox->pulls);
	pool_close(&inbox->receives);
	hash_clear(&inbox->claimed);
	routes_clear(&inbox->sources);
	lock_close(&inbox->lock);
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

uint64_t source_of(const struct address *address)
{
	uint32_t ip;

	if (address->family != AF_INET)
		return address_hash(address) | UINT64_C(1) << 63;
	memcpy(&ip, address->ip, sizeof(ip));
	return UINT64_C(1) << 48 | (uint64_t)address->port << 32 | ip;
}
