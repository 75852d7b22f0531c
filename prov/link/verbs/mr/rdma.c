/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The verbs link's answers to link/remote_memory.h. */
#include "link/verbs/device.h"

const struct link_rdma verbs_rdma = {
	.transfer = verbs_transfer,
	.next_result = verbs_next_result,
	.flush_target = verbs_device_flush_target,
	.window_size = pin_window,
	.acquire = pin_acquire,
	.release = pin_release,
	.expose = pin_expose,
	.withdraw = pin_withdraw,
	.quarantine = pin_quarantine,
	.end_quarantine = pin_end_quarantine,
};
