/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts the findings in order, and finds the processes that the others wait for. */
#include "weft/trace/findings.h"

#include <stdlib.h>
#include <string.h>

#include "weft/output.h"
#include "weft/trace/summary.h"
#include "weft/units.h"

/* A late process costs each other one this much, and a tenth of the time that they work. */
#define DELAY_LEAST (100 * MILLISECOND)
#define DELAY_SHARE 10
/* And this many times what a usual one does: in a balanced job, all wait for all. */
#define DELAY_FACTOR 4

const char *finding_kind_name(enum finding_kind kind)
{
	static const char *const names[] = {
#define X(name, text) text,
		FINDING_KINDS(X)
#undef X
	};

	return names[kind];
}

void finding_add(struct summary *summary, struct trace_finding finding)
{
	vector_add(&summary->findings,
		   memcpy(allocate(1, sizeof(finding)), &finding, sizeof(finding)));
}

static void report_late(struct summary *summary, const struct waiter *late, uint64_t delay)
{
	size_t others = summary->trace->processes.count - 1;
	char *whom = others == 1 ? format_text("process") : format_text("%zu processes", others);

	finding_add(
		summary,
		(struct trace_finding){
			FINDING_LATE, late->process,
			format_text(
				"%s kept the other %s waiting for %s%s, %.0f%% of the run. It "
				"spent that time outside communication, and itself waited for %s.",
				late->process->label, whom, duration_text((double)delay).text,
				others == 1 ? "" : " on average",
				100 * (double)delay / (double)max_size(summary->trace->duration, 1),
				duration_text((double)late->waited).text),
			.nanoseconds = delay});
	free(whom);
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t usual_start_up(const struct waits *waits)
{
	size_t count = waits->trace->processes.count;
	uint64_t *times = allocate(count, sizeof(*times));

	for (size_t i = 0; i < count; i++)
		times[i] = waits->waiters[i].start_up;
	qsort(times, count, sizeof(*times), compare_times);

	uint64_t median = times[(count - 1) / 2];

	free(times);
	return median;
}

static void find_late(struct summary *summary)
{
	size_t count = summary->trace->processes.count;
	const struct waiter **order = waits_by_blame(&summary->waits);
	uint64_t usual = order[count / 2]->caused;
	uint64_t worked = order[count / 2]->worked;
	uint64_t start_up = usual_start_up(&summary->waits);

	for (size_t i = 0; i < min_size(count / 2, FINDINGS_OF_A_KIND); i++) {
		uint64_t delay = order[i]->caused / (count - 1);
		uint64_t early = order[i]->caused_by_start_up / (count - 1);
		/* A launcher that takes long also lets its processes go far apart. */
		uint64_t counted = early < start_up ? delay - early : delay;

		if (counted >= DELAY_LEAST && counted >= worked / DELAY_SHARE &&
		    order[i]->caused / DELAY_FACTOR >= usual)
			report_late(summary, order[i], delay);
	}
	free(order);
}

static void find_unmatched(struct summary *summary)
{
	const struct leftover *first = NULL;
	size_t count = 0;

	vector_for_each (&summary->leftovers.unmatched, struct leftover, message)
		if (message->endpoint->closed && !count++)
			first = message;
	if (!first)
		return;

	char *what = leftover_text(first);
	const struct process *process = first->endpoint->process;

	finding_add(summary,
		    (struct trace_finding){
			    FINDING_UNMATCHED, process,
			    format_text("%s closed its endpoint without receiving a %s. The "
					"job has %zu such message%s.",
					process->label, what, count, count == 1 ? "" : "s"),
			    .near_miss = first});
	free(what);
}

void findings_make(struct summary *summary)
{
	findings_of_hangs(summary);
	/* A lost rail stalls its users, who then seem late. */
	findings_of_rails(summary);
	find_late(summary);
	findings_of_paths(summary);
	find_unmatched(summary);
}

void findings_free(struct summary *summary)
{
	vector_for_each (&summary->findings, struct trace_finding, finding)
		free(finding->text);
	vector_free(&summary->findings);
}

char *findings_all_clear(const struct summary *summary)
{
	const struct trace *trace = summary->trace;
	double preempted = 0;
	double worked = 0;
	bool ended = true;

	vector_for_each (&trace->processes, struct process, process) {
		preempted += (double)summary->waits.waiters[process->index].preempted;
		worked += (double)summary->waits.waiters[process->index].worked;
		ended &= process->has_end;
	}
	return format_text("No problem found%s: no hang, no late process and no slow path.%s",
			   ended ? "" : " up to where the trace stops",
			   preempted > worked ? " The processes were short of CPUs." : "");
}
