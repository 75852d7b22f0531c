/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What weft bench does with a tester. A function that returns false has said why. */
#pragma once

#include "weft/bench/trial.h"
#include "weft/tester.h"

/* Its "self" is a tester. */
extern const struct transport tester_transport;

extern const struct work ping_pong_work;
extern const struct work stream_work;
extern const struct work write_work;
extern const struct work read_work;
extern const struct work write_rate_work;
extern const struct work first_write_work;
extern const struct work first_read_work;
extern const struct work fetch_add_work;

/* Testers that each exchange a message with the partner's main one, and then do nothing. */
struct crowd {
	struct tester *testers;
	size_t count;
};

/* Close the crowd even if this fails. */
bool crowd_open(struct crowd *crowd, struct tester *host, size_t count);
void crowd_close(struct crowd *crowd);

/*
 * Times the first round trip between new testers like the model; if they are "experienced", each
 * has talked to another peer before.
 */
bool contact_measure(struct tester *model, bool experienced, const struct trial_settings *settings,
		     struct figures *figures);

/* The packets that this host's RDMA ports have sent; and those plus the ones received. */
bool packets_sent(uint64_t *packets);
bool packets_sent_and_received(uint64_t *packets);
