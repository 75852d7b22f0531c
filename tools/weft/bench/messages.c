/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tagged messages through a tester. */
#include "weft/bench/loops.h"
#include "weft/bench/tests.h"

static inline void send_message(void *self, const struct buffer *buffer, size_t offset,
				size_t length, uint64_t tag)
{
	tester_send(self, buffer->bytes + offset, length, buffer->descriptor, tag);
}

static inline void receive_message(void *self, const struct buffer *buffer, size_t offset,
				   size_t length, uint64_t tag)
{
	tester_receive(self, buffer->bytes + offset, length, buffer->descriptor, tag);
}

static inline bool wait_for_all(void *self)
{
	return tester_wait(self);
}

static bool register_buffer(void *self, struct buffer *buffer)
{
	struct fid_mr *region;

	if (!tester_register(self, buffer->bytes, max_size(buffer->length, 1),
			     FI_SEND | FI_RECV | FI_READ | FI_WRITE, &region))
		return false;
	buffer->region = region;
	buffer->descriptor = region ? fi_mr_desc(region) : NULL;
	return true;
}

static void deregister_buffer(struct buffer *buffer)
{
	fi_close(&((struct fid_mr *)buffer->region)->fid);
}

const struct transport tester_transport = {
	.send = send_message,
	.receive = receive_message,
	.wait = wait_for_all,
	.register_buffer = register_buffer,
	.deregister_buffer = deregister_buffer,
};

static FLATTEN bool run_ping_pong(struct trial *trial, uint64_t rounds)
{
	return loop_ping_pong(&tester_transport, trial, rounds);
}

static FLATTEN bool run_stream(struct trial *trial, uint64_t rounds)
{
	return loop_stream(&tester_transport, trial, rounds);
}

const struct work ping_pong_work = PING_PONG_WORK(run_ping_pong);
const struct work stream_work = STREAM_WORK(run_stream);
