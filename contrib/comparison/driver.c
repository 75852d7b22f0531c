/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Measures a peer at the tests and sizes given, and prints what "weft bench --json" would. */
#include <string.h>

#include "base/parse.h"
#include "peer.h"
#include "weft/bench/report.h"
#include "weft/output.h"

static bool measure(struct trial *trial, const char *test, char *sizes)
{
	trial->work = strcmp(test, "latency") ? &peer_stream : &peer_ping_pong;
	while (sizes) {
		const char *size = strsep(&sizes, ",");
		struct figures figures = {0};
		struct result result = {.provider = peer_name, .test = test, .figures = &figures};

		if (!parse_size(size, &result.size))
			return refuse("'%s' is not a size", size);
		trial->size = result.size;
		if (!trial_run(trial, &figures))
			return false;
		if (trial->leader)
			report_json(&result);
	}
	return true;
}

int main(int count, char **arguments)
{
	struct trial trial = {0};

	output_enter(peer_name);
	if (count < 5 || count % 2 == 0 ||
	    !parse_choice(arguments[1], BUFFER_USES, &trial.settings.buffers) ||
	    !parse_duration(arguments[2], &trial.settings.duration))
		return fail("give " BUFFER_USES ", a time, and pairs of a test and its sizes");
	if (!peer_open(&trial))
		return STATUS_FAILURE;
	for (int i = 3; i < count; i += 2)
		if (!measure(&trial, arguments[i], arguments[i + 1]))
			return STATUS_FAILURE;
	return peer_close() ? STATUS_SUCCESS : STATUS_FAILURE;
}
