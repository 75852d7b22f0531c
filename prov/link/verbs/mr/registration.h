/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Registered memory, within the process's memlock limit. Safe from any thread, under any lock. */
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>

#include "link/remote_memory.h"
#include "memory/watch.h"

struct verbs_device;

enum pin_purpose {
	PIN_FOR_BUFFERS, /* the link's own, which may use all of the memlock limit */
	PIN_FOR_USER,
	PIN_FOR_REGIONS, /* which last, and so may take only a share */
	PIN_PURPOSES
};

/* A range of memory, with a registration on each rail that has used it. */
struct pin {
	struct link_mr base;
	struct registrations *home;
	uint32_t lkeys[LINK_RAILS_MAX];
	_Atomic(struct ibv_mr *) mrs[LINK_RAILS_MAX];
	struct range_node node;
	uint64_t iova;
	unsigned int access; /* what it has, which may include IBV_ACCESS_LOCAL_WRITE unasked */
	enum pin_purpose purpose;
	atomic_bool extensible; /* it has been registered, and not withdrawn */
	pthread_mutex_t mutex;	/* held while it gains a registration */
	bool enlisted;		/* among its home's pins, from its first registration on */
	struct list sibling;

	/* The cache's. */
	unsigned int users;	 /* its region is one */
	bool of_region;		 /* and so it may never have been registered */
	bool listed;		 /* in one of its home's trees */
	bool vouched;		 /* cached only for as long as a region keeps its pages in place */
	atomic_bool anticipated; /* and not yet used */
	struct watch *watch;
	struct list idle;
};

/* What a domain's devices share, under registration_mutex. */
struct registrations {
	unsigned int rails;
	struct verbs_device *devices[LINK_RAILS_MAX];
	/* Written to take a device's registrations away; read to change the list or to deregister.
	 */
	pthread_rwlock_t departure;
	struct list pins;
	struct range_tree cached;
	struct range_tree regions;
	_Atomic(struct pin *) beacon;
	bool sweeping; /* the next two are in use */
	struct task sweeper;
	struct watch_listener listener;
};

/* A leaf but for watch.h. Guards the accounts and the cache. */
extern pthread_mutex_t registration_mutex;

/* Before a device's first registration. */
void registration_start(void);
/* Gives a device its rail, and the registrations of the first one; or new ones if that is NULL. */
int registrations_join(struct verbs_device *device, struct verbs_device *first);
/* Deregisters all that is on a device which nobody holds. The pins stay. */
void registrations_leave(struct verbs_device *device);
/* After all their devices have left. */
void registrations_close(struct registrations *registrations);
/* Evicts idle registrations to make room. NULL with errno set; logs nothing. */
struct pin *registration_open(struct verbs_device *device, const void *address, size_t length,
			      unsigned int access, enum pin_purpose purpose);
void registration_close(struct pin *pin);
/* Registers it on this device too, unless it is. False with errno set. */
bool registration_extend(struct pin *pin, struct verbs_device *device);
/* Whether its registration on a device that is held takes memory windows. */
bool registration_binds(const struct pin *pin, const struct verbs_device *device);
/* It gains no more registrations, and loses those that peers can use. */
void registration_withdraw(struct pin *pin);
/* How many more bytes the links' buffers may take beyond the least that each needs. */
size_t registration_buffer_room(void);
/* Warns that the memlock limit has no room for this many bytes; the first time, unasked. */
void registration_report_limit(size_t need);

/* lookup.c. As pin_acquire(), with at least these rights. cache_release() gives it back. */
struct pin *cache_acquire(struct verbs_device *device, const void *address, size_t *length,
			  unsigned int access, bool described);
/* Leaves a prefix in the cache for the next cache_acquire(), if it can be cached. */
void cache_anticipate(struct verbs_device *device, const void *address, size_t length,
		      unsigned int access, bool described);

/* cache.c. Under registration_mutex: counts a user. Takes NULL too. */
struct pin *cache_take(struct pin *pin);
void cache_release(struct pin *pin);
/* The same, for a pin that must not be found again. */
void cache_discard(struct pin *pin);
/* Caches a new pin. "region" is the one that vouches for its pages, if any. */
void cache_keep(struct pin *pin, const struct pin *region);
/* Deregisters the idle registration that was used longest ago. False if there is none. */
bool cache_evict(void);
/* Lets local buffers use a region's pin, and ends that. The second frees the pin. */
void cache_add_region(struct pin *pin);
void cache_remove_region(struct pin *pin);
void cache_forget(struct registrations *registrations);
void cache_forget_in_child(void);

/* The calls of struct link_rdma. */
size_t pin_window(void);
struct link_mr *pin_acquire(struct link_device *device, const void *address, size_t *length,
			    bool described);
void pin_anticipate(struct link_device *device, const void *address, size_t length, bool described);
void pin_release(struct link_mr *mr);
bool pin_extend(struct link_mr *mr, struct link_device *device);
uint32_t pin_beacon_rkey(struct link_device *base);
struct link_mr *pin_expose(struct link_device *device, void *address, size_t length,
			   unsigned int flags);
void pin_withdraw(struct link_mr *mr);

static inline struct pin *pin_of(struct range_node *node)
{
	return container_of(node, struct pin, node);
}

static inline bool pin_has_changed(struct pin *pin)
{
	return pin->watch && !range_is_empty(watch_changes(pin->watch));
}

/* Its part of a work request. Stays valid even if its region closes: the request then fails. */
static inline struct ibv_sge pin_piece(const struct pin *pin, unsigned int rail, const void *local,
				       size_t length)
{
	return (struct ibv_sge){link_address(pin->base.tag, (uintptr_t)local), length,
				pin->lkeys[rail]};
}
