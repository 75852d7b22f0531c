/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_cntr(3). */
#pragma once

#include "api/domain.h"
#include "api/wait.h"
#include "core/counter.h"

struct api_cntr {
	struct fid_cntr cntr;
	struct counter counter;
	struct engine_set engines;
	/* It counts for a region or for deferred work, so any engine of the domain may move it. */
	atomic_bool whole_domain;
	_Atomic uint64_t errors_read;
	struct waitable waitable;
	struct api_domain *domain;
	/* Under the domain's trigger mutex: what waits for this counter, by threshold. */
	struct list triggers;
	struct list due;	 /* has reached its threshold, and is still to be started */
	struct list domain_node; /* on the domain's list once the task has started */
	struct task task;
};

int cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attributes, struct fid_cntr **result,
	      void *context);
/* NULL, logged, for anything but a counter of this domain. */
struct api_cntr *cntr_in(struct api_domain *domain, struct fid *fid);
