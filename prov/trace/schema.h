/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The names of events, of their fields and of links, as text. */
#pragma once

#include <rdma/fi_ext_weft.h>

#include "trace/event.h"

#define TRACE_LINK_COUNT (FI_WEFT_LINK_TCP + 1)

enum {
#define X(name, ...) TRACE_POSITION_##name,
	TRACE_EVENTS(X)
#undef X
	TRACE_TYPE_COUNT
};

struct trace_schema {
	const char *name;
	const char *operation;
	const char *tag;
	const char *size;
	const char *number;
};

extern const struct trace_schema trace_schema[TRACE_TYPE_COUNT];
/* A line for each type, with tabs between the five names. */
extern const char trace_schema_text[];

/* NULL for an unknown type. */
const char *trace_type_name(unsigned int type);
const char *trace_link_name(unsigned int link);

#define TRACE_PARTS 3

/* SENT and RECEIVED each stand for TRACE_PARTS events, which are all that anyone is shown. */
static inline bool trace_type_is_compound(unsigned int type)
{
	return type == TRACE_SENT || type == TRACE_RECEIVED;
}

struct fi_weft_event trace_event_part(const struct fi_weft_event *compound, size_t index);
