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

struct loan {
	struct link_mr base;
	struct pin *pin;
	struct range range;
	struct verbs_device *devices[LINK_RAILS_MAX];
	struct binding bindings[LINK_RAILS_MAX];
};

static bool extend_loan(struct loan *loan, struct verbs_device *device)
{
	unsigned int rail = device->base.rail;

	if (loan->base.rkeys[rail])
		return true;
	if (device_hold(device))
		return false;
	if (registration_extend(loan->pin, device)) {
		loan->devices[rail] = device;
		loan->bindings[rail].rkey = &loan->base.rkeys[rail];
		if (!registration_binds(loan->pin, device) ||
		    !window_bind(device, loan->pin->mrs[rail], loan->range, &loan->bindings[rail]))
			loan->base.rkeys[rail] = loan->pin->base.rkeys[rail];
	}
	device_drop(device);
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

	if (loan) {
		*loan = (struct loan){.base = {.rdma = &verbs_rdma, .lent = true},
				      .pin = pin,
				      .range = range_of(address, *length)};
		if (extend_loan(loan, device_of(device)))
			return &loan->base;
	}
	free(loan);
	cache_release(pin);
	return NULL;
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

	for (unsigned int rail = 0; rail < LINK_RAILS_MAX; rail++)
		if (loan->devices[rail])
			window_unbind(loan->devices[rail], &loan->bindings[rail]);
	cache_release(loan->pin);
	free(loan);
}
