/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The sender's side of a rendezvous. */
#pragma once

#include "proto/reply.h"
#include "proto/request.h"

/* Lets the receiver fetch some of the message from that offset. Of length 0 if it cannot. */
struct wire_window offer_open_window(struct request *request, size_t offset);
/* Returns whether all of the reply is out. */
bool offer_stream(struct reply *reply);
