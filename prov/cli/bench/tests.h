/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What weft bench does with a station. A function that returns false has said why. */
#pragma once

#include "cli/bench/trial.h"
#include "cli/station.h"

/* Its "self" is a station. */
extern const struct transport station_transport;

extern const struct work ping_pong_work;
extern const struct work stream_work;
extern const struct work write_work;
extern const struct work read_work;
extern const struct work fetch_add_work;

/* Stations that each exchange a message with the partner's main one, and then do nothing. */
struct crowd {
	struct station *stations;
	size_t count;
};

/* Close the crowd even if this fails. */
bool crowd_open(struct crowd *crowd, struct station *host, size_t count);
void crowd_close(struct crowd *crowd);

/*
 * Times the first round trip between new stations like the model; if they are "experienced", each
 * has talked to another peer before.
 */
bool contact_measure(struct station *model, bool experienced, const struct trial_settings *settings,
		     struct figures *figures);

/* The packets that this host's RDMA ports have sent; and those plus the ones received. */
bool packets_sent(uint64_t *packets);
bool packets_sent_and_received(uint64_t *packets);
