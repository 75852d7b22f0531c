/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Registered memory, within the process's memlock limit. Safe from any thread, under any lock. */
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>

#include "base/hash.h"
#include "base/list.h"
#include "link/remote_memory.h"

struct verbs_device;

enum pin_purpose {
	PIN_FOR_BUFFERS, /* the link's own, which may use all of the memlock limit */
	PIN_FOR_USER,
};

struct pin {
	struct link_mr base;
	struct verbs_device *device;
	struct ibv_mr *mr;
	uintptr_t start;
	uintptr_t end;
	unsigned int access; /* what it has, which may include IBV_ACCESS_LOCAL_WRITE unasked */
	enum pin_purpose purpose;

	/* The cache's. */
	unsigned int users;
	bool cached;
	struct watch *watch;
	struct list idle;
};

/* A device's, under registration_mutex. */
struct registrations {
	struct hash quarantine; /* from an rkey to how often it is there */
	struct pin **cached;	/* by their start */
	size_t cached_count;
};

/* A leaf but for watch.h. Guards the accounts, the quarantines and the cache. */
extern pthread_mutex_t registration_mutex;

/* Before a device's first registration. */
void registration_start(void);
/* Drops the device's idle registrations, and what it knows of them. */
void registrations_close(struct verbs_device *device);
/* Evicts idle registrations to make room. NULL with errno set; logs nothing. */
struct pin *registration_open(struct verbs_device *device, const void *address, size_t length,
			      unsigned int access, enum pin_purpose purpose);
void registration_close(struct pin *pin);
/* How many more bytes the links' buffers may take beyond the least that each needs. */
size_t registration_buffer_room(void);
/* Warns that the memlock limit has no room for this many bytes; the first time, unasked. */
void registration_report_limit(size_t need);

/* As pin_acquire(), with at least these rights. cache_release() gives it back. */
struct pin *cache_acquire(struct verbs_device *device, const void *address, size_t *length,
			  unsigned int access);
void cache_release(struct pin *pin);
/* Deregisters the idle registration that was used longest ago. False if there is none. */
bool cache_evict(void);
void cache_forget_device(struct verbs_device *device);
void cache_forget_in_child(void);

/* The calls of struct link_rdma. */
size_t pin_window(void);
struct link_mr *pin_acquire(struct link_device *device, const void *address, size_t *length);
void pin_release(struct link_mr *mr);
struct link_mr *pin_expose(struct link_device *device, void *address, size_t length, bool read,
			   bool write);
void pin_withdraw(struct link_mr *mr);
bool pin_quarantine(struct link_device *base, uint32_t key);
void pin_end_quarantine(struct link_device *base, uint32_t key);

/* Its part of a work request. */
static inline struct ibv_sge pin_piece(const struct pin *pin, const void *local, size_t length)
{
	return (struct ibv_sge){link_address(pin->base.tag, (uintptr_t)local), length,
				pin->mr->lkey};
}
