/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which of this host's networks are offered, and in which order. */
#pragma once

#include "api/network.h"

/* By FI_WEFT_DEVICES. */
bool network_is_allowed(const struct network *network);
/* Puts the best for the calling thread first. */
void networks_rank(struct network *networks, size_t count);
/*
 * For a caller that names no network, and so may take any of them: keeps, of ranked networks, those
 * that are as good as the best and reach each other. Returns how many, at least one.
 */
size_t networks_shortlist(struct network *networks, size_t count);
/* Keeps those ranked networks that a domain on another could fail over to. Returns how many. */
size_t networks_beside(struct network *networks, size_t count, const struct network *own);
