/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The names of events, of their fields and of links, as text. */
#pragma once

#include "trace/event.h"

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
