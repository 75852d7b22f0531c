/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_trigger(3): operations that wait for a counter, and the domain's deferred work. */
#pragma once

#include "api/cntr.h"
#include "api/handle.h"

/* Takes a checked operation with FI_TRIGGER: a receive if there is an inbox. */
ssize_t trigger_queue(struct handle *handle, struct inbox *inbox, const struct post *post);
/* Takes deferred work of type FI_OP_CNTR_SET or FI_OP_CNTR_ADD. */
int trigger_queue_change(struct api_domain *domain, struct fi_deferred_work *work);
/* Completes an operation that still waits with FI_ECANCELED. Returns whether there was one. */
bool trigger_cancel(struct handle *handle, void *context);
/* Before a count is set: what has fallen due stays so. Setting the count then has it started. */
void triggers_keep_due(struct api_cntr *cntr);
/* Silently drops what waits. */
void triggers_close_handle(struct handle *handle);
/* -FI_EBUSY while anything waits for it. */
int triggers_close_counter(struct api_cntr *cntr);

/* FI_QUEUE_WORK, FI_CANCEL_WORK and FI_FLUSH_WORK. */
int work_queue(struct api_domain *domain, struct fi_deferred_work *work);
int work_cancel(struct api_domain *domain, struct fi_deferred_work *work);
int work_flush(struct api_domain *domain, struct fid_cntr *counter);
