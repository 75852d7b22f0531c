/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the link's own files know of registered memory. */
#pragma once

#include "link/verbs/device.h"
#include "link/verbs/pin.h"

enum pin_purpose {
	PIN_FOR_BUFFERS, /* the link's own, which may use all of the memlock limit */
	PIN_FOR_USER,
};

struct pin {
	struct verbs_device *device;
	struct ibv_mr *region;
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

/* A leaf but for watch.h. Guards the accounts, the quarantines and the cache. */
extern pthread_mutex_t registration_mutex;

/* Before a device's first registration. */
void registration_start(void);
/* Evicts idle registrations to make room. NULL with errno set; logs nothing. */
struct pin *registration_open(struct verbs_device *device, const void *address, size_t length,
			      unsigned int access, enum pin_purpose purpose);
void registration_close(struct pin *pin);
/* How many more bytes the links' buffers may take beyond the least that each needs. */
size_t registration_buffer_room(void);
/* Warns that the memlock limit has no room for this many bytes; the first time, unasked. */
void registration_report_limit(size_t need);

/* As pin_acquire(), with at least these rights. pin_release() gives it back. */
struct pin *cache_acquire(struct verbs_device *device, const void *address, size_t *length,
			  unsigned int access);
/* Deregisters the idle registration that was used longest ago. False if there is none. */
bool cache_evict(void);
void cache_forget_device(struct verbs_device *device);
void cache_forget_in_child(void);
