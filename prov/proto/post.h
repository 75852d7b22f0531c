/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posts a message in one buffer. A small one is inlined from libfabric's call to the ring. */
#pragma once

#include "proto/message/send.h"

_Static_assert(SLOT_BYTES <= WIRE_THROTTLED_MAX,
	       "no throttle but a pause bears on what is inlined");

/* Without the lock. */
ssize_t engine_send_buffer_slowly(struct engine *engine, const void *buffer, size_t length,
				  fi_addr_t address, uint64_t tag, uint64_t data, uint64_t flags,
				  void *context);

/* With the lock, which it releases. */
ssize_t post_buffer_and_unlock(struct peer *peer, const void *buffer, size_t length, uint64_t tag,
			       uint64_t data, uint64_t flags, void *context);

void post_commit_traced(struct peer *peer, bool tagged, uint64_t tag, size_t length);

/* engine_transmit() for a message in one buffer. Without the lock. */
ALWAYS_INLINE ssize_t engine_send_buffer(struct engine *engine, const void *buffer, size_t length,
					 fi_addr_t address, uint64_t tag, uint64_t data,
					 uint64_t flags, void *context)
{
	struct lock *lock = engine->lock;

	if (likely(length <= SLOT_BYTES - sizeof(struct wire_message) && send_is_plain(flags) &&
		   lock_try_biased(lock))) {
		struct peer *peer = routes_peek(&engine->routes, address);

		if (likely(peer && peer->tx.direct == LINK_SHM &&
			   shm_fits(shm_of(peer->session.connection),
				    sizeof(struct wire_message) + length))) {
			struct shm_connection *connection = shm_of(peer->session.connection);

			copy_bytes(send_fill_header(shm_cell(connection), flags, tag, data), buffer,
				   length);
			if (tracing())
				post_commit_traced(peer, flags & FI_TAGGED, tag, length);
			else
				shm_commit_cells(connection, sizeof(struct wire_message) + length);
			send_count(peer, length);
			send_report(engine, engine->bindings.counters[COUNT_SEND], flags, context);
			lock_release_biased(lock);
			return 0;
		}
		if (likely(peer))
			return post_buffer_and_unlock(peer, buffer, length, tag, data, flags,
						      context);
		lock_release_biased(lock);
	}
	return engine_send_buffer_slowly(engine, buffer, length, address, tag, data, flags,
					 context);
}
