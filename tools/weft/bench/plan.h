/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a run of weft bench is to measure. */
#pragma once

#include "weft/bench/report.h"
#include "weft/oob.h"

#define PLAN_SIZES_MAX 128
/* X(name, the other fields of its struct test) */
#define PLAN_TEST_LIST(X)                                                                 \
	X("latency", &ping_pong_work, .sizes = {8, KIB, 16 * KIB, MIB}, .size_count = 4)  \
	X("rate", &stream_work, .sizes = {8}, .size_count = 1)                            \
	X("bandwidth", &stream_work, .sizes = {MIB}, .size_count = 1)                     \
	X("write", &write_work, FI_RMA, .sizes = {8}, .size_count = 1)                    \
	X("read", &read_work, FI_RMA, .sizes = {8}, .size_count = 1)                      \
	X("write-rate", &write_rate_work, FI_RMA, .sizes = {8}, .size_count = 1)          \
	X("first-write", &first_write_work, FI_RMA, .sizes = {64 * KIB}, .size_count = 1) \
	X("first-read", &first_read_work, FI_RMA, .sizes = {64 * KIB}, .size_count = 1)   \
	X("fetch-add", &fetch_add_work, FI_ATOMIC, .sizes = {8}, .size_count = 1,         \
	  .fixed_size = true)                                                             \
	X("first-message", .size_count = 1, .fixed_size = true)                           \
	X("new-peer", .size_count = 1, .fixed_size = true, .experienced = true)
#define PLAN_TEST_CHOICE(name, ...) "|" name
#define PLAN_TESTS (&PLAN_TEST_LIST(PLAN_TEST_CHOICE)[1])
#define PLAN_REGIONS "basic|scalable"

struct plan {
	const char *provider;
	const char *address; /* or NULL */
	uint64_t tests;	     /* a bit for each of PLAN_TESTS */
	uint64_t regions;    /* a bit for each of PLAN_REGIONS */
	uint64_t sizes[PLAN_SIZES_MAX];
	uint64_t size_count;  /* 0 for each test's own */
	uint64_t descriptors; /* enum descriptor_use */
	uint64_t idle_peers;
	struct trial_settings settings;
	void (*report)(const struct result *result);
};

/* Both processes call this. The leader reports the results. On false it has said why. */
bool plan_run(const struct plan *plan, struct oob *oob);
