/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tables that fi_open_ops() gives out. */
#include <rdma/fi_errno.h>
#include <string.h>

#include "base/log.h"
#include "trace/record_pool.h"
#include "trace/schema.h"
#include "trace/statistics.h"
#include "trace/subscribers.h"
#include "trace/tracer.h"

static const struct fi_weft_pool_ops pool_ops = {
	.size = sizeof(pool_ops),
	.open = record_pool_open,
	.close = record_pool_close,
	.write = record_pool_write,
	.write_payload = record_pool_write_payload,
	.flush = record_pool_flush,
	.lost = record_pool_lost,
};

static const struct fi_weft_trace_ops trace_ops = {
	.size = sizeof(trace_ops),
	.mark = trace_mark,
	.subscribe = trace_subscribe,
	.unsubscribe = trace_unsubscribe,
	.flush = trace_flush,
	.lost = subscribers_lost,
	.event_name = trace_type_name,
};

static const struct fi_weft_statistics_ops statistics_ops = {
	.size = sizeof(statistics_ops),
	.read = statistics_read,
};

int trace_open_ops(const char *name, uint64_t flags, void **ops)
{
	static const struct {
		const char *name;
		const void *ops;
	} tables[] = {
		{FI_WEFT_POOL_OPS, &pool_ops},
		{FI_WEFT_TRACE_OPS, &trace_ops},
		{FI_WEFT_STATISTICS_OPS, &statistics_ops},
	};

	if (!name || !ops)
		return log_error(-FI_EINVAL, "fi_open_ops needs a name and a result");
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		if (strcmp(name, tables[i].name) != 0)
			continue;
		if (flags)
			return log_error(-FI_EBADFLAGS, "%s takes no flags", name);
		*ops = (void *)tables[i].ops;
		return 0;
	}
	return -FI_ENOSYS;
}
