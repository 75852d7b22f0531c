/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What fi_getinfo() needs to know of this host's RDMA adapters, before any link is open. */
#pragma once

#include "base/address.h"

#define ADAPTER_NAME_MAX 64

/* Whether an RDMA device with an active port has this IP address. Quiet, and quick without one. */
bool adapter_find(const struct address *address, char name[ADAPTER_NAME_MAX]);
