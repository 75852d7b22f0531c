/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Attaches meters and samplers to a target whose threads come and go. */
#include "weft/stat/survey.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "weft/output.h"

#define ATTACH_ATTEMPTS 20

static int add_meter(struct survey *survey, struct meters *meters, const struct thread *thread,
		     struct pmu_target target, struct pmu_failure *failure)
{
	struct meter meter = {.plan = survey->plan, .cpus = &survey->cpus, .thread = *thread};
	int error = meter_open(&meter, target, failure);

	if (!error) {
		meters->items = reallocate(meters->items, meters->count + 1, sizeof(meter));
		meters->items[meters->count++] = meter;
	}
	return error;
}

static void for_each_meter(struct meters *meters, void (*act)(struct meter *meter))
{
	for (size_t i = 0; i < meters->count; i++)
		act(&meters->items[i]);
}

static int attach_thread(struct survey *survey, const struct thread *thread,
			 struct pmu_failure *failure)
{
	const struct plan *plan = survey->plan;
	struct pmu_target target = {.thread = thread->id, .at_exec = plan->launched};
	int error =
		plan->per_thread ? add_meter(survey, &survey->single, thread, target, failure) : 0;

	target.threads = !plan->all_cpus && !plan->thread;
	target.children = plan->children;
	if (!error)
		error = add_meter(survey, &survey->whole, thread, target, failure);
	for (size_t i = 0; survey->samplers && i < survey->cpus.count && !error; i++) {
		target.cpu = survey->cpus.numbers[i];
		error = pmu_sampler_add(&survey->samplers[i], &target, failure);
	}
	return error == -ESRCH ? 0 : error;
}

static void detach(struct survey *survey)
{
	for_each_meter(&survey->whole, meter_close);
	for_each_meter(&survey->single, meter_close);
	survey->whole.count = survey->single.count = 0;
	for (size_t i = 0; survey->samplers && i < survey->cpus.count; i++) {
		pmu_sampler_close(&survey->samplers[i]);
		survey->samplers[i] = (struct pmu_sampler){.event = &survey->plan->sampled,
							   .period = survey->plan->period};
	}
}

static struct threads list_target(const struct plan *plan)
{
	return threads_list(plan->process, plan->thread, plan->children);
}

/* Among those that still count, since the number of a thread that has ended may be used again. */
static struct meter *find_meter(const struct meters *meters, pid_t thread)
{
	for (struct meter *meter = meters->items; meter < meters->items + meters->count; meter++)
		if (meter->thread.id == thread && meter->presences)
			return meter;
	return NULL;
}

static bool has_newcomer(const struct survey *survey)
{
	struct threads threads = list_target(survey->plan);
	bool found = false;

	for (size_t i = 0; i < threads.count && !found; i++)
		found = threads.items[i].alive && !find_meter(&survey->whole, threads.items[i].id);
	free(threads.items);
	return found;
}

/* A thread that starts meanwhile may inherit all of a meter, a part or none: so begin again. */
static int attach(struct survey *survey, struct pmu_failure *failure)
{
	for (int attempt = 1;; attempt++) {
		struct threads threads = list_target(survey->plan);
		int error = 0;

		for (size_t i = 0; i < threads.count && !error; i++)
			if (threads.items[i].alive)
				error = attach_thread(survey, &threads.items[i], failure);
		free(threads.items);
		if (!error && !survey->whole.count)
			return pmu_fail(failure, -ESRCH, "process %d has ended",
					survey->plan->process);
		if (error ? error != -EINVAL || attempt == ATTACH_ATTEMPTS : !has_newcomer(survey))
			return error;
		if (attempt == ATTACH_ATTEMPTS) {
			notice("threads kept starting while the counters were opened; "
			       "some of them may be left out");
			return 0;
		}
		detach(survey);
	}
}

bool survey_open(struct survey *survey, const struct plan *plan)
{
	struct pmu_failure failure;

	*survey = (struct survey){.plan = plan};
	if (!cpus_online(&survey->cpus))
		return false;
	if (plan->period)
		survey->samplers = allocate(survey->cpus.count, sizeof(*survey->samplers));
	detach(survey);

	int error = plan->all_cpus ? attach_thread(survey, &(struct thread){.id = -1}, &failure)
				   : attach(survey, &failure);

	if (error)
		notice("%s", failure.text);
	return !error;
}

/* The whole starts before its parts, and is read after them, so it is never less than they are. */
void survey_start(struct survey *survey)
{
	survey->started = clock_now();
	for (size_t i = 0; survey->samplers && i < survey->cpus.count; i++) {
		survey->samplers[i].timeline.start = survey->started;
		if (!survey->plan->launched)
			pmu_sampler_start(&survey->samplers[i]);
	}
	if (!survey->plan->launched) {
		for_each_meter(&survey->whole, meter_start);
		for_each_meter(&survey->single, meter_start);
	}
}

static void follow_newcomer(struct survey *survey, const struct thread *thread)
{
	struct pmu_failure failure;
	int error = add_meter(survey, &survey->single, thread,
			      (struct pmu_target){.thread = thread->id}, &failure);

	if (!error) {
		meter_start(&survey->single.items[survey->single.count - 1]);
	} else if (error != -ESRCH && !survey->warned) {
		notice("thread %d gets no rows of its own: %s", thread->id, failure.text);
		survey->warned = true;
	}
}

static void follow_threads(struct survey *survey, const struct threads *threads)
{
	for (size_t i = 0; i < threads->count; i++) {
		const struct thread *thread = &threads->items[i];
		struct meter *meter = find_meter(&survey->single, thread->id);

		if (meter)
			meter->thread = *thread;
		else if (thread->alive)
			follow_newcomer(survey, thread);
	}
	/* A list may miss a thread, and loses an orphan, so ask after each by its number. */
	for (size_t i = 0; i < survey->single.count; i++) {
		struct meter *meter = &survey->single.items[i];

		if (meter->presences && !thread_exists(&meter->thread))
			meter_stop(meter);
	}
}

bool survey_scan(struct survey *survey)
{
	const struct plan *plan = survey->plan;
	struct threads threads =
		threads_list(plan->process, plan->thread, plan->children && plan->per_thread);
	bool alive = threads_alive(&threads, plan->process);

	if (plan->per_thread)
		follow_threads(survey, &threads);
	free(threads.items);
	return alive;
}

void survey_drain_samples(struct survey *survey)
{
	for (size_t i = 0; survey->samplers && i < survey->cpus.count; i++)
		pmu_sampler_drain(&survey->samplers[i]);
}

void survey_read(struct survey *survey, bool last)
{
	for (size_t i = 0; last && survey->samplers && i < survey->cpus.count; i++)
		pmu_sampler_stop(&survey->samplers[i]);
	survey->read_at = clock_now();
	for_each_meter(&survey->single, last ? meter_stop : meter_read);
	for_each_meter(&survey->whole, last ? meter_stop : meter_read);
	survey_drain_samples(survey);
}

void survey_mark_reported(struct survey *survey)
{
	for_each_meter(&survey->single, meter_mark_reported);
	for_each_meter(&survey->whole, meter_mark_reported);
}

void survey_close(struct survey *survey)
{
	detach(survey);
	free(survey->whole.items);
	free(survey->single.items);
	free(survey->samplers);
	free(survey->cpus.numbers);
}
