/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Basic keys, and how much a peer's grants can make this side keep. */
#include "proto/rma/rkeys.h"

#include <criterion/criterion.h>

Test(rkeys, no_key_with_one_wrong_bit_holds_an_rkey)
{
	size_t mistakes = 0;

	for (uint64_t i = 1; i < 2000; i++) {
		struct link_mr mr = {.rkeys = {(uint32_t)hash_mix(i)}, .tag = i};
		uint64_t key = key_make(&mr, 1 + i % 15);

		mistakes += key_terms(key) != 1 + i % 15 || key_tag(key) != i ||
			    (uint32_t)key != mr.rkeys[0];
		for (int bit = 0; bit < 64; bit++)
			mistakes += !!key_terms(key ^ UINT64_C(1) << bit);
	}
	cr_assert_eq(mistakes, 0);
}

/* The peer is not connected, so it takes no RETURN. */
Test(rkeys, grants_count_until_they_have_been_returned)
{
	struct wire_grant grant = {.terms = TERM_READ, .window = {.length = 1, .rkeys = {{1}}}};
	struct peer peer = {0};
	struct granted *granted;
	struct route route;
	int error = 0;

	peer_rma_init(&peer.rma);
	while (!error && grant.id <= 2 * WIRE_GRANTS_MAX) {
		grant.start = ++grant.id;
		error = rkeys_add(&peer, &grant, &granted);
		if (grant.id % 2)
			rkeys_on_revoke(&peer, &(struct wire_answer){.id = grant.id},
					(struct payload){0});
	}
	cr_assert_eq(error, -EPROTO);
	cr_assert_eq(grant.id, WIRE_GRANTS_MAX + 1);
	for (uint64_t address = 1; address <= 100; address++)
		cr_assert_eq(rkeys_find(&peer, 0, address, TERM_READ, &route), !(address % 2));
	rkeys_clear(&peer);
}
