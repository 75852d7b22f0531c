/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Imitations of adapters, from what their drivers in rdma-core and Linux do. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "traits.h"

static const struct {
	const char *name;
	struct traits traits;
} profiles[] = {
	{"mlx5", {.vendor = 0x02c9, .reads_max = 16, .reuses_keys = true, .purges = true}},
	{"bnxt_re",
	 {.vendor = 0x14e4,
	  .reads_max = 126,
	  .inline_limit = INLINE_REFUSED,
	  .inline_max = 96,
	  .resize_is_fatal = true,
	  .omits_last_wqe = true}},
	{"irdma",
	 {.vendor = 0x8086,
	  .no_srq = true,
	  .inline_limit = INLINE_REFUSED,
	  .inline_max = 101,
	  .repeats_psn = true}},
	{"hns",
	 {.vendor = 0x19e5,
	  .inline_limit = INLINE_LOWERED,
	  .inline_max = 32,
	  .resize_error = EOPNOTSUPP,
	  .purges = true}},
	/* These two imitate nothing. */
	{"small", {.qps_max = 32}},
	{"corrupting", {.corrupts = true}},
};

struct traits traits_of(const char *profile)
{
	for (size_t i = 0; i < sizeof(profiles) / sizeof(*profiles); i++)
		if (!strcmp(profile, profiles[i].name))
			return profiles[i].traits;
	(void)fprintf(stderr, "there is no profile of an adapter called %s\n", profile);
	_Exit(2);
}

__attribute__((constructor)) static void take_profile(void)
{
	const char *profile = getenv("WEFT_TEST_PROFILE");

	if (profile && *profile)
		traits = traits_of(profile);
}
