/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes and reads that the adapters carry out by themselves. */
#pragma once

#include "proto/request.h"

/* Whether an access that has not started can be all RDMA. */
bool native_suits(const struct request *request);
/* Returns whether the request has left the head of the queue, or is to go in frames after all. */
bool native_advance(struct request *request);
/* Starts the flush that is wanted, unless one is under way. */
void native_flush(struct peer *peer);
/* Takes any transfer's result, a pull's too. */
void native_handle_result(const struct transfer_result *result);
