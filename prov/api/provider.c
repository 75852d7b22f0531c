/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The entry point that libfabric loads. */
#include <stdlib.h>

#include <rdma/providers/fi_prov.h>

#include "api/fabric.h"
#include "api/getinfo.h"
#include "base/parse.h"
#include "base/service.h"
#include "base/settings.h"
#include "link/adapter.h"
#include "memory/watch.h"
#include "trace/tracer.h"

/*
 * Runs at exit(). With a fabric open, another thread may be inside the provider, or this one if a
 * signal handler called exit(), and our threads may be waiting for a lock that it holds. They are
 * then left to end with the process: the library is linked so that dlclose() keeps it mapped.
 */
static void clean_up(void)
{
	if (!fabrics_are_open()) {
		service_stop();
		watch_shutdown();
	}
	trace_stop();
}

static struct fi_provider provider = {
	.name = PACKAGE_NAME,
	.getinfo = getinfo,
	.fabric = fabric_open,
	.cleanup = clean_up,
};

static uint32_t package_version(void)
{
	char *rest;
	uint32_t major = strtoul(PACKAGE_VERSION, &rest, 10);

	return FI_VERSION(major, (uint32_t)strtoul(rest + 1, NULL, 10));
}

/* A process that only has weft installed gets no thread of ours. */
static bool is_chosen(void)
{
	const char *filter = getenv("FI_PROVIDER");

	return filter && *filter != '^' && filter_admits(filter, PACKAGE_NAME);
}

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	provider.version = package_version();
	/* The core skips a provider that is older than the request. */
	provider.fi_version = fi_version();
	log_attach(&provider);
	settings_load(&provider);
	/* libfabric's own providers do so next, whichever is chosen. */
	if (is_chosen() && settings.links & SETTING_LINK_VERBS)
		adapters_list();
	return &provider;
}
