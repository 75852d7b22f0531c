/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lets a peer read a send buffer. Its registration outlives the message, so a large one is lent
 * through memory windows, where the adapter has them: the peer's rkeys then end with the loan.
 */
#include <stdlib.h>

#include "link/verbs/device.h"

/* An adapter takes a few microseconds to bind and unbind, in which it could move a tenth of this.
 */
#define LOAN_MIN (256 * KIB)

#define ALL_RAILS ((1U << LINK_RAILS_MAX) - 1)
/* Declares rail, for each bit of a mask. */
#define for_each_rail(rail, mask)                                  \
	for (unsigned int rail = 0; rail < LINK_RAILS_MAX; rail++) \
		if ((mask) >> (rail)&1)

struct loan {
	struct link_mr base;
	struct pin *pin;
	struct range range;
	struct binding bindings[LINK_RAILS_MAX];
};

/* Gives it an rkey on each of these rails that has the pin: a window's, if that can be had. */
static void bind_rails(struct loan *loan, unsigned int rails)
{
	struct pin *pin = loan->pin;
	unsigned int held = 0;
	unsigned int started = 0;

	for_each_rail (rail, rails)
		if (pin->mrs[rail] && !device_hold(pin->home->devices[rail]))
			held |= 1U << rail;
	for_each_rail (rail, held) {
		struct binding *binding = &loan->bindings[rail];

		binding->device = pin->home->devices[rail];
		binding->rkey = &loan->base.rkeys[rail];
		if (pin->mrs[rail] && registration_binds(pin, binding->device) &&
		    window_start_binding(binding, pin->mrs[rail], loan->range))
			started |= 1U << rail;
	}
	for_each_rail (rail, started)
		window_finish(&loan->bindings[rail]);
	for_each_rail (rail, held) {
		if (!loan->base.rkeys[rail])
			loan->base.rkeys[rail] = pin->base.rkeys[rail];
		device_drop(pin->home->devices[rail]);
	}
}

static bool extend_loan(struct loan *loan, struct verbs_device *device)
{
	unsigned int rail = device->base.rail;

	if (!loan->base.rkeys[rail] && registration_extend(loan->pin, device))
		bind_rails(loan, 1U << rail);
	return loan->base.rkeys[rail];
}

struct link_mr *pin_acquire(struct link_device *device, const void *address, size_t *length,
			    bool described)
{
	struct pin *pin = cache_acquire(device_of(device), address, length, IBV_ACCESS_REMOTE_READ,
					described);

	/* One that has a tag is of a region that peers may read anyway. */
	if (!pin || pin->base.tag || *length < LOAN_MIN)
		return pin ? &pin->base : NULL;

	struct loan *loan = malloc(sizeof(*loan));

	if (!loan) {
		cache_release(pin);
		return NULL;
	}
	*length = min_size(*length, device_of(device)->loan_max);
	*loan = (struct loan){.base = {.rdma = &verbs_rdma, .lent = true},
			      .pin = pin,
			      .range = range_of(address, *length)};
	bind_rails(loan, ALL_RAILS);
	return &loan->base;
}

bool pin_extend(struct link_mr *mr, struct link_device *device)
{
	return mr->lent
		       ? extend_loan(container_of(mr, struct loan, base), device_of(device))
		       : registration_extend(container_of(mr, struct pin, base), device_of(device));
}

void pin_release(struct link_mr *mr)
{
	if (!mr->lent) {
		cache_release(container_of(mr, struct pin, base));
		return;
	}

	struct loan *loan = container_of(mr, struct loan, base);
	unsigned int started = 0;

	for_each_rail (rail, ALL_RAILS)
		if (loan->bindings[rail].device && window_start_unbinding(&loan->bindings[rail]))
			started |= 1U << rail;
	for_each_rail (rail, started)
		window_finish(&loan->bindings[rail]);
	cache_release(loan->pin);
	free(loan);
}

void pin_anticipate(struct link_device *device, const void *address, size_t length, bool described)
{
	cache_anticipate(device_of(device), address, length, IBV_ACCESS_REMOTE_READ, described);
}
