/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns deferred work into the triggered operation that it describes. */
#include "api/trigger.h"

/* The endpoint that the work names, or NULL. Every kind of transfer begins with it. */
static struct handle *handle_of_work(struct api_domain *domain, const struct fi_deferred_work *work)
{
	struct fid_ep *ep = *(struct fid_ep *const *)(const void *)work->op.msg;

	if (!ep || ep->ops != &option_ops || handle_of(ep)->domain != domain)
		return log_error(NULL, "deferred work needs an endpoint of the same domain");
	return handle_of(ep);
}

static ssize_t post_work(struct fid_ep *ep, const struct fi_deferred_work *work)
{
	const struct fi_op_fetch_atomic *fetch = work->op.fetch_atomic;
	const struct fi_op_compare_atomic *compare = work->op.compare_atomic;

	switch (work->op_type) {
	case FI_OP_RECV:
		return fi_recvmsg(ep, &work->op.msg->msg, work->op.msg->flags | FI_TRIGGER);
	case FI_OP_SEND:
		return fi_sendmsg(ep, &work->op.msg->msg, work->op.msg->flags | FI_TRIGGER);
	case FI_OP_TRECV:
		return fi_trecvmsg(ep, &work->op.tagged->msg, work->op.tagged->flags | FI_TRIGGER);
	case FI_OP_TSEND:
		return fi_tsendmsg(ep, &work->op.tagged->msg, work->op.tagged->flags | FI_TRIGGER);
	case FI_OP_READ:
		return fi_readmsg(ep, &work->op.rma->msg, work->op.rma->flags | FI_TRIGGER);
	case FI_OP_WRITE:
		return fi_writemsg(ep, &work->op.rma->msg, work->op.rma->flags | FI_TRIGGER);
	case FI_OP_ATOMIC:
		return fi_atomicmsg(ep, &work->op.atomic->msg, work->op.atomic->flags | FI_TRIGGER);
	case FI_OP_FETCH_ATOMIC:
		return fi_fetch_atomicmsg(ep, &fetch->msg, fetch->fetch.msg_iov, NULL,
					  fetch->fetch.iov_count, fetch->flags | FI_TRIGGER);
	default:
		return fi_compare_atomicmsg(ep, &compare->msg, compare->compare.msg_iov, NULL,
					    compare->compare.iov_count, compare->fetch.msg_iov,
					    NULL, compare->fetch.iov_count,
					    compare->flags | FI_TRIGGER);
	}
}

int work_queue(struct api_domain *domain, struct fi_deferred_work *work)
{
	if (!work || !work->op.msg)
		return log_error(-FI_EINVAL, "there is no work to queue");
	if (work->op_type > FI_OP_CNTR_ADD)
		return log_error(-FI_ENOSYS, "%u is not a type of deferred work", work->op_type);
	if (work->op_type >= FI_OP_CNTR_SET)
		return trigger_queue_change(domain, work);

	struct handle *handle = handle_of_work(domain, work);

	if (!handle)
		return -FI_EINVAL;

	pthread_mutex_lock(&domain->mutex);

	struct handle copy = *handle;

	pthread_mutex_unlock(&domain->mutex);
	copy.work = work;
	/* Work writes a completion only if it asks for one, however the queue is bound. */
	copy.completion[TRANSMIT_SIDE] = 0;
	copy.completion[RECEIVE_SIDE] = 0;
	return (int)post_work(&copy.ep, work);
}
