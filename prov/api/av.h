/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_av(3). */
#pragma once

#include "api/av_file.h"
#include "api/domain.h"

struct api_av {
	struct fid_av av;
	struct address_vector vector;
	struct api_domain *domain;
	user_count users;
	uint64_t flags;
	struct api_eq *eq;
	pthread_mutex_t mutex; /* held over each call that changes it */
	struct av_file file;   /* of a named one */
};

int av_open(struct fid_domain *domain, struct fi_av_attr *attributes, struct fid_av **result,
	    void *context);
/* NULL, logged, for anything but an address vector of this domain. */
struct api_av *av_in(struct api_domain *domain, struct fid *fid);
