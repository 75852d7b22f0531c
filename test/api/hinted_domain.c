/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An open domain among the hints decides the mode of the regions. */
#include "fixture.h"

/* The answer's mr_mode, or an error. */
static int mode_answered(enum region_mode opened, enum region_mode asked)
{
	struct node *node = node_open(&(struct options){.mode = opened});
	struct fi_info *hints = hints_make(&(struct options){.mode = asked});
	struct fi_info *info;

	hints->domain_attr->domain = node->domain;

	int result = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info);

	if (!result) {
		result = info->domain_attr->mr_mode;
		fi_freeinfo(info);
	}
	fi_freeinfo(hints);
	return result;
}

api_test(hinted_domain, keeps_the_mode_that_it_was_opened_in)
{
	check_equal(mode_answered(BASIC, BASIC),
		    FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY);
	check_equal(mode_answered(SCALABLE, SCALABLE), 0);
	check_equal(mode_answered(SCALABLE, BASIC), 0);
	check_equal(mode_answered(BASIC, SCALABLE), -FI_ENODATA);
}
