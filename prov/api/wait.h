/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Blocking on completion queues, counters, event queues and wait sets. */
#pragma once

#include "api/fabric.h"
#include "core/waker.h"

struct waitable;
struct worker;

struct waitable_type {
	/* Returns whether it found work. NULL if the service thread does all the work. */
	bool (*progress)(struct waitable *waitable);
	/* Calls a function for each worker that does that work. NULL likewise. */
	void (*visit_workers)(struct waitable *waitable, void (*visit)(struct worker *worker));
	/* Whether there are entries to read, or a change that *seen, which it updates, lacks. */
	bool (*has_news)(struct waitable *waitable, uint64_t *seen);
	/* Makes any further news fire the waker, and with "descriptor" signal that too. */
	void (*arm)(struct waitable *waitable, bool descriptor);
};

/* The part that all four kinds of object have. */
struct waitable {
	const struct waitable_type *type;
	struct fid *fid;
	enum fi_wait_obj kind;
	struct waker *waker;
	pid_t opener;
	user_count users;
	uint64_t seen; /* by fi_trywait() and the wait set */
	struct wait_set *set;
	struct list set_node;
};

/* What one call waits for. */
struct condition {
	bool (*holds)(struct condition *condition);
	/* Makes the waker fire when it may hold. NULL if any news will do. */
	void (*arm)(struct condition *condition);
	struct waitable *waitable;
};

/* Checks the attributes. The object then opens its waker with the next two calls' answers. */
int waitable_prepare(struct waitable *waitable, enum fi_wait_obj kind, struct fid_wait *set);
bool waitable_has_descriptor(const struct waitable *waitable);
struct waker *waitable_set_waker(const struct waitable *waitable);
/* Once the object is whole. */
void waitable_open(struct waitable *waitable, const struct waitable_type *type, struct fid *fid,
		   struct waker *waker);
/* Before the object is taken apart. -FI_EBUSY if it has users. */
int waitable_close(struct waitable *waitable, const char *what);
/* NULL for an object of another kind or of another provider. */
struct waitable *waitable_of(struct fid *fid);
/* Serves fi_control(). */
int waitable_control(struct fid *fid, int command, void *argument);
bool waitable_progress(struct waitable *waitable);
void waitable_visit_workers(struct waitable *waitable, void (*visit)(struct worker *worker));

/* Spins for a while, then sleeps. Returns 0, -FI_ETIMEDOUT, or -FI_EINTR after a signal. */
int wait_for(struct condition *condition, uint64_t deadline);
/* fi_trywait(). */
int wait_try(struct fid_fabric *fabric, struct fid **fids, int count);

struct wait_set {
	struct fid_wait wait;
	struct waitable waitable;
	struct api_fabric *fabric;
	struct waker waker;
	pthread_mutex_t mutex; /* guards the members, and comes before their locks */
	struct list members;
};

int wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attributes,
		  struct fid_wait **result);
int poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attributes,
		  struct fid_poll **result);
