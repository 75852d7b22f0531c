/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The sender's side of a rendezvous. */
#pragma once

#include "proto/state/reply.h"
#include "proto/state/request.h"

/* Lets the receiver fetch some of the message from that offset. Of length 0 if it cannot. */
struct wire_window rendezvous_open_window(struct request *request, size_t offset);
/* Once a window has been offered: pins the next, while the receiver reads. */
void rendezvous_pin_ahead(struct request *request, size_t offset, size_t length);
/* Returns whether all of the reply is out. */
bool rendezvous_stream(struct reply *reply);

/* Asks the receiver to drop an ANNOUNCED message, unless a receive has taken it. */
void rendezvous_withdraw(struct request *request);
/* Puts a REPLY_CANCEL on the link. Returns false if there is no room. */
bool rendezvous_send_cancel(struct peer *peer, const struct reply *reply);

int rendezvous_on_cts(struct peer *peer, const struct wire_cts *frame, struct payload payload);
int rendezvous_on_help(struct peer *peer, const struct wire_help *frame, struct payload payload);
