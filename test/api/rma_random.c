/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A seeded mix of reads, writes, atomics and faults leaves memory as a plain array would be. */
#include "transfer.h"

#define SIZE (256 * KIB)
#define REGIONS 2
#define INITIATORS 2
#define WINDOW 24
#define ALL_ORDERS (FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW)

struct flight {
	size_t initiator, region, offset, size;
	int error;
	uint8_t *local, *fetched, *expected; /* the last two are NULL if nothing comes back */
};

struct model {
	uint64_t random;
	bool ordered;
	struct pair pairs[INITIATORS];
	struct region *regions[REGIONS];
	uint8_t *copies[REGIONS];
	struct flight flights[WINDOW];
	size_t flying;
};

static uint64_t below(struct model *model, uint64_t limit)
{
	return random_next(&model->random) % limit;
}

static void land(struct model *model)
{
	for (size_t i = 0; i < model->flying; i++) {
		struct completion done =
			await_any(model->pairs[model->flights[i].initiator].a->send_cq);
		struct flight *flight = done.context;

		check(flight->local);
		check_equal(done.error, flight->error);
		if (flight->expected && !flight->error)
			check_ok(memcmp(flight->fetched, flight->expected, flight->size));
		free(flight->local);
		flight->local = NULL;
	}
	model->flying = 0;
}

/* Only an order that was asked for decides between two operations on the same bytes. */
static bool must_wait(const struct model *model, const struct flight *next)
{
	for (const struct flight *old = model->flights; old < model->flights + model->flying; old++)
		if (old->region == next->region && old->offset < next->offset + next->size &&
		    next->offset < old->offset + old->size &&
		    !(model->ordered && old->initiator == next->initiator))
			return true;
	return model->flying == WINDOW;
}

static void apply(enum transfer_kind kind, uint8_t *copy, const struct flight *flight)
{
	if (flight->expected)
		memcpy(flight->expected, copy, flight->size);
	if (kind == WRITE || kind == ATOMIC_WRITE)
		memcpy(copy, flight->local, flight->size);
	if (kind == ADD || kind == FETCH_ADD)
		for (size_t i = 0; i < flight->size / 8; i++)
			((uint64_t *)copy)[i] += ((const uint64_t *)flight->local)[i];
}

static void launch(struct model *model)
{
	static const enum transfer_kind kinds[] = {WRITE, WRITE,     READ,	   READ,
						   ADD,	  FETCH_ADD, ATOMIC_WRITE, ATOMIC_READ};
	static const size_t limits[] = {16, 64, 64, 300, 4096, 4096, 20000, SIZE / 2};
	enum transfer_kind kind = kinds[below(model, COUNT_OF(kinds))];
	bool atomic = kind >= ADD;
	size_t unit = atomic ? 8 : 1, limit = limits[below(model, COUNT_OF(limits) - 2 * atomic)];
	struct flight next = {.initiator = !below(model, 4)}, *flight;
	uint64_t flags = below(model, 30) ? 0 : FI_FENCE;
	struct remote remote;

	next.region = below(model, REGIONS);
	next.size = (1 + below(model, limit / unit)) * unit;
	/* Half of the operations crowd together, so that many of them overlap. */
	next.offset = below(model, below(model, 2) ? SIZE - next.size : 2048) / unit * unit;
	if (must_wait(model, &next))
		land(model);
	flight = &model->flights[model->flying++];
	*flight = next;
	flight->local = malloc(3 * flight->size);
	check(flight->local);
	pattern_fill(flight->local, flight->size, model->random);
	if (kind == READ || kind == ATOMIC_READ || kind == FETCH_ADD) {
		flight->fetched = flight->local + (kind == FETCH_ADD ? flight->size : 0);
		flight->expected = flight->local + 2 * flight->size;
	} else if (flight->size <= 4096 && below(model, 2)) {
		flags |= FI_INJECT;
	}

	remote = model->regions[flight->region]->remote;
	if (!below(model, 25)) {
		flight->error = below(model, 2) ? FI_ENOKEY : OUT_OF_RANGE;
		remote.key ^= flight->error == FI_ENOKEY ? 1ULL << 55 : 0;
		remote.address += flight->error == OUT_OF_RANGE ? SIZE : 0;
	} else {
		apply(kind, model->copies[flight->region] + flight->offset, flight);
	}
	start(kind, model->pairs[flight->initiator].a, model->pairs[flight->initiator].to_b,
	      flight->local, flight->size, .remote = remote, .offset = flight->offset,
	      .result = flight->fetched, .flags = flags, .context = flight);
}

/* In scalable mode the key stays, and the peers' knowledge of it goes stale. */
static void move_region(struct model *model, size_t index)
{
	struct region *old = model->regions[index];

	land(model);
	region_close(old);
	check_ok(memcmp(old->memory, model->copies[index], SIZE));
	model->regions[index] =
		region_open_keyed(model->pairs[0].b, memcpy(buffer_new(SIZE), old->memory, SIZE),
				  SIZE, REMOTE_ACCESS, old->remote.key);
}

static void run_mix(enum region_mode mode, bool ordered)
{
	struct options options = {
		.mode = mode, .order = ordered ? ALL_ORDERS : 0, .extra_caps = FI_FENCE};
	struct model model = {.random = random_seed() * 4 + mode * 2 + ordered, .ordered = ordered};
	size_t steps = (on_verbs() ? 130 : 4000) * (long_forms() ? 20 : 1);
	struct node *target = node_open(&options);

	for (size_t i = 0; i < INITIATORS; i++)
		model.pairs[i] = pair_join(node_open(&options), target);
	for (size_t i = 0; i < REGIONS; i++) {
		model.regions[i] = region_new(target, SIZE);
		model.copies[i] = buffer_new(SIZE);
	}
	for (size_t step = 0; step < steps; step++) {
		in_case("WEFT_TEST_SEED=%llu, mode %d, step %zu", (unsigned long long)random_seed(),
			mode, step);
		launch(&model);
		if (!below(&model, 8))
			nodes_poll();
		if (!below(&model, 100))
			move_region(&model, below(&model, REGIONS));
	}
	for (size_t i = 0; i < REGIONS; i++)
		move_region(&model, i);
	fixture_reset();
}

api_test(rma, a_random_mix_agrees_with_a_reference)
{
	for_each_mode (mode)
		run_mix(mode, false);
}

api_test(rma, a_random_mix_that_overlaps_agrees_when_orders_are_asked_for)
{
	for_each_mode (mode)
		run_mix(mode, true);
}
