/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps operations in order of their thresholds, and starts them from the service thread. */
#include "api/trigger.h"

#include "api/cq.h"
#include "api/endpoint.h"

/* For a peer that takes no more operations for now. */
#define RETRY_TIME MILLISECOND

struct trigger {
	struct list node;
	uint64_t threshold;
	struct fi_deferred_work *work; /* if so, errors count towards the threshold too */
	struct api_cntr *moved;	       /* the counter that the work moves, or NULL */
	struct handle *handle;	       /* no alias; NULL for work on a counter */
	struct inbox *inbox;	       /* of a receive */
	struct post post;
	struct iovec iov[IOV_LIMIT];
	struct iovec compare[IOV_LIMIT];
	struct iovec result[IOV_LIMIT];
	struct fi_rma_iov remote[IOV_LIMIT];
};

static void discard(struct trigger *trigger)
{
	if (trigger->moved)
		trigger->moved->waitable.users--;
	list_remove(&trigger->node);
	free(trigger);
}

/* Reports an operation that the protocol never took. */
static void report_failure(const struct trigger *trigger, int error)
{
	const struct post *post = &trigger->post;
	struct handle *handle = trigger->handle;
	struct context *context =
		handle->context ? handle->context : shared_receive_home(shared_receive_of(handle));
	struct counter *counter = post->counter;
	enum side side = trigger->inbox ? RECEIVE_SIDE : TRANSMIT_SIDE;
	enum counter_role role = trigger->inbox		  ? COUNT_RECEIVE
				 : post->flags & FI_READ  ? COUNT_READ
				 : post->flags & FI_WRITE ? COUNT_WRITE
							  : COUNT_SEND;
	struct completion completion = {.context = post->context,
					.flags = (post->flags & KIND_FLAGS) |
						 (role == COUNT_SEND ? FI_SEND : 0) |
						 (role == COUNT_RECEIVE ? FI_RECV : 0),
					.source = FI_ADDR_NOTAVAIL};

	if (!counter && context && context->counters[role])
		counter = &context->counters[role]->counter;
	if (counter)
		counter_add_error(counter, 1);
	if (context && context->queues[side])
		completion_queue_write_error(&context->queues[side]->queue, &completion, error, 0,
					     NULL);
}

/* Moves what is due to its own list. Returns the value at which more may be, or COUNTER_NEVER. */
static uint64_t gather_due(struct api_cntr *cntr, uint64_t errors)
{
	uint64_t value = counter_value(&cntr->counter);
	uint64_t next = COUNTER_NEVER;

	list_for_each_safe (&cntr->triggers, struct trigger, trigger, node) {
		uint64_t least = trigger->threshold - min_size(errors, trigger->threshold);
		uint64_t due = trigger->work ? least : trigger->threshold;

		if (least >= next)
			break;
		if (due > value) {
			next = min_size(next, due);
		} else {
			list_remove(&trigger->node);
			list_append(&cntr->due, &trigger->node);
		}
	}
	return next;
}

void triggers_keep_due(struct api_cntr *cntr)
{
	pthread_mutex_lock(&cntr->domain->trigger_mutex);
	gather_due(cntr, counter_errors(&cntr->counter));
	pthread_mutex_unlock(&cntr->domain->trigger_mutex);
}

/* Returns false if it has to be tried again. */
static bool start(const struct trigger *trigger)
{
	if (trigger->work && !trigger->handle) {
		struct counter *counter = &trigger->moved->counter;

		if (trigger->work->op_type == FI_OP_CNTR_SET) {
			gather_due(trigger->moved, counter_errors(counter));
			counter_set(counter, trigger->post.data);
		} else {
			counter_add(counter, trigger->post.data);
		}
		return true;
	}

	ssize_t error = trigger->inbox
				? inbox_receive(trigger->inbox, &trigger->post)
				: engine_transmit(trigger->handle->context->engine, &trigger->post);

	if (error && error != -FI_EAGAIN)
		report_failure(trigger, (int)-error);
	return error != -FI_EAGAIN;
}

/* Returns false if some have to be tried again. */
static bool start_due(struct api_cntr *cntr)
{
	struct list *due = &cntr->due;

	/* Work that sets this counter lengthens the list, so the next is read after the start. */
	for (struct list *node = due->next; node != due;) {
		struct trigger *trigger = container_of(node, struct trigger, node);

		if (!start(trigger))
			return false;
		node = node->next;
		discard(trigger);
	}
	return true;
}

/* With the trigger mutex held. */
static void serve(struct api_cntr *cntr)
{
	struct counter *counter = &cntr->counter;

	for (;;) {
		uint64_t errors = counter_errors(counter);
		uint64_t next = gather_due(cntr, errors);

		if (!start_due(cntr)) {
			task_schedule(&cntr->task, clock_now() + RETRY_TIME);
			next = COUNTER_NEVER;
		}
		counter_watch(counter, next, next == COUNTER_NEVER ? NULL : &cntr->task);
		if (next == COUNTER_NEVER ||
		    (counter_value(counter) < next && counter_errors(counter) == errors))
			return;
	}
}

static void run_task(struct task *task, bool readable)
{
	struct api_cntr *cntr = container_of(task, struct api_cntr, task);

	pthread_mutex_lock(&cntr->domain->trigger_mutex);
	serve(cntr);
	pthread_mutex_unlock(&cntr->domain->trigger_mutex);
}

/* Frees the trigger on error. */
static int enqueue(struct api_cntr *cntr, struct trigger *trigger)
{
	struct api_domain *domain = cntr->domain;
	struct list *after = &cntr->triggers;
	int error = 0;

	pthread_mutex_lock(&domain->trigger_mutex);
	if (list_empty(&cntr->domain_node) && !(error = task_start(&cntr->task, -1, run_task)))
		list_append(&domain->triggering_counters, &cntr->domain_node);
	if (error) {
		free(trigger);
	} else {
		do
			after = after->previous;
		while (after != &cntr->triggers &&
		       container_of(after, struct trigger, node)->threshold > trigger->threshold);
		list_prepend(after, &trigger->node);
		if (trigger->moved) {
			trigger->moved->waitable.users++;
			trigger->moved->whole_domain = true;
		}
		serve(cntr);
	}
	pthread_mutex_unlock(&domain->trigger_mutex);
	return error;
}

static struct api_cntr *find_counter(struct api_domain *domain, struct fid_cntr *counter)
{
	return cntr_in(domain, counter ? &counter->fid : NULL);
}

#define keep_vector(trigger, name)                                                 \
	((trigger)->post.name##_count                                              \
		 ? memcpy((trigger)->name, (trigger)->post.name,                   \
			  (trigger)->post.name##_count * sizeof(*(trigger)->name)) \
		 : NULL)

/* The counter that the operation waits for, or NULL, logged. */
static struct api_cntr *read_condition(struct handle *handle, struct trigger *trigger)
{
	struct fi_deferred_work *work = handle->work;
	const struct fi_triggered_context *context = trigger->post.context;

	if (!work) {
		if (!context || context->event_type != FI_TRIGGER_THRESHOLD)
			return log_error(NULL, "FI_TRIGGER needs a context with a threshold");
		trigger->threshold = context->trigger.threshold.threshold;
		return find_counter(handle->domain, context->trigger.threshold.cntr);
	}
	trigger->work = work;
	trigger->threshold = work->threshold;
	if (work->completion_cntr) {
		trigger->moved = find_counter(handle->domain, work->completion_cntr);
		if (!trigger->moved)
			return NULL;
		trigger->post.counter = &trigger->moved->counter;
	} else if (!(trigger->post.flags & FI_COMPLETION)) {
		trigger->post.counter = &handle->domain->unread_counter;
	}
	return find_counter(handle->domain, work->triggering_cntr);
}

ssize_t trigger_queue(struct handle *handle, struct inbox *inbox, const struct post *post)
{
	if (post->flags & FI_INJECT)
		return log_error(-FI_EBADFLAGS, "a triggered operation reads its buffers late, so "
						"it cannot have FI_INJECT");

	struct trigger *trigger = malloc(sizeof(*trigger));

	if (!trigger)
		return log_error(-FI_ENOMEM, "out of memory for a triggered operation");
	*trigger = (struct trigger){.handle = handle->original, .inbox = inbox, .post = *post};
	trigger->post.flags &= ~(FI_TRIGGER | FI_MORE);
	trigger->post.iov = keep_vector(trigger, iov);
	trigger->post.compare = keep_vector(trigger, compare);
	trigger->post.result = keep_vector(trigger, result);
	trigger->post.remote = keep_vector(trigger, remote);

	struct api_cntr *cntr = read_condition(handle, trigger);

	if (cntr)
		return enqueue(cntr, trigger);
	free(trigger);
	return -FI_EINVAL;
}

int trigger_queue_change(struct api_domain *domain, struct fi_deferred_work *work)
{
	struct api_cntr *cntr = find_counter(domain, work->triggering_cntr);
	struct api_cntr *moved = find_counter(domain, work->op.cntr->cntr);

	if (!cntr || !moved)
		return -FI_EINVAL;
	if (work->completion_cntr)
		return log_error(-FI_EINVAL, "work on a counter has no completion counter");

	struct trigger *trigger = malloc(sizeof(*trigger));

	if (!trigger)
		return log_error(-FI_ENOMEM, "out of memory for deferred work");
	*trigger = (struct trigger){.threshold = work->threshold,
				    .work = work,
				    .moved = moved,
				    .post.data = work->op.cntr->value};
	return enqueue(cntr, trigger);
}

/* Zero fields choose all. */
struct selection {
	struct api_cntr *cntr;
	struct handle *handle;
	struct fi_deferred_work *work;
	bool only_work;
	void *cancel_context; /* chooses one at most, and reports it */
};

static bool is_selected(const struct trigger *trigger, const struct selection *selection)
{
	return (!selection->handle || trigger->handle == selection->handle) &&
	       (!selection->work || trigger->work == selection->work) &&
	       (!selection->only_work || trigger->work) &&
	       (!selection->cancel_context || trigger->post.context == selection->cancel_context);
}

/* Both return whether they dropped any. */
static bool drop_from(struct list *triggers, const struct selection *selection)
{
	bool found = false;

	list_for_each_safe (triggers, struct trigger, trigger, node) {
		if (!is_selected(trigger, selection))
			continue;
		if (selection->cancel_context)
			report_failure(trigger, FI_ECANCELED);
		discard(trigger);
		found = true;
		if (selection->cancel_context)
			break;
	}
	return found;
}

static bool drop(struct api_domain *domain, struct selection selection)
{
	bool found = false;

	pthread_mutex_lock(&domain->trigger_mutex);
	list_for_each (&domain->triggering_counters, struct api_cntr, cntr, domain_node) {
		struct list *lists[] = {&cntr->due, &cntr->triggers};

		if (selection.cntr && selection.cntr != cntr)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
			if (!found || !selection.cancel_context)
				found |= drop_from(lists[i], &selection);
	}
	pthread_mutex_unlock(&domain->trigger_mutex);
	return found;
}

bool trigger_cancel(struct handle *handle, void *context)
{
	return drop(handle->domain,
		    (struct selection){.handle = handle->original, .cancel_context = context});
}

void triggers_close_handle(struct handle *handle)
{
	drop(handle->domain, (struct selection){.handle = handle});
}

int triggers_close_counter(struct api_cntr *cntr)
{
	pthread_mutex_lock(&cntr->domain->trigger_mutex);

	bool busy = !list_empty(&cntr->triggers) || !list_empty(&cntr->due);
	bool started = !busy && !list_empty(&cntr->domain_node);

	if (started) {
		list_detach(&cntr->domain_node);
		counter_watch(&cntr->counter, 0, NULL);
	}
	pthread_mutex_unlock(&cntr->domain->trigger_mutex);
	if (started)
		task_stop(&cntr->task);
	return busy ? log_error(-FI_EBUSY, "a counter cannot close: operations wait for it") : 0;
}

int work_cancel(struct api_domain *domain, struct fi_deferred_work *work)
{
	if (!work)
		return log_error(-FI_EINVAL, "there is no work to cancel");
	return drop(domain, (struct selection){.work = work}) ? 0 : -FI_ENOENT;
}

int work_flush(struct api_domain *domain, struct fid_cntr *counter)
{
	struct api_cntr *cntr = counter ? find_counter(domain, counter) : NULL;

	if (counter && !cntr)
		return -FI_EINVAL;
	drop(domain, (struct selection){.cntr = cntr, .only_work = true});
	return 0;
}
