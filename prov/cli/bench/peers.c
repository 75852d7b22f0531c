/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Work with more stations than one: idle peers, and the first contact with a new one. */
#include <stdlib.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "cli/bench/tests.h"
#include "cli/output.h"

#define CONTACT_ROUNDS 3

/* Opens stations like the host. They progress whenever it waits, and it whenever they do. */
static bool crowd_gather(struct crowd *crowd, struct station *host, size_t count)
{
	*crowd = (struct crowd){.stations = allocate(count + 1, sizeof(struct station))};
	while (crowd->count < count) {
		struct station *station = &crowd->stations[crowd->count++];

		if (!station_open(station, host->info, host->rendezvous))
			return false;
		station->companion = host->companion;
		host->companion = station;
	}
	return true;
}

/* Lets the partner finish what needs the crowd, and then stops polling it. */
static bool crowd_dismiss(struct station *host, bool good)
{
	good = good && rendezvous_barrier(host->rendezvous);
	host->companion = host;
	return good;
}

void crowd_close(struct crowd *crowd)
{
	for (size_t i = 0; i < crowd->count; i++)
		station_close(&crowd->stations[i]);
	free(crowd->stations);
}

/* One empty message each way, between this station and the one that the partner gives. */
static bool greet(struct station *station, bool first, uint64_t *nanoseconds)
{
	struct station_name ours;
	struct station_name theirs;

	station_receive(station, NULL, 0, NULL, TAG_DATA);
	if (!station_name(station, &ours) ||
	    !rendezvous_swap(station->rendezvous, &ours, &theirs, sizeof(ours)) ||
	    !rendezvous_barrier(station->rendezvous))
		return false;

	uint64_t start = clock_now();

	if (!station_aim(station, &theirs) || (!first && !station_wait(station)))
		return false;
	station_send(station, "", 0, NULL, TAG_DATA);
	station_wait(station);
	*nanoseconds = clock_now() - start;
	return !station->failed;
}

bool crowd_open(struct crowd *crowd, struct station *host, size_t count)
{
	bool leader = host->rendezvous->leader;
	fi_addr_t partner = host->peer;
	struct rlimit descriptors;
	uint64_t unused;

	if (count && !getrlimit(RLIMIT_NOFILE, &descriptors)) {
		descriptors.rlim_cur = descriptors.rlim_max;
		setrlimit(RLIMIT_NOFILE, &descriptors);
	}

	bool good = crowd_gather(crowd, host, count);

	for (size_t i = 0; good && i < count; i++)
		good = greet(leader ? &crowd->stations[i] : host, leader, &unused) &&
		       greet(leader ? host : &crowd->stations[i], !leader, &unused);
	host->peer = partner;
	return crowd_dismiss(host, good);
}

static bool contact_once(struct station *model, bool experienced, uint64_t *nanoseconds)
{
	bool leader = model->rendezvous->leader;
	struct crowd crowd;
	bool good = crowd_gather(&crowd, model, 1 + experienced);
	struct station *stations = crowd.stations;

	if (experienced)
		good = good && greet(&stations[0], leader, nanoseconds) &&
		       greet(&stations[1], leader, nanoseconds);
	good = good && greet(&stations[experienced && leader], leader, nanoseconds);
	good = crowd_dismiss(model, good);
	crowd_close(&crowd);
	return good;
}

bool contact_measure(struct station *model, bool experienced, const struct trial_settings *settings,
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
