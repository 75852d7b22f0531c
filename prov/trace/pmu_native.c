/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The CPU's own event names, from libpfm. */
#include "trace/pmu_native.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_PERFMON_PFMLIB_PERF_EVENT_H
#include <perfmon/pfmlib_perf_event.h>

#define FUNCTIONS(X)             \
	X(initialize)            \
	X(strerror)              \
	X(get_os_event_encoding) \
	X(get_pmu_info)          \
	X(get_event_info)        \
	X(get_event_next)

static struct {
#define X(name) __typeof__(pfm_##name) *name;
	FUNCTIONS(X)
#undef X
	bool ready;
} pfm;

/* It stays loaded and initialised, since the application may be using it too. */
static void load(void)
{
	void *library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
	bool complete = library;

#define X(name) complete = complete && (pfm.name = dlsym(library, "pfm_" #name));
	FUNCTIONS(X)
#undef X
	pfm.ready = complete && pfm.initialize() == PFM_SUCCESS;
}

static bool available(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return pfm.ready;
}

/* In a full name, "model::EVENT:MASK:e=0:u=1", the modifiers are the parts with a value. */
static void strip_modifiers(const char *full_name, char identity[PMU_NAME_MAX])
{
	size_t kept = 0;

	for (const char *part = full_name; *part;) {
		size_t length = 1 + strcspn(part + 1, ":");

		if (!memchr(part, '=', length) && kept + length < PMU_NAME_MAX) {
			memcpy(identity + kept, part, length);
			kept += length;
		}
		part += length;
	}
	identity[kept] = 0;
}

static int encode(const char *name, int levels, struct perf_event_attr *attributes, char **full)
{
	pfm_perf_encode_arg_t request = {.attr = attributes, .fstr = full, .size = sizeof(request)};

	*attributes = (struct perf_event_attr){.size = sizeof(*attributes)};
	return pfm.get_os_event_encoding(name, levels, PFM_OS_PERF_EVENT, &request);
}

const char *pmu_native_encode(const char *name, struct pmu_encoding *encoding)
{
	struct perf_event_attr both;
	struct perf_event_attr user;
	char *full_name = NULL;

	if (!available())
		return "libpfm4, which knows each CPU's own events, is not installed";

	int result = encode(name, PFM_PLM3, &user, NULL);

	if (result == PFM_SUCCESS)
		result = encode(name, PFM_PLM0 | PFM_PLM3, &both, &full_name);
	if (result != PFM_SUCCESS)
		return pfm.strerror(result);
	*encoding = (struct pmu_encoding){
		.type = both.type,
		.config = {both.config, both.config1, both.config2},
		.user = !both.exclude_user,
		.kernel = !both.exclude_kernel,
		/* A modifier overrides the default levels. */
		.levels_chosen = both.exclude_kernel == user.exclude_kernel,
	};
	if (both.type >= PERF_TYPE_RAW)
		strip_modifiers(full_name, encoding->identity);
	free(full_name);
	return NULL;
}

static void visit_events(const struct pmu_native_visitor *visitor, const pfm_pmu_info_t *model)
{
	for (int index = model->first_event; index != -1; index = pfm.get_event_next(index)) {
		pfm_event_info_t event = {.size = sizeof(event)};

		if (pfm.get_event_info(index, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
			visitor->event(visitor->context, model->name, event.name, event.desc);
	}
}

void pmu_native_visit(const struct pmu_native_visitor *visitor)
{
	for (int id = PFM_PMU_NONE; available() && id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t info = {.size = sizeof(info)};

		if (pfm.get_pmu_info((pfm_pmu_t)id, &info) != PFM_SUCCESS || !info.is_present ||
		    info.type != PFM_PMU_TYPE_CORE)
			continue;

		struct pmu_native_model model = {info.name, info.desc, info.num_cntrs,
						 info.num_fixed_cntrs};

		if (visitor->model)
			visitor->model(visitor->context, &model);
		if (visitor->event)
			visit_events(visitor, &info);
	}
}

#else

const char *pmu_native_encode(const char *name, struct pmu_encoding *encoding)
{
	return "weft was built without libpfm4, which knows each CPU's own events";
}

void pmu_native_visit(const struct pmu_native_visitor *visitor)
{
}

#endif
