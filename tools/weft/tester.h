/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One reliable endpoint of any provider, with all that it needs, and one peer. Only libfabric's
 * public calls are used. A function that returns false has said why.
 */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include "weft/oob.h"

/* The most operations that may be unfinished at once. */
#define TESTER_DEPTH 128
#define TESTER_NAME_MAX 256

/* When local buffers are registered. */
enum descriptor_use {
	DESCRIPTORS_NEEDED,
	DESCRIPTORS_ALWAYS,
	DESCRIPTORS_NEVER,
};
#define DESCRIPTOR_USES "needed|always|never"

struct tester_wish {
	const char *provider;
	const char *address; /* the local one, or NULL */
	uint64_t capabilities;
	bool scalable_regions; /* refuse virtual addresses and the provider's keys */
	enum descriptor_use descriptors;
};

struct tester {
	struct fid_ep *endpoint;
	struct fid_cq *cq;
	fi_addr_t peer;
	size_t inject_size;
	uint64_t posted;
	uint64_t completed;
	unsigned int stalls; /* polls since the last completion */
	bool failed;
	uint64_t refusals;	  /* operations with tester_may_fail()'s context that have failed */
	struct oob *oob;	  /* watched while waiting; may be NULL */
	struct tester *companion; /* a ring of testers that progress while one waits */
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	uint64_t next_key;
	struct fi_context2 contexts[TESTER_DEPTH];
};

struct tester_name {
	char bytes[TESTER_NAME_MAX];
};

/* Returns what fi_getinfo() does, and reports nothing. */
int tester_find(const struct tester_wish *wish, struct fi_info **info);
/* The info must outlive the tester. Close the tester even if this fails. */
bool tester_open(struct tester *tester, struct fi_info *info, struct oob *oob);
void tester_close(struct tester *tester);

bool tester_name(struct tester *tester, struct tester_name *name);
/* Makes the named endpoint the peer. */
bool tester_aim(struct tester *tester, const struct tester_name *name);
/* Swaps names with the partner, and aims at its tester. */
bool tester_meet(struct tester *tester);
/* Leaves the region NULL if the access is only local and the provider needs no region for it. */
bool tester_register(struct tester *tester, void *bytes, size_t length, uint64_t access,
		     struct fid_mr **region);

/* Takes a libfabric result. If it is an error, reports that "what" failed and fails the tester. */
bool tester_check(struct tester *tester, ssize_t result, const char *what);
/* After a call that did not return 0: whether to make it again. */
bool tester_retry(struct tester *tester, ssize_t result, const char *what);
/* Polls a tester and its companions once. It suits an out-of-band connection's "idle". */
void tester_idle(void *tester);
COLD void tester_fail_completion(struct tester *tester, ssize_t result);
COLD void tester_yield(struct tester *tester);

/* For an operation that will complete. */
static inline void *tester_next_context(struct tester *tester)
{
	return &tester->contexts[tester->posted++ % TESTER_DEPTH];
}

/* The same for one that may fail, on a provider that needs no FI_CONTEXT. */
static inline void *tester_may_fail(struct tester *tester)
{
	tester->posted++;
	return &tester->refusals;
}

ALWAYS_INLINE void tester_poll(struct tester *tester)
{
	struct fi_cq_entry entries[64];
	ssize_t count = fi_cq_read(tester->cq, entries, ARRAY_SIZE(entries));

	if (count > 0) {
		tester->completed += (uint64_t)count;
		tester->stalls = 0;
	} else if (unlikely(count != -FI_EAGAIN)) {
		tester_fail_completion(tester, count);
	}
}

/* One turn of a loop that waits. */
ALWAYS_INLINE void tester_spin(struct tester *tester)
{
	tester_poll(tester);
	if (unlikely(++tester->stalls % 4096 == 0))
		tester_yield(tester);
}

/* Waits for every unfinished operation. False once anything has failed. */
ALWAYS_INLINE bool tester_wait(struct tester *tester)
{
	while (tester->completed != tester->posted && likely(!tester->failed))
		tester_spin(tester);
	return !tester->failed;
}

/* Makes a libfabric call until the provider accepts it. A failure shows in tester_wait(). */
#define tester_post(tester, what, call)                                            \
	for (ssize_t result_;                                                      \
	     unlikely(result_ = (call)) && tester_retry(tester, result_, what);) { \
	}

ALWAYS_INLINE void tester_send(struct tester *tester, const void *bytes, size_t length,
			       void *descriptor, uint64_t tag)
{
	if (length <= tester->inject_size) {
		tester_post(tester, "inject",
			    fi_tinject(tester->endpoint, bytes, length, tester->peer, tag));
		return;
	}

	void *context = tester_next_context(tester);

	tester_post(
		tester, "send",
		fi_tsend(tester->endpoint, bytes, length, descriptor, tester->peer, tag, context));
}

ALWAYS_INLINE void tester_receive(struct tester *tester, void *bytes, size_t length,
				  void *descriptor, uint64_t tag)
{
	void *context = tester_next_context(tester);

	tester_post(tester, "post a receive",
		    fi_trecv(tester->endpoint, bytes, length, descriptor, FI_ADDR_UNSPEC, tag, 0,
			     context));
}
