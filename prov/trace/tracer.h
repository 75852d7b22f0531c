/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The application's side of the tracer: these are in fi_weft_trace_ops. */
#pragma once

#include <rdma/fi_ext_weft.h>

#include "trace/event.h"

int trace_mark(const char *text);
int trace_subscribe(fi_weft_subscriber *callback, void *argument);
int trace_unsubscribe(fi_weft_subscriber *callback, void *argument);
int trace_flush(void);
