/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The timed loops of the two-sided tests. Each transport wraps them with a constant table, so that
 * its calls are inlined.
 */
#pragma once

#include "weft/bench/trial.h"

#define PING_PONG_WORK(function)                               \
	{                                                      \
		.run = (function), .operations = 2, .slots = 1 \
	}
#define STREAM_WORK(function)                                                             \
	{                                                                                 \
		.run = (function), .operations = WINDOW, .slots = WINDOW, .one_way = true \
	}

/* Each side posts its receive just after its send, while the message is on its way. */
ALWAYS_INLINE bool loop_ping_pong(const struct transport *transport, struct trial *trial,
				  uint64_t rounds)
{
	void *self = trial->self;
	const size_t size = trial->size;
	const bool touch = trial->settings.buffers != BUFFERS_REUSED;
	const uint64_t last = 2 * rounds + !trial->leader;

	/* The follower is half a round behind: it starts by receiving and ends by sending. */
	for (uint64_t step = !trial->leader; step < last; step++) {
		if (step % 2 == 0) {
			if (unlikely(touch) && !trial_produce(trial))
				return false;
			transport->send(self, &trial->out, 0, size, TAG_DATA);
		} else {
			transport->receive(self, &trial->in, 0, size, TAG_DATA);
			if (!transport->wait(self) || (unlikely(touch) && !trial_consume(trial)))
				return false;
		}
	}
	return transport->wait(self);
}

/* A window of messages one way, then one empty reply. */
ALWAYS_INLINE bool loop_stream(const struct transport *transport, struct trial *trial,
			       uint64_t rounds)
{
	void *self = trial->self;
	const size_t size = trial->size;
	const size_t stride = trial->stride;
	const bool touch = trial->settings.buffers != BUFFERS_REUSED;

	for (; rounds && trial->leader; rounds--) {
		if (unlikely(touch) && !trial_produce(trial))
			return false;
		for (size_t i = 0; i < WINDOW; i++)
			transport->send(self, &trial->out, i * stride, size, TAG_DATA);
		transport->receive(self, &trial->control, 0, 0, TAG_REPLY);
		if (!transport->wait(self))
			return false;
	}
	for (; rounds; rounds--) {
		for (size_t i = 0; i < WINDOW; i++)
			transport->receive(self, &trial->in, i * stride, size, TAG_DATA);
		if (!transport->wait(self) || (unlikely(touch) && !trial_consume(trial)))
			return false;
		transport->send(self, &trial->control, 0, 0, TAG_REPLY);
	}
	return transport->wait(self);
}
