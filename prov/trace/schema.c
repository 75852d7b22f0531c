/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Derives the events' names from their list. */
#include "trace/schema.h"

#include <rdma/fi_ext_weft.h>

const struct trace_schema trace_schema[TRACE_TYPE_COUNT] = {
#define X(name, ...) {#name, __VA_ARGS__},
	TRACE_EVENTS(X)
#undef X
};

#define X(name, operation, tag, size, number) \
#name "\t" operation "\t" tag "\t" size "\t" number "\n"
const char trace_schema_text[] = TRACE_EVENTS(X);
#undef X

const char *trace_type_name(unsigned int type)
{
	return type < TRACE_TYPE_COUNT ? trace_schema[type].name : NULL;
}

const char *trace_link_name(unsigned int link)
{
	if (link == FI_WEFT_LINK_SHM)
		return "shm";
	return link == FI_WEFT_LINK_VERBS ? "verbs" : "none";
}
