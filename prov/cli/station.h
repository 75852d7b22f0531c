/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One reliable endpoint of any provider, with all that it needs, and one peer. Only libfabric's
 * public calls are used. A function that returns false has said why.
 */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include "cli/rendezvous.h"

/* The most operations that may be unfinished at once. */
#define STATION_DEPTH 128
#define STATION_NAME_MAX 256

struct station_wish {
	const char *provider;
	const char *address; /* the local one, or NULL */
	uint64_t capabilities;
	bool scalable_regions; /* refuse virtual addresses and the provider's keys */
};

struct station {
	struct fid_ep *endpoint;
	struct fid_cq *cq;
	fi_addr_t peer;
	size_t inject_size;
	uint64_t posted;
	uint64_t completed;
	unsigned int stalls; /* polls since the last completion */
	bool failed;
	struct rendezvous *rendezvous; /* watched while waiting; may be NULL */
	struct station *companion;     /* a ring of stations that progress while one waits */
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	uint64_t next_key;
	struct fi_context2 contexts[STATION_DEPTH];
};

struct station_name {
	char bytes[STATION_NAME_MAX];
};

/* Returns what fi_getinfo() does, and reports nothing. */
int station_find(const struct station_wish *wish, struct fi_info **info);
/* The info must outlive the station. Close the station even if this fails. */
bool station_open(struct station *station, struct fi_info *info, struct rendezvous *rendezvous);
void station_close(struct station *station);

bool station_name(struct station *station, struct station_name *name);
/* Makes the named endpoint the peer. */
bool station_aim(struct station *station, const struct station_name *name);
/* Swaps names with the partner, and aims at its station. */
bool station_meet(struct station *station);
/* Leaves the region NULL if the access is only local and the provider needs no region for it. */
bool station_register(struct station *station, void *bytes, size_t length, uint64_t access,
		      struct fid_mr **region);

/* Takes a libfabric result. If it is an error, reports that "what" failed and fails the station. */
bool station_check(struct station *station, ssize_t result, const char *what);
/* After a call that did not return 0: whether to make it again. */
bool station_retry(struct station *station, ssize_t result, const char *what);
/* Polls a station and its companions once. It suits a rendezvous's "idle". */
void station_idle(void *station);
COLD void station_fail_completion(struct station *station, ssize_t result);
COLD void station_yield(struct station *station);

/* For an operation that will complete. */
static inline void *station_next_context(struct station *station)
{
	return &station->contexts[station->posted++ % STATION_DEPTH];
}

ALWAYS_INLINE void station_poll(struct station *station)
{
	struct fi_cq_entry entries[64];
	ssize_t count = fi_cq_read(station->cq, entries, ARRAY_SIZE(entries));

	if (count > 0) {
		station->completed += (uint64_t)count;
		station->stalls = 0;
	} else if (unlikely(count != -FI_EAGAIN)) {
		station_fail_completion(station, count);
	}
}

/* One turn of a loop that waits. */
ALWAYS_INLINE void station_spin(struct station *station)
{
	station_poll(station);
	if (unlikely(++station->stalls % 4096 == 0))
		station_yield(station);
}

/* Waits for every unfinished operation. False once anything has failed. */
ALWAYS_INLINE bool station_wait(struct station *station)
{
	while (station->completed != station->posted && likely(!station->failed))
		station_spin(station);
	return !station->failed;
}

/* Makes a libfabric call until the provider accepts it. A failure shows in station_wait(). */
#define station_post(station, what, call)                                            \
	for (ssize_t result_;                                                        \
	     unlikely(result_ = (call)) && station_retry(station, result_, what);) { \
	}

ALWAYS_INLINE void station_send(struct station *station, const void *bytes, size_t length,
				void *descriptor, uint64_t tag)
{
	if (length <= station->inject_size) {
		station_post(station, "inject",
			     fi_tinject(station->endpoint, bytes, length, station->peer, tag));
		return;
	}

	void *context = station_next_context(station);

	station_post(station, "send",
		     fi_tsend(station->endpoint, bytes, length, descriptor, station->peer, tag,
			      context));
}

ALWAYS_INLINE void station_receive(struct station *station, void *bytes, size_t length,
				   void *descriptor, uint64_t tag)
{
	void *context = station_next_context(station);

	station_post(station, "post a receive",
		     fi_trecv(station->endpoint, bytes, length, descriptor, FI_ADDR_UNSPEC, tag, 0,
			      context));
}
