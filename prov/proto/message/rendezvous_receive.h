/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The receiver's side of a rendezvous. */
#pragma once

#include "proto/state/peer.h"

/* The inbox's pool of rendezvous has been reserved. */
void rendezvous_open(struct peer *peer, struct receive *receive, const struct envelope *envelope,
		     const struct wire_window *window);
void rendezvous_move(struct peer *peer);
void rendezvous_fail_all(struct peer *peer, int error);
/* Whether the peer may be writing into this process's memory. */
bool rendezvous_is_helped(const struct peer *peer);
void rendezvous_take_result(struct rendezvous *rendezvous, const struct transfer_result *result);
/* Where the payload of the next DATA frame with that id will go; perhaps nowhere. */
struct iovec rendezvous_place(struct peer *peer, uint32_t id);

int rendezvous_on_window(struct peer *peer, const struct wire_next *frame, struct payload payload);
int rendezvous_on_data(struct peer *peer, const struct wire_answer *frame, struct payload payload);
int rendezvous_on_helped(struct peer *peer, const struct wire_answer *frame,
			 struct payload payload);
