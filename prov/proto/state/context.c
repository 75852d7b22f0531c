/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the floors above ask of an engine as data. */
#include <stdio.h>

#include "proto/state/engine.h"

struct context_name context_name(const struct address *address, unsigned int context)
{
	struct context_name name;

	if (context)
		snprintf(name.text, sizeof(name.text), "%s/%u", address_text(address).text,
			 context % CONTEXT_LIMIT);
	else
		snprintf(name.text, sizeof(name.text), "%s", address_text(address).text);
	return name;
}

void engine_enable(struct engine *engine)
{
	store_release(&engine->worker->enabled, true);
	store_release(&engine->enabled, true);
}

struct inbox *engine_inbox(struct engine *engine)
{
	return engine->inbox;
}

struct worker *engine_worker(struct engine *engine)
{
	return engine->worker;
}
