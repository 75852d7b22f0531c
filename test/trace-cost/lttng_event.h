/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An LTTng-UST event with the fields of weft's. LTTng includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER weft_cost
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_event.h"

#if !defined(LTTNG_EVENT_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define LTTNG_EVENT_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(weft_cost, event,
	LTTNG_UST_TP_ARGS(uint64_t, operation, uint64_t, tag, uint64_t, size),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(uint64_t, operation, operation)
		lttng_ust_field_integer(uint64_t, tag, tag)
		lttng_ust_field_integer(uint64_t, size, size)
		lttng_ust_field_integer(uint64_t, subject, 0)
		lttng_ust_field_integer(uint64_t, number_and_thread, 0)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
