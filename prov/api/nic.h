/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An info's description of its adapter. */
#pragma once

#include <rdma/fabric.h>

#include "link/adapter.h"

/* fi_freeinfo() closes it. NULL when memory has run out. */
struct fid_nic *nic_open(const struct adapter *adapter);
