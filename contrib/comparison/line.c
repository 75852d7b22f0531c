/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The machine's limit: two processes that pass one cache line each way, with no library between. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "weft/bench/report.h"
#include "weft/oob.h"
#include "weft/output.h"

#define ROUNDS 200000
#define LINES 64

/* Adjacent lines are fetched in pairs, and some lines are nearer than others. */
struct line {
	_Alignas(128) _Atomic uint64_t round;
};

static void bounce(struct line *out, struct line *in, bool leader)
{
	for (uint64_t round = 1; round <= ROUNDS; round++) {
		if (leader)
			atomic_store_explicit(&out[round % LINES].round, round,
					      memory_order_relaxed);
		while (atomic_load_explicit(&in[round % LINES].round, memory_order_relaxed) !=
		       round)
			continue;
		if (!leader)
			atomic_store_explicit(&out[round % LINES].round, round,
					      memory_order_relaxed);
	}
}

int main(void)
{
	struct line(*lines)[LINES] = mmap(NULL, 2 * sizeof(*lines), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	struct oob oob;

	if (lines == MAP_FAILED)
		return fail("cannot map shared memory");
	if (!oob_fork(&oob) || !trial_pin(NULL, !oob.leader) || !oob_barrier(&oob))
		return STATUS_FAILURE;

	uint64_t start = clock_now();

	bounce(lines[oob.leader], lines[!oob.leader], oob.leader);

	struct figures figures = {.operations = UINT64_C(2) * ROUNDS,
				  .nanoseconds = clock_now() - start};

	if (oob.leader)
		report_json(&(struct result){
			.provider = "line", .test = "latency", .size = 8, .figures = &figures});
	return oob_close(&oob) ? STATUS_SUCCESS : STATUS_FAILURE;
}
