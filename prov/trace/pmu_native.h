/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The CPU's own event names, from libpfm. It is loaded on first use, so that the provider does not
 * depend on it. Its headers clash with the kernel's, and stay behind this one.
 */
#pragma once

#include "base/compiler.h"

#define PMU_NAME_MAX 160

struct pmu_encoding {
	uint32_t type;
	uint64_t config[3];
	bool user;
	bool kernel;
	bool levels_chosen; /* by a modifier */
	/* The name without modifiers, where they are mixed into config; otherwise empty. */
	char identity[PMU_NAME_MAX];
};

struct pmu_native_model {
	const char *name;
	const char *description;
	int general_counters;
	int fixed_counters;
};

struct pmu_native_visitor {
	void (*model)(void *context, const struct pmu_native_model *model);
	void (*event)(void *context, const char *model, const char *name, const char *description);
	void *context;
};

/* Returns NULL, or why the name was not understood. */
const char *pmu_native_encode(const char *name, struct pmu_encoding *encoding);
/* Shows each kind of core that libpfm detects, or its events, to the callbacks that are set. */
void pmu_native_visit(const struct pmu_native_visitor *visitor);
