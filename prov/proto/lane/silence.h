/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What one session has found out about the network, for all others of the process. Each would
 * otherwise stall by itself when it is next used, one after the other. Safe from any thread.
 */
#pragma once

#include "proto/lane/lanes.h"

enum suspicion {
	SUSPICION_NONE,
	SUSPICION_INTERFACE, /* another path from its interface has fallen silent */
	SUSPICION_PATH,	     /* one between its very two addresses has */
};

/* Counts the reports. */
extern _Atomic uint32_t silence_count __attribute__((visibility("hidden")));

/* The lane's path has stopped answering. */
void silence_report(const struct lane *lane);
/* By the recent reports from that count on. */
enum suspicion silence_suspects(const struct lane *lane, uint32_t from);

static inline bool silence_is_news(const struct worker *worker)
{
	return worker->silences_seen != load_relaxed(&silence_count);
}
