/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads, changes and waits for a counter, and drives the engines that move it. */
#include "api/cntr.h"

#include "api/trigger.h"

static struct api_cntr *cntr_of(struct fid_cntr *cntr)
{
	return container_of(cntr, struct api_cntr, cntr);
}

static struct api_cntr *owner(struct waitable *waitable)
{
	return container_of(waitable, struct api_cntr, waitable);
}

static struct engine_set *engines_of(struct api_cntr *cntr)
{
	return load_relaxed(&cntr->whole_domain) ? &cntr->domain->engines : &cntr->engines;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
	engine_set_progress(engines_of(cntr_of(fid)));
	return counter_value(&cntr_of(fid)->counter);
}

static uint64_t cntr_read_errors(struct fid_cntr *fid)
{
	struct api_cntr *cntr = cntr_of(fid);

	engine_set_progress(engines_of(cntr));

	uint64_t errors = counter_errors(&cntr->counter);

	store_relaxed(&cntr->errors_read, errors);
	return errors;
}

static int cntr_add(struct fid_cntr *fid, uint64_t amount)
{
	counter_add(&cntr_of(fid)->counter, amount);
	return 0;
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
	triggers_keep_due(cntr_of(fid));
	counter_set(&cntr_of(fid)->counter, value);
	return 0;
}

static int cntr_add_errors(struct fid_cntr *fid, uint64_t amount)
{
	counter_add_error(&cntr_of(fid)->counter, amount);
	return 0;
}

static int cntr_set_errors(struct fid_cntr *fid, uint64_t errors)
{
	struct api_cntr *cntr = cntr_of(fid);

	store_relaxed(&cntr->errors_read, min_size(load_relaxed(&cntr->errors_read), errors));
	triggers_keep_due(cntr);
	counter_set_error(&cntr->counter, errors);
	return 0;
}

struct waiter {
	struct condition condition;
	struct counter *counter;
	uint64_t threshold;
	uint64_t errors; /* that the application knew of when the wait began */
	int result;
};

static bool waiter_is_served(struct condition *condition)
{
	struct waiter *waiter = container_of(condition, struct waiter, condition);

	if (counter_value(waiter->counter) >= waiter->threshold)
		waiter->result = 0;
	else if (counter_errors(waiter->counter) != waiter->errors)
		waiter->result = -FI_EAVAIL;
	return waiter->result != -FI_ETIMEDOUT;
}

static void waiter_arm(struct condition *condition)
{
	struct waiter *waiter = container_of(condition, struct waiter, condition);

	counter_arm(waiter->counter, waiter->threshold, false);
}

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct api_cntr *cntr = cntr_of(fid);
	struct waiter waiter = {.condition = {waiter_is_served, waiter_arm, &cntr->waitable},
				.counter = &cntr->counter,
				.threshold = threshold,
				.errors = load_relaxed(&cntr->errors_read),
				.result = -FI_ETIMEDOUT};
	uint64_t deadline = clock_deadline(timeout);

	while (wait_for(&waiter.condition, deadline) == -FI_EINTR)
		continue;
	return waiter.result;
}

static bool cntr_progress(struct waitable *waitable)
{
	return engine_set_progress(engines_of(owner(waitable)));
}

static void cntr_visit_workers(struct waitable *waitable, void (*visit)(struct worker *worker))
{
	engine_set_visit(engines_of(owner(waitable)), visit);
}

static bool cntr_has_news(struct waitable *waitable, uint64_t *seen)
{
	struct counter *counter = &owner(waitable)->counter;
	uint64_t state =
		counter_value(counter) ^
		hash_mix(counter_errors(counter) ^ hash_mix(load_relaxed(&counter->resets)));

	return __atomic_exchange_n(seen, state, __ATOMIC_RELAXED) != state;
}

static void cntr_arm(struct waitable *waitable, bool descriptor)
{
	counter_arm(&owner(waitable)->counter, 0, descriptor);
}

static const struct waitable_type cntr_type = {cntr_progress, cntr_visit_workers, cntr_has_news,
					       cntr_arm};

static int cntr_close(struct fid *fid)
{
	struct api_cntr *cntr = container_of(fid, struct api_cntr, cntr.fid);

	if (object_is_inherited(cntr->waitable.opener))
		return 0;

	int error = triggers_close_counter(cntr);

	if (error)
		return error;
	/* Work that has yet to start is a user of the counter; work that has started is not. */
	if (cntr->whole_domain && !cntr->waitable.users &&
	    domain_awaits_counter(cntr->domain->domain, &cntr->counter))
		return log_error(-FI_EBUSY, "a counter cannot close: deferred work will move it");
	error = waitable_close(&cntr->waitable, "a counter");
	if (error)
		return error;
	engine_set_close(&cntr->engines);
	counter_close(&cntr->counter);
	cntr->domain->users--;
	free(cntr);
	return 0;
}

static struct fi_ops cntr_fid_ops = OBJECT_OPS(cntr_close, UNSUPPORTED, waitable_control);

static struct fi_ops_cntr cntr_ops = {
	.size = sizeof(cntr_ops),
	.read = cntr_read,
	.readerr = cntr_read_errors,
	.add = cntr_add,
	.set = cntr_set,
	.wait = cntr_wait,
	.adderr = cntr_add_errors,
	.seterr = cntr_set_errors,
};

int cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attributes, struct fid_cntr **result,
	      void *context)
{
	if (!attributes)
		return log_error(-FI_EINVAL, "fi_cntr_open() needs attributes");
	if (attributes->events != FI_CNTR_EVENTS_COMP)
		return log_error(-FI_ENOSYS, "a counter counts only FI_CNTR_EVENTS_COMP");

	int error = object_check_flags(attributes->flags, 0, "a counter");

	if (error)
		return error;

	struct api_cntr *cntr = object_allocate(sizeof(*cntr), "a counter");

	if (!cntr)
		return -FI_ENOMEM;
	error = waitable_prepare(&cntr->waitable, attributes->wait_obj, attributes->wait_set);
	if (!error)
		error = counter_open(&cntr->counter, waitable_has_descriptor(&cntr->waitable),
				     waitable_set_waker(&cntr->waitable));
	if (error) {
		free(cntr);
		return error;
	}
	cntr->cntr = (struct fid_cntr){{FI_CLASS_CNTR, context, &cntr_fid_ops}, &cntr_ops};
	cntr->domain = api_domain_of(domain);
	cntr->domain->users++;
	list_init(&cntr->triggers);
	list_init(&cntr->due);
	list_init(&cntr->domain_node);
	engine_set_open(&cntr->engines);
	waitable_open(&cntr->waitable, &cntr_type, &cntr->cntr.fid, &cntr->counter.waker);
	*result = &cntr->cntr;
	return 0;
}

struct api_cntr *cntr_in(struct api_domain *domain, struct fid *fid)
{
	if (!fid || fid->ops != &cntr_fid_ops || cntr_of((void *)fid)->domain != domain)
		return log_error(NULL, "a counter of the same domain is needed");
	return cntr_of((void *)fid);
}
