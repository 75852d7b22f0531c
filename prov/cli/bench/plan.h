/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a run of weft bench is to measure. */
#pragma once

#include "cli/bench/trial.h"
#include "cli/rendezvous.h"

#define PLAN_SIZES_MAX 128
/* In the order of the table in plan.c. */
#define PLAN_TESTS "latency|rate|bandwidth|write|read|fetch-add|first-message|new-peer"
#define PLAN_REGIONS "basic|scalable"

struct plan {
	const char *provider;
	const char *address; /* or NULL */
	uint64_t tests;	     /* a bit for each of PLAN_TESTS */
	uint64_t regions;    /* a bit for each of PLAN_REGIONS */
	uint64_t sizes[PLAN_SIZES_MAX];
	uint64_t size_count; /* 0 for each test's own */
	uint64_t idle_peers;
	struct trial_settings settings;
	bool json;
};

/* Both processes call this. The leader prints the results. On false it has said why. */
bool plan_run(const struct plan *plan, struct rendezvous *rendezvous);
