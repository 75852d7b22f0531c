/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* UCX's tagged messages as a peer, with one thread and otherwise its default settings. */
#include <ucp/api/ucp.h>

#include "peer.h"
#include "weft/oob.h"
#include "weft/output.h"

const char peer_name[] = "ucx";

static struct oob oob;
static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h endpoint;
static void *requests[WINDOW + 1];
static size_t unfinished;
static const ucp_request_param_t no_options;

static bool check(ucs_status_t status, const char *what)
{
	return status == UCS_OK || refuse("cannot %s: %s", what, ucs_status_string(status));
}

/* What finished at once has no request. */
static inline void remember(void *request)
{
	if (request)
		requests[unfinished++] = request;
}

static inline void send_message(void *self, const struct buffer *buffer, size_t offset,
				size_t length, uint64_t tag)
{
	remember(ucp_tag_send_nbx(endpoint, buffer->bytes + offset, length, tag, &no_options));
}

static inline void receive_message(void *self, const struct buffer *buffer, size_t offset,
				   size_t length, uint64_t tag)
{
	remember(ucp_tag_recv_nbx(worker, buffer->bytes + offset, length, tag, UINT64_MAX,
				  &no_options));
}

static inline bool wait_for_all(void *self)
{
	for (size_t i = 0; i < unfinished; i++) {
		ucs_status_t status;

		if (unlikely(UCS_PTR_IS_ERR(requests[i])))
			return check(UCS_PTR_STATUS(requests[i]), "start an operation");
		while ((status = ucp_request_check_status(requests[i])) == UCS_INPROGRESS)
			ucp_worker_progress(worker);
		ucp_request_free(requests[i]);
		if (!check(status, "finish an operation"))
			return false;
	}
	unfinished = 0;
	return true;
}

static const struct transport transport = {
	.send = send_message,
	.receive = receive_message,
	.wait = wait_for_all,
};

PEER_WORK(transport);

static void progress(void *unused)
{
	ucp_worker_progress(worker);
}

static bool connect_to_partner(void)
{
	static char ours[4096];
	static char theirs[sizeof(ours)];
	ucp_ep_params_t parameters = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
				      .address = (ucp_address_t *)theirs};
	ucp_address_t *address;
	size_t length;

	if (!check(ucp_worker_get_address(worker, &address, &length), "get the address"))
		return false;
	if (length > sizeof(ours))
		return refuse("an address of %zu bytes is too long", length);
	memcpy(ours, address, length);
	ucp_worker_release_address(worker, address);
	return oob_swap(&oob, ours, theirs, sizeof(ours)) &&
	       check(ucp_ep_create(worker, &parameters, &endpoint), "connect");
}

bool peer_open(struct trial *trial)
{
	ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
				 .features = UCP_FEATURE_TAG};
	ucp_worker_params_t threads = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
				       .thread_mode = UCS_THREAD_MODE_SINGLE};

	if (!oob_fork(&oob))
		return false;
	trial->transport = &transport;
	trial->leader = oob.leader;
	return trial_pin(NULL, !oob.leader) &&
	       check(ucp_init(&features, NULL, &context), "start UCX") &&
	       check(ucp_worker_create(context, &threads, &worker), "make a worker") &&
	       connect_to_partner();
}

bool peer_close(void)
{
	oob.idle = progress;

	bool good = oob_barrier(&oob);

	ucp_worker_destroy(worker);
	ucp_cleanup(context);
	return oob_close(&oob) && good;
}
