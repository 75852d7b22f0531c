/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Single objects, for tests that put endpoints together themselves. */
#pragma once

#include "fixture.h"

/* A test whose parts are closed, the newest first, before its nodes are. */
#define parts_test(suite, name)                   \
	static void suite##_##name##_parts(void); \
	api_test(suite, name)                     \
	{                                         \
		suite##_##name##_parts();         \
		parts_close();                    \
	}                                         \
	static void suite##_##name##_parts(void)

void part_keep(struct fid *fid);
/* Closes a part early. */
void part_close(struct fid *fid);
void parts_close(void);

/* All in the node's domain. A queue has the tagged format. */
struct fid_cq *part_cq(struct node *node, enum fi_wait_obj wait, struct fid_wait *set);
struct fid_cntr *part_counter(struct node *node, enum fi_wait_obj wait, struct fid_wait *set);
struct fid_eq *part_eq(struct node *node, enum fi_wait_obj wait, struct fid_wait *set);
struct fid_av *part_av(struct node *node, struct fi_av_attr attributes);
/* Not enabled. Each of the last two may be NULL. */
struct fid_ep *part_endpoint(struct node *node, struct fi_info *info, struct fid_av *av,
			     struct fid_cq *cq);

/* Inserts the name of an endpoint. */
fi_addr_t insert_name(struct fid_av *av, struct fid *endpoint);
bool is_readable(int fd, int timeout);

/* An "adjust" for struct options. */
void ask_for_connections(struct fi_info *hints);
