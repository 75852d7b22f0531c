/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the api layer may ask about a caller who waits. */
#pragma once

#include "proto/proto.h"

/* The name of the station that it has dialled. */
const struct address *caller_listener(const struct caller *caller);
