/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The application's subscriptions to the provider's events. A subscriber may call the provider,
 * so a thread that holds the provider's locks never waits for one: it drops events instead.
 */
#pragma once

#include <rdma/fi_ext_weft.h>

#include "base/compiler.h"

int subscribers_add(fi_weft_subscriber *callback, void *argument);
int subscribers_remove(fi_weft_subscriber *callback, void *argument);
bool subscribers_exist(void);
/* Only after a subscription has succeeded. "text" is a mark's, or NULL. */
void subscribers_write(const struct fi_weft_event *event, const char *text);
int subscribers_flush(void);
uint64_t subscribers_lost(void);
/* After record_pool_stop_all(), when no thread can be recording. */
void subscribers_close(void);
void subscribers_disown_in_child(void);
