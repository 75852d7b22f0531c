/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stands between the link and rdma-core, by defining some of its functions first. */
#include "traits.h"

#include <dlfcn.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>

struct traits traits;
struct census census;

/* By the low bits of a queue pair's number, which Soft-RoCE counts up. */
static struct {
	uint32_t rq_psn;
	atomic_bool stopped; /* by ibv_modify_qp(), while it was sound */
	atomic_bool destroyed;
} qps[1 << 16];

static int (*_Atomic real_post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
static int (*_Atomic real_poll_cq)(struct ibv_cq *, int, struct ibv_wc *);
static int (*_Atomic real_bind_mw)(struct ibv_qp *, struct ibv_mw *, struct ibv_mw_bind *);

void *traits_find_real(const char *name, const char *version)
{
	void *real = dlvsym(RTLD_NEXT, name, version);

	if (!real)
		abort();
	return real;
}

static void inspect(struct ibv_send_wr *wr)
{
	uint32_t length = wr->num_sge ? wr->sg_list->length : 0;
	bool write = wr->opcode == IBV_WR_RDMA_WRITE || wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	census.signalled += !!(wr->send_flags & IBV_SEND_SIGNALED);
	census.reads += wr->opcode == IBV_WR_RDMA_READ;
	census.writes += write && length;
	if (wr->opcode == IBV_WR_RDMA_READ || write)
		wr->wr.rdma.rkey = traits_real_rkey(wr->wr.rdma.rkey);
	if (wr->opcode != IBV_WR_SEND)
		return;
	census.sends++;
	census.last_send_length = length;
	if (traits.corrupts && length >= 4096)
		((uint8_t *)(uintptr_t)wr->sg_list->addr)[length - 1] ^= 0x10;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *chain, struct ibv_send_wr **refused)
{
	census.doorbells++;
	for (struct ibv_send_wr *wr = chain; wr; wr = wr->next)
		inspect(wr);
	return real_post_send(qp, chain, refused);
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
	int count = traits.delays ? 0 : real_poll_cq(cq, most, completions);
	int kept = 0;

	for (int i = 0; i < count; i++) {
		struct ibv_wc *completion = &completions[i];

		if (traits.hides_sends && !completion->status &&
		    !(completion->opcode & IBV_WC_RECV))
			completion->status = IBV_WC_WR_FLUSH_ERR;
		if (!traits.purges || !qps[(uint16_t)completion->qp_num].destroyed)
			completions[kept++] = *completion;
	}
	return count < 0 ? count : kept;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *request)
{
	census.binds++;
	census.last_bind_length = request->bind_info.length;
	return traits.refuses_binds ? EINVAL : real_bind_mw(qp, mw, request);
}

static int (*real_query_port)(struct ibv_context *, uint8_t, struct ibv_port_attr *, size_t);

static int query_port(struct ibv_context *context, uint8_t number, struct ibv_port_attr *port,
		      size_t size)
{
	int error = real_query_port(context, number, port, size);

	if (traits.port_is_down)
		port->state = IBV_PORT_DOWN;
	return error;
}

INTERPOSED struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	FIND_REAL(ibv_open_device, "IBVERBS_1.1");
	struct ibv_context *context = real(device);

	if (context) {
		real_post_send = context->ops.post_send;
		real_poll_cq = context->ops.poll_cq;
		context->ops.post_send = post_send;
		context->ops.poll_cq = poll_cq;
		real_bind_mw = context->ops.bind_mw;
		context->ops.bind_mw = bind_mw;
		real_query_port = verbs_get_ctx(context)->query_port;
		verbs_get_ctx(context)->query_port = query_port;
	}
	return context;
}

INTERPOSED int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	FIND_REAL(ibv_query_device, "IBVERBS_1.1");
	int error = real(context, device_attr);

	if (traits.vendor)
		device_attr->vendor_id = traits.vendor;
	if (traits.reads_max)
		device_attr->max_qp_rd_atom = device_attr->max_qp_init_rd_atom = traits.reads_max;
	if (traits.no_srq)
		device_attr->max_srq = device_attr->max_srq_wr = device_attr->max_srq_sge = 0;
	return error;
}

INTERPOSED struct ibv_srq *ibv_create_srq(struct ibv_pd *pd,
					  struct ibv_srq_init_attr *srq_init_attr)
{
	FIND_REAL(ibv_create_srq, "IBVERBS_1.1");

	errno = EOPNOTSUPP;
	return traits.no_srq ? NULL : real(pd, srq_init_attr);
}

INTERPOSED struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	FIND_REAL(ibv_create_qp, "IBVERBS_1.1");
	uint32_t *inline_size = &qp_init_attr->cap.max_inline_data;
	bool limited = traits.inline_limit && *inline_size > traits.inline_max;
	struct ibv_qp *qp = NULL;

	if (limited)
		*inline_size = traits.inline_max;
	if (++census.qps > traits.qps_max && traits.qps_max)
		errno = ENOMEM;
	else if (limited && traits.inline_limit == INLINE_REFUSED)
		errno = EINVAL;
	else
		qp = real(pd, qp_init_attr);
	if (!qp) {
		census.qps--;
		return NULL;
	}
	if (limited)
		*inline_size = traits.inline_max;
	census.qps_made++;
	qps[(uint16_t)qp->qp_num].stopped = false;
	qps[(uint16_t)qp->qp_num].destroyed = false;
	return qp;
}

INTERPOSED int ibv_destroy_qp(struct ibv_qp *qp)
{
	FIND_REAL(ibv_destroy_qp, "IBVERBS_1.1");

	census.qps--;
	qps[(uint16_t)qp->qp_num].destroyed = true;
	return real(qp);
}

INTERPOSED int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
			    struct ibv_qp_init_attr *init_attr)
{
	FIND_REAL(ibv_query_qp, "IBVERBS_1.1");
	int error = real(qp, attr, attr_mask, init_attr);

	if (traits.repeats_psn)
		attr->rq_psn = qps[(uint16_t)qp->qp_num].rq_psn;
	return traits.fails_queries ? EIO : error;
}

INTERPOSED int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	FIND_REAL(ibv_modify_qp, "IBVERBS_1.1");
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr now;

	if (attr_mask & IBV_QP_AV && traits.port_is_down) {
		census.route_failures++;
		return ETIMEDOUT;
	}
	if (attr_mask & IBV_QP_AV)
		census.last_traffic_class = attr->ah_attr.grh.traffic_class;
	if (attr_mask & IBV_QP_RQ_PSN)
		qps[(uint16_t)qp->qp_num].rq_psn = attr->rq_psn;
	if (traits.omits_last_wqe && attr->qp_state == IBV_QPS_ERR &&
	    !ibv_query_qp(qp, &now, IBV_QP_STATE, &unused) && now.qp_state != IBV_QPS_ERR)
		qps[(uint16_t)qp->qp_num].stopped = true;
	return real(qp, attr, attr_mask);
}

INTERPOSED int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	FIND_REAL(ibv_get_async_event, "IBVERBS_1.1");
	int result = real(context, event);

	if (!result && traits.omits_last_wqe &&
	    event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED &&
	    !qps[(uint16_t)event->element.qp->qp_num].stopped)
		event->event_type = IBV_EVENT_QP_FATAL;
	return result;
}

INTERPOSED int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	FIND_REAL(ibv_resize_cq, "IBVERBS_1.1");

	if (traits.resize_is_fatal)
		abort();
	return traits.resize_error ? traits.resize_error : real(cq, cqe);
}

INTERPOSED int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	FIND_REAL(rdma_get_cm_event, "RDMACM_1.0");
	int result = real(channel, event);

	if (!result && (*event)->event == RDMA_CM_EVENT_REJECTED && traits.rejection_reason)
		(*event)->status = traits.rejection_reason;
	if (!result && (*event)->event == RDMA_CM_EVENT_DISCONNECTED && traits.disconnection)
		(*event)->event = traits.disconnection;
	return result;
}

INTERPOSED int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	FIND_REAL(rdma_listen, "RDMACM_1.0");

	return real(id, traits.backlog_max ? traits.backlog_max : backlog);
}

INTERPOSED int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	FIND_REAL(rdma_connect, "RDMACM_1.0");

	census.connreqs++;
	return real(id, conn_param);
}

INTERPOSED int rdma_establish(struct rdma_cm_id *id)
{
	FIND_REAL(rdma_establish, "RDMACM_1.2");

	return traits.loses_ready ? 0 : real(id);
}

INTERPOSED int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
	FIND_REAL(rdma_notify, "RDMACM_1.0");

	census.notices++;
	return real(id, event);
}
