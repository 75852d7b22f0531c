/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A worker is what a poll drives: one link for each device in use, and the peers that have output
 * or a timer. An engine has its own, but a domain's FI_EP_MSG engines share one, so that a
 * connection costs neither descriptors, pinned buffers nor polling time.
 */
#pragma once

#include "base/service.h"
#include "link/inline.h"
#include "proto/state/domain.h"

/* Who makes progress. */
enum poller {
	POLLER_APPLICATION,
	POLLER_BESIDE_SLEEPER, /* the application, while another of its threads sleeps */
	POLLER_SERVICE,
	POLLER_NONE, /* the links are armed, and will wake the service thread */
};

/* What the service thread knows of the application's activity. */
struct activity {
	atomic_bool hurried; /* frames may be held, so it looks often */
	uint32_t seen_polls;
	uint64_t polled_at;
};

/* What the application's polling threads keep, for pace.h. */
struct pace {
	uint32_t idle_polls;
	uint32_t patience;     /* idle polls before giving way */
	bool held;	       /* a link has held a frame since the last look */
	bool beside_computing; /* a yield would hand the core to no rank, for a whole time slice */
	uint32_t waits;	       /* runs of idle polls since the last yield */
	uint32_t tries;
	uint64_t trial;
	uint64_t idle_since;
	uint64_t awaited_since;
	uint64_t postponed_at;
};

/* One of each kind, but one with RDMA for each rail. */
#define WORKER_LINKS_MAX (LINK_KINDS - 2 + LINK_RAILS_MAX)

struct worker_link {
	struct task task;
	struct worker *worker;
	struct link *link;
	struct link_device *device;
	unsigned int uses;  /* by main lanes and stripes */
	unsigned int place; /* in the worker's "links" */
};

struct worker {
	struct lock *lock; /* guards the worker, its links, its engines and their inboxes */
	atomic_bool enabled;
	bool batching; /* a push of the links is about to follow */
	_Atomic enum poller poller;
	uint32_t posts;
	uint32_t pulse_at_posts;   /* the count of polls when "posts" was last 0 */
	unsigned int polled_count; /* of the links that every poll reads, which come first */
	unsigned int link_count;
	struct link *links[WORKER_LINKS_MAX]; /* the inlined one first; others open at need */
	struct pace pace;
	struct activity activity;
	struct list busy; /* peers with output that may be able to move */
	struct worker_rma rma;

	struct list engines;
	struct list awaited; /* peers that may owe an answer */
	struct list timed;   /* peers that have a time to dial again, or to give up */
	uint64_t probe_at;   /* CLOCK_NEVER while there is no peer to probe, and no ring to trim */
	uint32_t silences_seen;
	struct hash sleepers; /* the application's threads that wait to be woken */
	struct domain *domain;
	size_t users; /* under the domain's mutex */
	struct task tick;
	struct task chores;
	void (*serve_link)(struct task *task, bool readable);
	struct worker_link opened[WORKER_LINKS_MAX]; /* in the order of opening */
	struct lock own_lock;
};

ALWAYS_INLINE struct link *worker_inlined(struct worker *worker)
{
	return worker->links[0];
}

ALWAYS_INLINE void worker_lock(struct worker *worker)
{
	lock_acquire(worker->lock);
}

ALWAYS_INLINE void worker_unlock(struct worker *worker)
{
	lock_release(worker->lock);
}
