/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Work with more testers than one: idle peers, and the first contact with a new one. */
#include <stdlib.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "weft/bench/tests.h"
#include "weft/output.h"

#define CONTACT_ROUNDS 3

/* Opens testers like the host. They progress whenever it waits, and it whenever they do. */
static bool crowd_gather(struct crowd *crowd, struct tester *host, size_t count)
{
	*crowd = (struct crowd){.testers = allocate(count + 1, sizeof(struct tester))};
	while (crowd->count < count) {
		struct tester *tester = &crowd->testers[crowd->count++];

		if (!tester_open(tester, host->info, host->oob))
			return false;
		tester->companion = host->companion;
		host->companion = tester;
	}
	return true;
}

/* Lets the partner finish what needs the crowd, and then stops polling it. */
static bool crowd_dismiss(struct tester *host, bool good)
{
	good = good && oob_barrier(host->oob);
	host->companion = host;
	return good;
}

void crowd_close(struct crowd *crowd)
{
	for (size_t i = 0; i < crowd->count; i++)
		tester_close(&crowd->testers[i]);
	free(crowd->testers);
}

/* One empty message each way, between this tester and the one that the partner gives. */
static bool greet(struct tester *tester, bool first, uint64_t *nanoseconds)
{
	struct tester_name ours;
	struct tester_name theirs;

	tester_receive(tester, NULL, 0, NULL, TAG_DATA);
	if (!tester_name(tester, &ours) || !oob_swap(tester->oob, &ours, &theirs, sizeof(ours)) ||
	    !oob_barrier(tester->oob))
		return false;

	uint64_t start = clock_now();

	if (!tester_aim(tester, &theirs) || (!first && !tester_wait(tester)))
		return false;
	tester_send(tester, "", 0, NULL, TAG_DATA);
	tester_wait(tester);
	*nanoseconds = clock_now() - start;
	return !tester->failed;
}

bool crowd_open(struct crowd *crowd, struct tester *host, size_t count)
{
	bool leader = host->oob->leader;
	fi_addr_t partner = host->peer;
	struct rlimit descriptors;
	uint64_t unused;

	if (count && !getrlimit(RLIMIT_NOFILE, &descriptors)) {
		descriptors.rlim_cur = descriptors.rlim_max;
		setrlimit(RLIMIT_NOFILE, &descriptors);
	}

	bool good = crowd_gather(crowd, host, count);

	for (size_t i = 0; good && i < count; i++)
		good = greet(leader ? &crowd->testers[i] : host, leader, &unused) &&
		       greet(leader ? host : &crowd->testers[i], !leader, &unused);
	host->peer = partner;
	return crowd_dismiss(host, good);
}

static bool contact_once(struct tester *model, bool experienced, uint64_t *nanoseconds)
{
	bool leader = model->oob->leader;
	struct crowd crowd;
	bool good = crowd_gather(&crowd, model, 1 + experienced);
	struct tester *testers = crowd.testers;

	if (experienced)
		good = good && greet(&testers[0], leader, nanoseconds) &&
		       greet(&testers[1], leader, nanoseconds);
	good = good && greet(&testers[experienced && leader], leader, nanoseconds);
	good = crowd_dismiss(model, good);
	crowd_close(&crowd);
	return good;
}

bool contact_measure(struct tester *model, bool experienced, const struct trial_settings *settings,
		     struct figures *figures)
{
	*figures = (struct figures){.operations =
					    settings->rounds ? settings->rounds : CONTACT_ROUNDS};
	for (uint64_t i = 0; i < figures->operations; i++) {
		uint64_t nanoseconds = 0;

		if (!contact_once(model, experienced, &nanoseconds))
			return false;
		figures->nanoseconds += nanoseconds;
	}
	return true;
}
