/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The list of tests, and the testers and trials that each one needs. */
#include "weft/bench/plan.h"

#include "weft/bench/tests.h"
#include "weft/output.h"

/* Changes whenever the two sides would misunderstand each other. */
#define PLAN_VERSION 2

struct test {
	const char *name;
	const struct work *work; /* NULL for a first contact */
	uint64_t capabilities;	 /* 0 for two-sided work */
	uint64_t sizes[4];
	size_t size_count;
	bool fixed_size;
	bool experienced;
};

static const struct test tests[] = {
#define X(...) {__VA_ARGS__},
	PLAN_TEST_LIST(X)
#undef X
};

/* One test in one region mode. */
struct series {
	const struct plan *plan;
	const struct test *test;
	struct oob *oob;
	bool scalable;
};

static bool measure(const struct series *series, struct tester *tester, size_t size,
		    struct figures *figures)
{
	const struct test *test = series->test;
	struct trial trial = {
		.transport = &tester_transport,
		.self = tester,
		.work = test->work,
		.settings = series->plan->settings,
		.leader = series->oob->leader,
		.size = size,
	};

	if (!test->work)
		return contact_measure(tester, test->experienced, &trial.settings, figures);
	if (size > tester->info->ep_attr->max_msg_size)
		return refuse("%zu bytes exceed the provider's largest message, of %zu", size,
			      tester->info->ep_attr->max_msg_size);
	if (test->capabilities)
		trial.settings.buffers = BUFFERS_REUSED;
	return trial_run(&trial, figures);
}

/* Without a tester, reports that the provider does not offer the test. */
static bool run_sizes(const struct series *series, struct tester *tester)
{
	const struct plan *plan = series->plan;
	const struct test *test = series->test;
	bool own_sizes = test->fixed_size || !plan->size_count;

	for (size_t i = 0; i < (own_sizes ? test->size_count : plan->size_count); i++) {
		struct figures figures = {0};
		struct result result = {
			.provider = tester ? tester->info->fabric_attr->prov_name : plan->provider,
			.test = test->name,
			.size = own_sizes ? test->sizes[i] : plan->sizes[i],
			.counted_packets = plan->settings.count_packets && test->work,
			.figures = tester ? &figures : NULL,
		};

		if (test->capabilities)
			result.regions = series->scalable ? "scalable" : "basic";
		if (tester && !measure(series, tester, result.size, &figures))
			return false;
		if (series->oob->leader)
			plan->report(&result);
	}
	return true;
}

static bool run_tester(const struct series *series, struct fi_info *info)
{
	struct oob *oob = series->oob;
	struct crowd crowd = {0};
	struct tester tester;
	bool good = tester_open(&tester, info, oob);

	oob->idle = tester_idle;
	oob->idle_argument = &tester;
	good = good && tester_meet(&tester) &&
	       crowd_open(&crowd, &tester, series->plan->idle_peers) &&
	       run_sizes(series, &tester) && oob_barrier(oob);
	oob->idle = NULL;
	crowd_close(&crowd);
	tester_close(&tester);
	return good;
}

static bool report_absence(const struct series *series, int error)
{
	const struct plan *plan = series->plan;
	bool loud = series->oob->leader || *series->oob->local;

	if (loud)
		notice("provider '%s' has no reliable endpoint with tagged messages%s%s: %s; "
		       "'fi_info -l' lists the providers, and FI_PROVIDER_PATH says where to look",
		       plan->provider, plan->address ? " at " : "",
		       plan->address ? plan->address : "", fi_strerror(-error));
	return false;
}

static bool run_series(const struct series *series)
{
	struct tester_wish wish = {
		.provider = series->plan->provider,
		.address = series->plan->address,
		.capabilities = series->test->capabilities,
		.scalable_regions = series->scalable,
		.descriptors = series->plan->descriptors,
	};
	struct fi_info *info;
	int error = tester_find(&wish, &info);
	bool offered = !error;

	/* A provider that is there at all may still lack this test. */
	if (error == -FI_ENODATA && wish.capabilities) {
		wish = (struct tester_wish){.provider = wish.provider, .address = wish.address};
		error = tester_find(&wish, &info);
	}
	if (error)
		return report_absence(series, error);

	unsigned char ours = offered;
	unsigned char theirs;
	bool good = oob_swap(series->oob, &ours, &theirs, sizeof(ours)) &&
		    (ours && theirs ? run_tester(series, info) : run_sizes(series, NULL));

	fi_freeinfo(info);
	return good;
}

static bool agree(const struct plan *plan, struct oob *oob)
{
	uint64_t ours[] = {
		PLAN_VERSION,
		hash_bytes(plan->provider, strlen(plan->provider)),
		plan->tests,
		plan->regions,
		hash_bytes(plan->sizes, plan->size_count * sizeof(plan->sizes[0])),
		plan->idle_peers,
		plan->settings.buffers,
		plan->settings.rounds,
	};
	uint64_t theirs[ARRAY_SIZE(ours)];

	return oob_swap(oob, ours, theirs, sizeof(ours)) &&
	       (!memcmp(ours, theirs, sizeof(ours)) ||
		refuse("the two sides differ: give both the same --provider, --tests, --sizes, "
		       "--regions, --buffers, --idle-peers and --count"));
}

bool plan_run(const struct plan *plan, struct oob *oob)
{
	if (!agree(plan, oob))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(tests); i++) {
		uint64_t modes = tests[i].capabilities ? plan->regions : 1;

		for (unsigned int mode = 0; plan->tests >> i & 1 && modes >> mode; mode++)
			if (modes >> mode & 1 &&
			    !run_series(&(struct series){plan, &tests[i], oob, mode}))
				return false;
	}
	return true;
}
