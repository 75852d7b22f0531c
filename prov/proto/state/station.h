/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A name, and the listeners at it. A station's mutex comes before its engines' locks. */
#pragma once

#include <pthread.h>

#include "base/service.h"
#include "proto/state/engine.h"
#include "proto/state/wire_handshake.h"

enum key_scope {
	KEY_NOWHERE,
	KEY_ON_NETWORKS, /* the user's secret: a local link admits only that user anyway */
	KEY_EVERYWHERE,
};

struct key {
	uint8_t scope;
	uint8_t bytes[32];
};

struct station {
	struct address address;
	enum fi_ep_type type;
	struct key key;
	unsigned int allowed_kinds; /* a bit for each kind of link */
	unsigned int link_kinds;    /* those of them that it listens on, and so dials on */
	struct listeners *listeners;
	_Atomic uint64_t heard_at[LINK_KINDS]; /* the last request or answer on each link */

	/* Of one that connections share. The domain's mutex guards the last three. */
	struct domain *domain;
	bool calls; /* its endpoints connect, rather than accept */
	struct hash callees;
	struct list domain_node;
	size_t users;

	pthread_mutex_t mutex;	   /* guards the rest */
	struct event_queue *queue; /* of a passive station */
	struct fid *fid;
	struct challenge challenge; /* the latest */
	uint8_t *tickets;    /* a bit for each challenge that is out; NULL before the first */
	struct list callers; /* whose connection data is not yet whole */
	size_t caller_count;
	struct list engines; /* the newest first */
};

/* Whether the engine's sessions may have lanes of that kind on that interface. */
static inline bool engine_has_lanes_on(const struct engine *engine, unsigned int interface,
				       enum link_kind kind)
{
	return engine->domain->interfaces[interface].devices[kind] &&
	       link_types[kind]->traits.resumes && engine->station->link_kinds & 1U << kind;
}
