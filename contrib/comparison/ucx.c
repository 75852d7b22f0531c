/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* UCX as a peer, with its default settings and, unless the test has more, one thread. */
#include <ucp/api/ucp.h>

#include "peer.h"
#include "weft/oob.h"
#include "weft/output.h"

const char peer_name[] = "ucx";

static struct oob oob;
static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h endpoint;
static __thread void *requests[WINDOW + 1];
static __thread size_t unfinished;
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
	remember(ucp_tag_send_nbx(endpoint, buffer->bytes + offset, length, peer_tag(tag),
				  &no_options));
}

static inline void receive_message(void *self, const struct buffer *buffer, size_t offset,
				   size_t length, uint64_t tag)
{
	remember(ucp_tag_recv_nbx(worker, buffer->bytes + offset, length, peer_tag(tag), UINT64_MAX,
				  &no_options));
}

static inline bool wait_for_all(void *self)
{
	for (size_t i = 0; i < unfinished; i++) {
		ucs_status_t status;

		if (unlikely(UCS_PTR_IS_ERR(requests[i])))
			return check(UCS_PTR_STATUS(requests[i]), "start an operation");
		while ((status = ucp_request_check_status(requests[i])) == UCS_INPROGRESS) {
			bool fruitful = ucp_worker_progress(worker);

			if (unlikely(peer_threaded))
				peer_note_poll(fruitful);
		}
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

/* The follower's buffer. Like a libfabric region, it is memory that the caller has allocated. */
static struct {
	ucp_mem_h memory;
	ucp_rkey_h rkey;
	uint64_t address;
} target;

static bool expose(struct trial *trial, const struct buffer *buffer)
{
	static struct {
		uint64_t address;
		char rkey[1024];
	} ours, theirs;
	ucp_mem_map_params_t range = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
						    UCP_MEM_MAP_PARAM_FIELD_LENGTH,
				      .address = buffer->bytes,
				      .length = buffer->length};
	void *packed;
	size_t length;

	if (!check(ucp_mem_map(context, &range, &target.memory), "register a buffer") ||
	    !check(ucp_rkey_pack(context, target.memory, &packed, &length), "pack a key"))
		return false;
	if (length > sizeof(ours.rkey))
		return refuse("a key of %zu bytes is too long", length);
	ours.address = (uintptr_t)buffer->bytes;
	memcpy(ours.rkey, packed, length);
	ucp_rkey_buffer_release(packed);
	if (!oob_swap(&oob, &ours, &theirs, sizeof(ours)))
		return false;
	target.address = theirs.address;
	return check(ucp_ep_rkey_unpack(endpoint, theirs.rkey, &target.rkey), "unpack a key");
}

static bool withdraw(void)
{
	ucp_rkey_destroy(target.rkey);
	return oob_barrier(&oob) && check(ucp_mem_unmap(context, target.memory), "unmap a buffer");
}

static bool prepare_write(struct trial *trial)
{

	return expose(trial, &trial->in);
}

static bool run_write(struct trial *trial, uint64_t rounds)
{
	for (; rounds && trial->leader; rounds--) {
		remember(ucp_put_nbx(endpoint, trial->out.bytes, trial->size, target.address,
				     target.rkey, &no_options));
		remember(ucp_ep_flush_nbx(endpoint, &no_options));
		if (!wait_for_all(NULL))
			return false;
	}
	return true;
}

static bool conclude_write(struct trial *trial)
{
	return withdraw() && (trial->leader || trial_verify(trial, &trial->in));
}

static bool prepare_read(struct trial *trial)
{
	return expose(trial, &trial->out);
}

static bool run_read(struct trial *trial, uint64_t rounds)
{
	for (; rounds && trial->leader; rounds--) {
		remember(ucp_get_nbx(endpoint, trial->in.bytes, trial->size, target.address,
				     target.rkey, &no_options));
		if (!wait_for_all(NULL))
			return false;
	}
	return true;
}

static bool conclude_read(struct trial *trial)
{
	return withdraw() && (!trial->leader || trial_verify(trial, &trial->in));
}

static bool run_fetch_add(struct trial *trial, uint64_t rounds)
{
	ucp_request_param_t fetch = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE |
						     UCP_OP_ATTR_FIELD_REPLY_BUFFER,
				     .datatype = ucp_dt_make_contig(sizeof(uint64_t)),
				     .reply_buffer = trial->in.bytes};
	const uint64_t one = 1;

	for (; rounds && trial->leader; rounds--) {
		remember(ucp_atomic_op_nbx(endpoint, UCP_ATOMIC_OP_ADD, &one, 1, target.address,
					   target.rkey, &fetch));
		if (!wait_for_all(NULL))
			return false;
	}
	return true;
}

static bool conclude_fetch_add(struct trial *trial)
{
	uint64_t sum = trial->rounds_done - trial->leader;

	return withdraw() &&
	       (!memcmp(trial->in.bytes, &sum, sizeof(sum)) || refuse("the sum is wrong"));
}

const struct work *peer_one_sided(const char *test)
{
	static const struct {
		const char *name;
		struct work work;
	} tests[] = {
		{"write", {run_write, 1, 1, false, prepare_write, conclude_write}},
		{"read", {run_read, 1, 1, false, prepare_read, conclude_read}},
		{"fetch-add", {run_fetch_add, 1, 1, false, prepare_write, conclude_fetch_add}},
	};

	for (size_t i = 0; i < ARRAY_SIZE(tests); i++)
		if (!strcmp(test, tests[i].name))
			return &tests[i].work;
	return NULL;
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
				       .thread_mode = peer_threaded ? UCS_THREAD_MODE_MULTI
								    : UCS_THREAD_MODE_SINGLE};

	if (trial->work && trial->work->prepare)
		features.features |= UCP_FEATURE_RMA | UCP_FEATURE_AMO64;

	if (!oob_fork(&oob))
		return false;
	trial->transport = &transport;
	trial->leader = oob.leader;
	oob.idle = progress;
	return (peer_threaded || trial_pin(NULL, !oob.leader)) &&
	       check(ucp_init(&features, NULL, &context), "start UCX") &&
	       check(ucp_worker_create(context, &threads, &worker), "make a worker") &&
	       connect_to_partner();
}

bool peer_close(void)
{
	bool good = oob_barrier(&oob);

	ucp_worker_destroy(worker);
	ucp_cleanup(context);
	return oob_close(&oob) && good;
}
