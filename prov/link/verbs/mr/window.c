/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Binds and unbinds memory windows, and waits for each to be done. */
#include "link/verbs/mr/window.h"

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <sched.h>
#include <stdlib.h>

#include "base/log.h"
#include "link/verbs/device.h"

/* An adapter takes microseconds. Soft-RoCE needs a turn on a processor. */
#define POLLS_BEFORE_YIELDING 256
#define PATIENCE (5 * SECOND)

struct memory_window {
	struct list node;
	struct ibv_mw *mw;
	struct ibv_mr *mr;
	struct binding *binding;
};

void binder_open(struct binder *binder)
{
	*binder = (struct binder){.mutex = PTHREAD_MUTEX_INITIALIZER};
	list_init(&binder->free);
	list_init(&binder->bound);
}

static void end_binding(struct memory_window *window)
{
	if (window->binding) {
		window->binding->window = NULL;
		*window->binding->rkey = 0;
	}
	window->binding = NULL;
}

static void free_windows(struct binder *binder)
{
	struct list doomed = LIST_INITIALIZER(doomed);

	list_splice(&doomed, &binder->free);
	list_splice(&doomed, &binder->bound);
	list_for_each_safe (&doomed, struct memory_window, window, node) {
		end_binding(window);
		ibv_dealloc_mw(window->mw);
		free(window);
	}
}

static void clear(struct binder *binder)
{
	if (binder->qp)
		ibv_destroy_qp(binder->qp);
	if (binder->cq)
		ibv_destroy_cq(binder->cq);
	binder->qp = NULL;
	binder->cq = NULL;
	free_windows(binder);
}

void binder_clear(struct binder *binder)
{
	pthread_mutex_lock(&binder->mutex);
	clear(binder);
	binder->failed = false;
	pthread_mutex_unlock(&binder->mutex);
}

static bool give_up(struct binder *binder, const char *why)
{
	log_warn("cannot use memory windows (%s): peers can read cached send buffers", why);
	clear(binder);
	binder->failed = true;
	return false;
}

/* The way from the device's address to itself. */
static struct ibv_ah_attr own_route(const struct verbs_device *device,
				    const struct ibv_port_attr *port)
{
	struct ibv_ah_attr route = {
		.grh = {.dgid = device->id->route.addr.addr.ibaddr.sgid, .hop_limit = 1},
		.dlid = port->lid,
		.is_global = 1,
		.port_num = device->id->port_num};
	union ibv_gid gid;

	for (int i = 0; i < port->gid_tbl_len && i <= UINT8_MAX; i++) {
		if (!ibv_query_gid(device->context, route.port_num, i, &gid) &&
		    !memcmp(&gid, &route.grh.dgid, sizeof(gid))) {
			route.grh.sgid_index = i;
			break;
		}
	}
	return route;
}

/* Only a queue pair that is ready to send runs its work requests. Returns an errno. */
static int connect_to_itself(const struct verbs_device *device, struct ibv_qp *qp)
{
	static const struct {
		enum ibv_qp_state state;
		int mask;
	} steps[] = {
		{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
		{IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
		{IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				      IBV_QP_MAX_QP_RD_ATOMIC},
	};
	struct ibv_port_attr port = {0};
	int error = ibv_query_port(device->context, device->id->port_num, &port);
	struct ibv_qp_attr attributes = {.path_mtu = IBV_MTU_256,
					 .dest_qp_num = qp->qp_num,
					 .ah_attr = own_route(device, &port),
					 .port_num = device->id->port_num};

	for (size_t i = 0; !error && i < ARRAY_SIZE(steps); i++) {
		attributes.qp_state = steps[i].state;
		error = ibv_modify_qp(qp, &attributes, IBV_QP_STATE | steps[i].mask);
	}
	return error;
}

/* A shortage of queue pairs, or a port that is down, may pass: a later binding tries again. */
static bool prepare(struct verbs_device *device)
{
	struct binder *binder = &device->binder;

	if (binder->qp || binder->failed || clock_now() < binder->next_attempt)
		return binder->qp;
	binder->cq = ibv_create_cq(device->context, 1, NULL, NULL, 0);

	struct ibv_qp_init_attr attributes = {.send_cq = binder->cq,
					      .recv_cq = binder->cq,
					      .cap = {.max_send_wr = 1, .max_send_sge = 1},
					      .qp_type = IBV_QPT_RC};

	binder->qp = binder->cq ? ibv_create_qp(device->pd, &attributes) : NULL;

	int error = binder->qp ? connect_to_itself(device, binder->qp) : errno;

	if (binder->qp && !error)
		return true;
	log_info("no queue pair for memory windows: %s", strerror(error));
	clear(binder);
	binder->next_attempt = clock_now() + SECOND;
	return false;
}

/* An empty range unbinds it. After a failure all the device's windows have gone. */
static bool post(struct binder *binder, struct memory_window *window, struct range range)
{
	struct ibv_mw_bind request = {.send_flags = IBV_SEND_SIGNALED,
				      .bind_info = {window->mr, range.start, range_length(range),
						    IBV_ACCESS_REMOTE_READ}};
	int error = ibv_bind_mw(binder->qp, window->mw, &request);

	return !error || give_up(binder, strerror(error));
}

static bool await_completion(struct verbs_device *device)
{
	struct binder *binder = &device->binder;
	struct ibv_wc completion;
	uint64_t limit = 0;
	int found;

	for (unsigned int polls = 0; !(found = ibv_poll_cq(binder->cq, 1, &completion)); polls++) {
		if (polls < POLLS_BEFORE_YIELDING)
			continue;
		limit = limit ? limit : clock_now() + PATIENCE;
		if (device->failed || clock_now() > limit)
			break;
		sched_yield();
	}
	if (found <= 0)
		return give_up(binder, "the adapter does not answer");
	return !completion.status || give_up(binder, ibv_wc_status_str(completion.status));
}

static struct memory_window *take_window(struct verbs_device *device)
{
	struct binder *binder = &device->binder;
	struct memory_window *window;

	if (!list_empty(&binder->free)) {
		window = list_first(&binder->free, struct memory_window, node);
		list_remove(&window->node);
	} else {
		window = calloc(1, sizeof(*window));
		if (window)
			window->mw = ibv_alloc_mw(device->pd, IBV_MW_TYPE_1);
		if (!window || !window->mw) {
			free(window);
			return NULL;
		}
	}
	list_append(&binder->bound, &window->node);
	return window;
}

bool window_start_binding(struct binding *binding, struct ibv_mr *mr, struct range range)
{
	struct verbs_device *device = binding->device;

	pthread_mutex_lock(&device->binder.mutex);
	binding->window = prepare(device) ? take_window(device) : NULL;
	if (binding->window) {
		binding->window->mr = mr;
		binding->window->binding = binding;
		if (post(&device->binder, binding->window, range))
			return true;
	}
	pthread_mutex_unlock(&device->binder.mutex);
	return false;
}

bool window_start_unbinding(struct binding *binding)
{
	struct binder *binder = &binding->device->binder;

	pthread_mutex_lock(&binder->mutex);

	struct memory_window *window = binding->window;

	if (window && post(binder, window, (struct range){0})) {
		end_binding(window);
		list_remove(&window->node);
		list_append(&binder->free, &window->node);
		return true;
	}
	pthread_mutex_unlock(&binder->mutex);
	return false;
}

void window_finish(struct binding *binding)
{
	if (await_completion(binding->device) && binding->window)
		*binding->rkey = binding->window->mw->rkey;
	pthread_mutex_unlock(&binding->device->binder.mutex);
}
