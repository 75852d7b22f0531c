/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The verbs link's answers to link/remote_memory.h. */
#include "link/verbs/device.h"

const struct link_rdma verbs_rdma = {
	.transfer = verbs_transfer,
	.next_result = verbs_next_result,
	.beacon_rkey = pin_beacon_rkey,
	.window_size = pin_window,
	.acquire = pin_acquire,
	.anticipate = pin_anticipate,
	.release = pin_release,
	.extend = pin_extend,
	.expose = pin_expose,
	.withdraw = pin_withdraw,
};
