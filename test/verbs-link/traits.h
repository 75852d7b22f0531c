/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Gives the device under test the limits and habits of other adapters, and counts what is posted.
 * A program links this in, or preloads it as libtraits.so. WEFT_TEST_PROFILE names its first
 * traits.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INTERPOSED __attribute__((visibility("default")))
/* Declares "real", the library's own function of that name. */
#define FIND_REAL(name, version) __typeof__(name) *real = traits_find_real(#name, version)

enum inline_limit {
	INLINE_UNCHANGED,
	INLINE_REFUSED, /* a larger request fails, as on irdma */
	INLINE_LOWERED, /* a larger request gets the most there is, as on hns */
};

/* Zero changes nothing. Those up to no_srq count when a device is opened. */
struct traits {
	uint32_t vendor;
	int reads_max;
	bool no_srq;
	enum inline_limit inline_limit;
	unsigned int inline_max;
	int resize_error;     /* a completion queue cannot be resized, as on hns and qedr */
	bool resize_is_fatal; /* a refused one frees the live ring, as on bnxt_re */
	bool omits_last_wqe;  /* of a queue pair that fails by itself, as on bnxt_re */
	bool fails_queries;   /* of a queue pair, as when the adapter has been removed */
	bool repeats_psn;     /* a query gives the rq_psn that was set, as on irdma */
	bool reuses_keys;     /* a freed rkey is the next of its size class, as on mlx5 */
	bool purges;	    /* destroying a queue pair drops its completions, as on mlx5 and hns */
	bool refuses_binds; /* of memory windows */
	bool delays;	    /* no completion is seen yet */
	int backlog_max;    /* of a listener */
	unsigned int qps_max; /* in this process */
	int rejection_reason; /* replaces that of every rejection */
	bool hides_sends;     /* no send queue's completion is seen, as if the answers were lost */
	bool loses_ready;     /* a dialler's ready-to-use message never arrives */
	bool port_is_down;    /* so the kernel finds no neighbour for a queue pair */
	int disconnection;    /* replaces the type of that event */
	bool corrupts;	      /* a byte changes in each send of 4 KiB or more */
};

struct census {
	atomic_uint doorbells;
	atomic_uint sends;
	atomic_uint writes;
	atomic_uint reads;
	atomic_uint signalled;
	atomic_uint binds; /* and unbinds, of memory windows */
	atomic_uint last_bind_length;
	atomic_uint last_send_length;
	atomic_uint last_traffic_class;
	atomic_uint qps; /* that exist */
	atomic_uint qps_made;
	atomic_uint connreqs;	    /* that were sent */
	atomic_uint notices;	    /* calls of rdma_notify() */
	atomic_uint route_failures; /* each takes the kernel a second */
	atomic_uint relaxed_mrs;
	atomic_uint user_mrs; /* the others */
};

extern struct traits traits;
extern INTERPOSED struct census census;

/* Ends the process if there is no such profile. */
struct traits traits_of(const char *profile);
void *traits_find_real(const char *name, const char *version);
/* What the device calls an rkey that reuses_keys handed out. */
uint32_t traits_real_rkey(uint32_t rkey);
