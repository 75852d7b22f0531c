/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lists of interfaces and RDMA devices, such as FI_WEFT_DEVICES. */
#pragma once

#include <stdbool.h>

/* The RDMA device is NULL if the interface has none. */
bool interface_is_allowed(const char *list, const char *interface, const char *device,
			  unsigned int port);
/* Whether the list names what to use, and not what to leave out. */
bool interface_list_includes(const char *list);
