/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Names the other end of a conversation by its process, where that is on this host. */
#pragma once

#include "weft/top/sample.h"

/* Fills in each row's "remote", and each pending entry's peer. */
void names_resolve(struct sample *sample);
