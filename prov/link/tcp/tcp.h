/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The TCP link. docs/tcp.md describes it. */
#pragma once

#include "link/link.h"

extern const struct link_type tcp_link_type;
