/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the packet counters of this host's RDMA ports. */
#include <glob.h>
#include <poll.h>
#include <stdlib.h>

#include "base/path.h"
#include "weft/bench/tests.h"
#include "weft/output.h"

#define COUNTERS "/sys/class/infiniband/*/ports/*/hw_counters/"
/* The kernel answers from a copy for 10 ms, and the last acknowledgements are on their way. */
#define SETTLE_MILLISECONDS 30

static bool sum_counters(const char *pattern, uint64_t *sum)
{
	glob_t found;
	bool good = !glob(pattern, 0, NULL, &found);

	*sum = 0;
	poll(NULL, 0, SETTLE_MILLISECONDS);
	for (size_t i = 0; good && i < found.gl_pathc; i++) {
		char line[32];

		path_read_line(found.gl_pathv[i], line, sizeof(line));
		good = *line;
		*sum += strtoull(line, NULL, 10);
	}
	globfree(&found);
	return good || refuse("cannot count packets: no RDMA port has a readable %s", pattern);
}

bool packets_sent(uint64_t *packets)
{
	return sum_counters(COUNTERS "sent_pkts", packets);
}

bool packets_sent_and_received(uint64_t *packets)
{
	uint64_t received;

	if (!packets_sent(packets) || !sum_counters(COUNTERS "rcvd_pkts", &received))
		return false;
	*packets += received;
	return true;
}
