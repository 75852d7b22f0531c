/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the measurements share: endpoints, workers, and readings of memory. Any error is fatal. */
#pragma once

#include <netinet/in.h>
#include <stdatomic.h>
#include <sys/types.h>

#include <rdma/fi_domain.h>
#include <rdma/fi_tagged.h>

#include "base/clock.h"
#include "base/compiler.h"

/* Each prints its figures as a TAP line, and returns whether they are within the limit. */
bool measure_addresses(size_t count);
bool measure_unexpected(size_t count);
bool measure_all_to_all(size_t count);
bool measure_verbs_peers(size_t count);
bool measure_churn(size_t count);
bool measure_deaths(size_t count);

PRINTF_LIKE(2, 3) bool report(bool passed, const char *format, ...);

/* ---- Endpoints (site.c) ---- */

struct site {
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *endpoint;
	struct sockaddr_in name;
};

#define must(call) must_at(call, #call)
/* Fatal if the result is negative. */
ssize_t must_at(ssize_t result, const char *what);

/* Loads the provider and opens nothing, so that workers can still be started. */
void sites_prepare(const char *address);
void site_open(struct site *site);
void site_close(struct site *site);
fi_addr_t site_insert(struct site *site, const struct sockaddr_in *name);
/* Returns the next completion's error, or 0. */
int site_await(struct site *site);
void site_inject(struct site *site, fi_addr_t peer, uint64_t tag, const void *bytes, size_t length);
/* Returns the sender. */
fi_addr_t site_receive(struct site *site, uint64_t tag, void *bytes, size_t length);

/* ---- Processes (worker.c) ---- */

/* Zeroed, and shared with workers that start later. */
void *shared_new(size_t size);
/* Returns 0 in the worker, which dies with its parent. */
pid_t worker_start(void);
void worker_join(pid_t worker);

/* Fatal if any process has failed, or if nothing happens for minutes. */
#define wait_for(condition)                                    \
	for (uint64_t wait_start = clock_now(); !(condition);) \
	wait_a_little(wait_start, #condition)
void wait_a_little(uint64_t start, const char *what);
_Noreturn void give_up(const char *what, const char *why);

/* In bytes. Shared pages count in proportion, and page tables count too. */
ssize_t resident_bytes(void);
ssize_t heap_bytes(void);
ssize_t pinned_bytes(void);
ssize_t open_descriptors(void);
/* Of shared memory, and of the device's queues. */
ssize_t link_mappings(void);
