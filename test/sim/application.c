/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Carries the plan out, through the calls that the api layer makes. */
#include "base/settings.h"
#include "core/address_vector.h"
#include "core/region.h"
#include "plan.h"
#include "proto/lane/lanes.h"
#include "proto/post.h"
#include "proto/rma/rdma.h"

#define require(call) ((call) ? fail("completion", "%s has failed", #call) : (void)0)

static struct objects {
	struct domain *domain;
	struct station *station;
	struct address_vector addresses;
} objects[SIDES];

static struct address address_of(int side)
{
	struct interface_attributes interfaces[SIM_INTERFACES];

	network_describe(side, interfaces);
	interfaces->address.port = 1;
	return interfaces->address;
}

static void open_side(int side)
{
	struct application *own = &plan.sides[side];
	struct objects *opened = &objects[side];
	struct address address = address_of(side);
	struct address peer = address_of(!side);
	struct interface_attributes interfaces[SIM_INTERFACES];
	size_t count = network_describe(side, interfaces);

	require(domain_open(interfaces, count, one_in(2), &opened->domain));
	require(station_open(
		&(struct station_attributes){.address = address, .rdma = true, .type = FI_EP_RDM},
		&opened->station));
	require(engine_open(opened->domain, opened->station, 0, &own->engine));
	require(completion_queue_open(&own->queue, false, NULL));
	address_vector_open(&opened->addresses, 0);
	require(address_vector_insert(&opened->addresses, &peer));
	engine_bind(own->engine, &(struct bindings){.transmit_queue = &own->queue,
						    .receive_queue = &own->queue,
						    .addresses = &opened->addresses,
						    .order = plan.ordered ? ORDERS_ON_REQUEST : 0});
	engine_enable(own->engine);
	for (size_t i = 0; i < REGIONS; i++) {
		struct exposed *exposed = &own->regions[i];
		struct iovec all = {exposed->memory, plan.region_size};

		require(domain_open_region(
			opened->domain,
			&(struct region_attributes){.iov = &all,
						    .iov_count = 1,
						    .access = FI_REMOTE_READ | FI_REMOTE_WRITE,
						    .key = i + 1,
						    .basic = plan.basic},
			&exposed->region));
		exposed->key = exposed->region->key;
	}
}

void applications_open(void)
{
	plan_draw();
	settings.unexpected_limit = one_in(2) ? 500 : GIB;
	narrate("%s, %s regions", plan.ordered ? "ordered" : "not ordered",
		plan.basic ? "basic" : "scalable");
	open_side(0);
	open_side(1);
}

/* Cuts a range in two at some place. Returns how many parts to use. */
static size_t split(struct iovec parts[2], uint8_t *start, size_t length, size_t alignment)
{
	size_t first = one_in(4) ? align_down(draw(length + 1), alignment) : length;

	parts[0] = (struct iovec){start, first};
	parts[1] = (struct iovec){start + first, length - first};
	return 1 + (first < length);
}

static bool start_at_once(struct engine *engine, const struct post *post)
{
	return post->flags & FI_RMA && !(post->flags & (FI_FENCE | FI_REMOTE_CQ_DATA)) &&
	       post->iov_count == 1 && post->remote_count == 1 &&
	       rdma_post_at_once(engine, 0,
				 &(struct access){post->flags, post->context, *post->iov,
						  post->remote->addr, post->remote->key});
}

bool application_post(int side)
{
	struct application *own = &plan.sides[side];

	if (!plan_allows_next(own))
		return false;

	struct operation *operation = &own->operations[own->posted];
	const struct exposed *target = &plan.sides[!side].regions[operation->region];
	uint64_t flags = operation->flags;
	size_t alignment = flags & FI_ATOMIC ? 8 : 1;
	uint8_t *source =
		flags & FI_ATOMIC && flags & FI_READ ? operation->bytes : operation->buffer;
	uintptr_t base = plan.basic ? 0 : (uintptr_t)target->memory;
	struct iovec local[2], parts[2], result = {operation->buffer, operation->length};
	struct fi_rma_iov remote[2];
	struct post post = {.flags = flags,
			    .context = operation,
			    .iov = local,
			    .iov_count = split(local, source, operation->length, alignment),
			    .length = operation->length,
			    .data = own->posted++,
			    .tag = operation->tag,
			    .remote = remote,
			    .result = &result,
			    .result_count = source != operation->buffer,
			    .datatype = FI_UINT64,
			    .operation = FI_SUM};

	post.remote_count =
		split(parts, target->memory + operation->offset, operation->length, alignment);
	for (size_t i = 0; i < ARRAY_SIZE(remote); i++)
		remote[i] = (struct fi_rma_iov){(uintptr_t)parts[i].iov_base - base,
						parts[i].iov_len, target->key};
	memcpy(operation->buffer, operation->bytes, operation->length);
	narrate("side %d: posts %d: flags %#lx, region %u, %zu bytes at %zu", side, (int)post.data,
		flags, operation->region, operation->length, operation->offset);
	reference_post(side, operation);
	if (is_message(operation) && post.iov_count == 1)
		require(engine_send_buffer(own->engine, source, post.length, 0, post.tag, post.data,
					   flags, operation));
	else if (!start_at_once(own->engine, &post))
		require(engine_transmit(own->engine, &post));
	if (flags & FI_INJECT)
		memset(operation->buffer, 0, operation->length);
	return true;
}

bool application_receive(int side)
{
	struct application *own = &plan.sides[side];

	if (own->receives_posted == own->receive_count)
		return false;

	struct posted_receive *receive = &own->receives[own->receives_posted++];
	struct iovec parts[2];

	narrate("side %d: posts a receive for tag %u", side, receive->tag);
	require(inbox_receive(
		engine_inbox(own->engine),
		&(struct post){.flags = FI_TAGGED | FI_COMPLETION,
			       .context = receive,
			       .address = FI_ADDR_UNSPEC,
			       .iov = parts,
			       .iov_count = split(parts, receive->buffer, plan.region_size, 1),
			       .tag = receive->tag,
			       .ignore = plan.any_tag ? UINT64_MAX : 0}));
	return true;
}

void application_cancel(int side)
{
	struct application *own = &plan.sides[side];

	if (!own->posted)
		return;

	struct operation *operation =
		&own->operations[own->posted - 1 - draw(min_size(own->posted, 6))];

	if (operation->done)
		return;
	narrate("side %d: cancels %d", side, (int)(operation - own->operations));
	operation->cancelled = true;
	engine_cancel(own->engine, operation);
}

void application_pause(int side, bool paused)
{
	struct engine *engine = plan.sides[side].engine;
	struct address address = address_of(!side);

	engine_lock(engine);

	struct peer *peer = peer_find(engine, &address, 0);

	if (peer && paused != (peer->tx.throttle == THROTTLE_PAUSE))
		requests_throttle(peer, paused ? THROTTLE_PAUSE : THROTTLE_NONE);
	engine_unlock(engine);
}

void application_disturb(int side)
{
	struct exposed *exposed = &plan.sides[side].regions[draw(REGIONS)];

	if (!exposed->region)
		return;
	if (exposed == plan.sides[side].regions || one_in(2)) {
		narrate("side %d: refreshes a region", side);
		domain_refresh_region(objects[side].domain, exposed->region);
		return;
	}
	narrate("side %d: closes a region", side);
	domain_close_region(objects[side].domain, exposed->region);
	exposed->region = NULL;
	memcpy(exposed->reference, exposed->memory, plan.region_size);
}

void application_poll(int side)
{
	worker_progress(engine_worker(plan.sides[side].engine));
}

void application_sleep(int side)
{
	worker_doze(engine_worker(plan.sides[side].engine));
}

static void collect_one(int side)
{
	struct completion_queue *queue = &plan.sides[side].queue;
	struct completion_error failure = {0};
	struct completion completion;

	lock_acquire(&queue->lock);

	ssize_t taken = completion_queue_take(queue, &completion, sizeof(completion), 1, NULL);

	lock_release(&queue->lock);
	if (taken != 1)
		completion_queue_read_error(queue, &completion, &failure);
	if (!(completion.flags & (FI_RECV | FI_REMOTE_WRITE)))
		reference_complete(side, completion.context, failure.error);
	else if (failure.error)
		fail("completion", "a receive of side %d ends with %d", side, failure.error);
	else
		reference_arrive(side, &completion);
}

bool applications_collect(void)
{
	bool any = false;

	for (int side = 0; side < SIDES; side++)
		for (; !completion_queue_is_empty(&plan.sides[side].queue); any = true)
			collect_one(side);
	return any;
}

bool applications_are_done(void)
{
	for (int side = 0; side < SIDES; side++)
		if (plan.sides[side].done < plan.sides[side].count || plan.sides[side].notices_owed)
			return false;
	return true;
}

static bool has_a_path(int side)
{
	struct engine *engine = plan.sides[side].engine;
	struct address address = address_of(!side);
	struct peer *peer = peer_find(engine, &address, 0);

	if (peer && peer->lanes)
		for_each_path (peer->lanes, path)
			if (network_connects(side, path->way.own, path->way.remote))
				return true;
	return false;
}

bool applications_have_a_path(void)
{
	return has_a_path(0) && has_a_path(1);
}

void applications_close(void)
{
	transport_land_writes();
	reference_check_end(0);
	reference_check_end(1);
	for (int side = 0; side < SIDES; side++) {
		struct application *own = &plan.sides[side];

		applications_collect();
		engine_close(own->engine);
		station_close(objects[side].station);
		for (size_t i = 0; i < REGIONS; i++)
			if (own->regions[i].region)
				domain_close_region(objects[side].domain, own->regions[i].region);
		domain_close(objects[side].domain);
		address_vector_close(&objects[side].addresses);
	}
	for (int side = 0; side < SIDES; side++)
		completion_queue_close(&plan.sides[side].queue);
}
