/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_cq(3). */
#pragma once

#include "api/domain.h"
#include "api/wait.h"
#include "core/completion_queue.h"

struct api_cq {
	struct fid_cq cq;
	_Atomic unsigned int reads_without_progress;
	struct completion_queue queue;
	struct engine_set engines;
	struct waitable waitable;
	struct api_domain *domain;
	size_t entry_size;
	bool has_threshold;
	_Atomic uint64_t signals;
	_Atomic uint64_t signals_heard;	   /* a signal waits for a reader if there is none */
	union socket_address error_source; /* the last error's err_data */
};

int cq_open(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **result,
	    void *context);
