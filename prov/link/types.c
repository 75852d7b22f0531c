/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The list of links. */
#include "base/settings.h"
#include "link/shm/shm.h"
#include "link/tcp/tcp.h"
#include "link/verbs/verbs.h"

const struct link_type *const link_types[LINK_KINDS] = {
	[LINK_SHM] = &shm_link_type,
	[LINK_VERBS] = &verbs_link_type,
	[LINK_TCP] = &tcp_link_type,
};

unsigned int link_kinds_allowed(bool rdma)
{
	return (settings.links & SETTING_LINK_SHM ? 1U << LINK_SHM : 0) |
	       (settings.links & SETTING_LINK_VERBS && rdma ? 1U << LINK_VERBS : 0) |
	       (settings.links & (SETTING_LINK_TCP | SETTING_LINK_KEYED_TCP) ? 1U << LINK_TCP : 0);
}
