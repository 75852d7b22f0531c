/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a completion queue in each of its formats, and drives the engines that fill it. */
#include "api/cq.h"

#include "api/versions.h"

/* A reader that always finds enough, such as its own sends, must not starve its receives. */
#define READS_BETWEEN_PROGRESS 64

static struct api_cq *cq_of(struct fid_cq *cq)
{
	return container_of(cq, struct api_cq, cq);
}

static NOINLINE ssize_t take(struct api_cq *cq, void *entries, size_t size, size_t count,
			     fi_addr_t *sources)
{
	lock_acquire(&cq->queue.lock);

	ssize_t taken = completion_queue_take(&cq->queue, entries, size, count, sources);

	lock_release(&cq->queue.lock);
	return taken;
}

ALWAYS_INLINE bool needs_progress(struct api_cq *cq, size_t count)
{
	/* A count of 0 wraps around, and so always drives progress. */
	if (completion_queue_count(&cq->queue) <= count - 1)
		return true;

	unsigned int reads = load_relaxed(&cq->reads_without_progress) + 1;

	store_relaxed(&cq->reads_without_progress, reads);
	return reads % READS_BETWEEN_PROGRESS == 0;
}

ALWAYS_INLINE ssize_t read_entries(struct api_cq *cq, void *entries, size_t size, size_t count,
				   fi_addr_t *sources)
{
	if (needs_progress(cq, count)) {
		engine_set_progress(&cq->engines);
		if (completion_queue_is_empty(&cq->queue))
			return -FI_EAGAIN;
	}
	if (unlikely(!lock_try_biased(&cq->queue.lock)))
		return take(cq, entries, size, count, sources);

	ssize_t taken = completion_queue_take(&cq->queue, entries, size, count, sources);

	lock_release_biased(&cq->queue.lock);
	return taken;
}

static ssize_t cq_read_from(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources)
{
	return read_entries(cq_of(fid), entries, cq_of(fid)->entry_size, count, sources);
}

static ssize_t cq_read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct api_cq *cq = cq_of(fid);
	struct completion completion;
	struct completion_error failure;

	if (!entry)
		return log_error(-FI_EINVAL, "fi_cq_readerr() needs an entry");
	if (!completion_queue_read_error(&cq->queue, &completion, &failure))
		return -FI_EAGAIN;
	/* Field by field, since the caller's structure is as long as its API version's. */
	entry->op_context = completion.context;
	entry->flags = completion.flags;
	entry->len = completion.length;
	entry->buf = completion.buffer;
	entry->data = completion.data;
	entry->tag = completion.tag;
	entry->olen = failure.overflow;
	entry->err = failure.error;
	entry->prov_errno = failure.error;
	if (cq->domain->fabric->version >= FI_VERSION(1, 20))
		*error_entry_source(entry) = completion.source;

	union socket_address source;
	size_t length = 0;
	bool sized = cq->domain->fabric->version >= FI_VERSION(1, 5);

	if (failure.unknown_source.family)
		length = address_to_socket(&failure.unknown_source, &source);
	object_give_error_data(&entry->err_data, sized ? &entry->err_data_size : NULL,
			       &cq->error_source, &source, length);
	return 1;
}

struct reader {
	struct condition condition;
	struct api_cq *cq;
	size_t threshold;
	uint64_t signals;
	bool signalled;
};

static bool reader_is_served(struct condition *condition)
{
	struct reader *reader = container_of(condition, struct reader, condition);
	struct api_cq *cq = reader->cq;

	if (!completion_queue_is_empty(&cq->queue) &&
	    completion_queue_holds(&cq->queue, reader->threshold))
		return true;

	uint64_t signals = cq->signals;

	reader->signalled = signals != reader->signals;
	if (reader->signalled)
		cq->signals_heard = signals;
	return reader->signalled;
}

static ssize_t cq_wait_from(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources,
			    const void *threshold, int timeout)
{
	struct api_cq *cq = cq_of(fid);
	struct reader reader = {.condition = {.holds = reader_is_served, .waitable = &cq->waitable},
				.cq = cq,
				.threshold = 1,
				.signals = cq->signals_heard};
	uint64_t deadline = clock_deadline(timeout);

	/* Programs pass the number itself or its address, so one above the count is not trusted. */
	if (cq->has_threshold && threshold && (size_t)threshold <= count)
		reader.threshold = (size_t)threshold;
	if (needs_progress(cq, count))
		engine_set_progress(&cq->engines);
	for (;;) {
		int error = wait_for(&reader.condition, deadline);
		ssize_t taken = take(cq, entries, cq->entry_size, count, sources);

		if (taken != -FI_EAGAIN || error || reader.signalled)
			return taken;
	}
}

static ssize_t cq_wait(struct fid_cq *fid, void *entries, size_t count, const void *threshold,
		       int timeout)
{
	return cq_wait_from(fid, entries, count, NULL, threshold, timeout);
}

static int cq_signal(struct fid_cq *fid)
{
	struct api_cq *cq = cq_of(fid);

	cq->signals++;
	completion_queue_wake(&cq->queue);
	return 0;
}

static const char *cq_describe_error(struct fid_cq *fid, int error, const void *data, char *buffer,
				     size_t size)
{
	return object_describe_error(error, buffer, size);
}

/* Each format has its own fi_cq_read(), whose copies then have a fixed size. */
#define FORMAT(name, type)                                                                         \
	static ssize_t read_##name(struct fid_cq *fid, void *entries, size_t count)                \
	{                                                                                          \
		return read_entries(cq_of(fid), entries, sizeof(type), count, NULL);               \
	}                                                                                          \
	static struct format name##_format = {{sizeof(struct fi_ops_cq), read_##name,              \
					       cq_read_from, cq_read_error, cq_wait, cq_wait_from, \
					       cq_signal, cq_describe_error},                      \
					      sizeof(type)}

struct format {
	struct fi_ops_cq ops;
	size_t entry_size;
};

FORMAT(context, struct fi_cq_entry);
FORMAT(message, struct fi_cq_msg_entry);
FORMAT(data, struct fi_cq_data_entry);
FORMAT(tagged, struct fi_cq_tagged_entry);

static struct format *const formats[] = {
	[FI_CQ_FORMAT_UNSPEC] = &context_format, [FI_CQ_FORMAT_CONTEXT] = &context_format,
	[FI_CQ_FORMAT_MSG] = &message_format,	 [FI_CQ_FORMAT_DATA] = &data_format,
	[FI_CQ_FORMAT_TAGGED] = &tagged_format,
};

static struct api_cq *owner(struct waitable *waitable)
{
	return container_of(waitable, struct api_cq, waitable);
}

static bool cq_progress(struct waitable *waitable)
{
	return engine_set_progress(&owner(waitable)->engines);
}

static void cq_visit_workers(struct waitable *waitable, void (*visit)(struct worker *worker))
{
	engine_set_visit(&owner(waitable)->engines, visit);
}

static bool cq_has_news(struct waitable *waitable, uint64_t *seen)
{
	uint64_t signals = owner(waitable)->signals;

	return __atomic_exchange_n(seen, signals, __ATOMIC_RELAXED) != signals ||
	       !completion_queue_is_empty(&owner(waitable)->queue);
}

static void cq_arm(struct waitable *waitable, bool descriptor)
{
	completion_queue_arm(&owner(waitable)->queue, descriptor);
}

static const struct waitable_type cq_type = {cq_progress, cq_visit_workers, cq_has_news, cq_arm};

static int cq_close(struct fid *fid)
{
	struct api_cq *cq = container_of(fid, struct api_cq, cq.fid);

	if (object_is_inherited(cq->waitable.opener))
		return 0;

	int error = waitable_close(&cq->waitable, "a completion queue");

	if (error)
		return error;
	engine_set_close(&cq->engines);
	completion_queue_close(&cq->queue);
	cq->domain->users--;
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = OBJECT_OPS(cq_close, UNSUPPORTED, waitable_control);

static int check_attributes(const struct fi_cq_attr *attributes)
{
	if (!attributes)
		return log_error(-FI_EINVAL, "fi_cq_open() needs attributes");
	if (attributes->format >= ARRAY_SIZE(formats))
		return log_error(-FI_EINVAL, "%u is not a completion format", attributes->format);
	if (attributes->wait_obj != FI_WAIT_NONE && attributes->wait_cond > FI_CQ_COND_THRESHOLD)
		return log_error(-FI_EINVAL, "%u is not a wait condition", attributes->wait_cond);
	return object_check_flags(attributes->flags, FI_AFFINITY, "a completion queue");
}

int cq_open(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **result,
	    void *context)
{
	int error = check_attributes(attributes);

	if (error)
		return error;

	struct api_cq *cq = object_allocate(sizeof(*cq), "a completion queue");

	if (!cq)
		return -FI_ENOMEM;
	error = waitable_prepare(&cq->waitable, attributes->wait_obj, attributes->wait_set);
	if (!error)
		error = completion_queue_open(&cq->queue, waitable_has_descriptor(&cq->waitable),
					      waitable_set_waker(&cq->waitable));
	if (error) {
		free(cq);
		return error;
	}
	if (attributes->format == FI_CQ_FORMAT_UNSPEC)
		attributes->format = FI_CQ_FORMAT_CONTEXT;
	cq->cq.fid = (struct fid){FI_CLASS_CQ, context, &cq_fid_ops};
	cq->cq.ops = &formats[attributes->format]->ops;
	cq->entry_size = formats[attributes->format]->entry_size;
	cq->has_threshold = attributes->wait_cond == FI_CQ_COND_THRESHOLD;
	cq->domain = api_domain_of(domain);
	cq->domain->users++;
	engine_set_open(&cq->engines);
	waitable_open(&cq->waitable, &cq_type, &cq->cq.fid, &cq->queue.waker);
	*result = &cq->cq;
	return 0;
}
