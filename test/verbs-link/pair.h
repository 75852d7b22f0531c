/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two verbs links in one process, with a connection between them, and no protocol above. */
#pragma once

#include <criterion/criterion.h>

#include "base/clock.h"
#include "link/verbs/device.h"
#include "traits.h"

#define RESULTS_MAX 64

struct side {
	struct link *link;
	struct connection *connection;
	bool deaf; /* takes no frames */
	bool has_event;
	struct link_event event;
	unsigned int sent;
	unsigned int received; /* frames, each checked against its number */
	unsigned int result_count;
	struct transfer_result results[RESULTS_MAX];
};

extern struct link_device *device;
extern struct link_listener *listener;
extern struct address listening_at;
extern struct side dialler;
extern struct side acceptor;

/* Serves both sides until the condition holds. */
#define await(condition)                                                              \
	for (uint64_t limit = clock_now() + 600 * SECOND; !(condition); serve_both()) \
		if (clock_now() > limit)                                              \
	cr_assert_fail("never: %s", #condition)

void pair_set_up(void);
/* At the next port that is free. */
void pair_listen(void);
void pair_tear_down(void);
/* Closes the sides and the device, and opens them again. */
void pair_reopen(struct traits with);
void serve_both(void);
pid_t start_command(const char *command);
void side_open(struct side *side);
void side_close(struct side *side);
struct link_event side_await_event(struct side *side);
struct link_connreq *await_connreq(void);
void connect_sides(struct side *from, struct side *to);
/* Returns the break's error. */
int side_await_break(struct side *side);
/* Replaces its connection with a new one. */
void side_renew(struct side *side);
/* Settles and renews both. The frames that did not arrive count as not sent. */
void settle_sides(void);
/* Ends the connection as the protocol would: the other side learns of it, and hurries. */
void break_from(struct side *side, bool gently);
void await_break_and_connect(void);
/* Commits the side's next numbered frame. False if there is no room. */
bool side_send(struct side *side, size_t length, bool more, bool *held);
/* Starts all of a transfer from the dialler. Returns into how many pieces it was cut. */
unsigned int start_transfer(struct transfer transfer);
