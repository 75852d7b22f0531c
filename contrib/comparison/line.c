/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The machine's limit: two processes that pass one cache line each way, with no library between. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "cli/bench/report.h"
#include "cli/output.h"
#include "cli/rendezvous.h"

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
	struct rendezvous rendezvous;

	if (lines == MAP_FAILED)
		return fail("cannot map shared memory");
	if (!rendezvous_fork(&rendezvous) || !trial_pin(NULL, !rendezvous.leader) ||
	    !rendezvous_barrier(&rendezvous))
		return STATUS_FAILURE;

	uint64_t start = clock_now();

	bounce(lines[rendezvous.leader], lines[!rendezvous.leader], rendezvous.leader);

	struct figures figures = {.operations = UINT64_C(2) * ROUNDS,
				  .nanoseconds = clock_now() - start};

	if (rendezvous.leader)
		report_json(&(struct result){
			.provider = "line", .test = "latency", .size = 8, .figures = &figures});
	return rendezvous_close(&rendezvous) ? STATUS_SUCCESS : STATUS_FAILURE;
}
