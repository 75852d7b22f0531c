/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Derives the events' names from their list. */
#include "trace/schema.h"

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
	static const char *const names[TRACE_LINK_COUNT] = {"none", "shm", "verbs", "tcp"};

	return names[link < TRACE_LINK_COUNT ? link : FI_WEFT_LINK_NONE];
}

struct fi_weft_event trace_event_part(const struct fi_weft_event *compound, size_t index)
{
	static const uint8_t types[][TRACE_PARTS] = {
		{TRACE_SEND_POST, TRACE_MESSAGE_OUT, TRACE_COMPLETE},
		{TRACE_MESSAGE_IN, TRACE_MATCH, TRACE_COMPLETE}};
	struct fi_weft_event part = *compound;

	part.type = types[compound->type == TRACE_RECEIVED][index];
	/* The other ids are addresses. */
	if (compound->type == TRACE_SENT)
		part.operation = 1;
	if (part.type == TRACE_SEND_POST)
		part.number = (uint32_t)compound->operation;
	if (part.type == TRACE_MESSAGE_IN)
		part.operation = 0;
	if (part.type == TRACE_COMPLETE)
		part.tag = part.number = 0;
	return part;
}
