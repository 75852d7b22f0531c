/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A peer sends through the shared ring, and scribbles on every part of the memory that it shares.
 */
#include <stdlib.h>

#include "subject.h"

static void send_frames(struct shm_connection *connection, size_t count)
{
	size_t length;
	uint8_t *frame = script_frame(&length);

	for (void *room; count-- && length && (room = shm_reserve(connection, length));) {
		memcpy(room, frame, length);
		shm_commit(connection, length);
	}
	free(frame);
}

/* A stamp of the right number, with any step, length and position. */
static void forge_cell(struct shm_connection *connection)
{
	struct cell *cell = cell_at(connection->out.cells, connection->out.count);
	uint32_t stamp = stamp_number(connection->out.count) << STAMP_NUMBER_SHIFT | script_word();
	uint32_t position = script_word();

	position |= (uint32_t)script_word() << 16;
	memcpy(cell->bytes, &position, sizeof(position));
	store_relaxed(&cell->stamp, stamp);
	connection->out.count += (uint16_t)stamp / (1U << STAMP_STEP_SHIFT) + 1;
	shm_ring_bell(connection);
}

static void scribble(struct shm_connection *connection)
{
	struct channel *channel = connection->channel;
	uint8_t choice = script_byte();
	struct ring_control *control = &channel->controls[choice & 1];
	const struct iovec places[] = {
		{&control->wants_bell, 2 * sizeof(control->wants_bell)},
		{&control->consumed, sizeof(control->consumed)},
		{&control->claim, sizeof(control->claim)},
		{cell_at(channel->cells[choice & 1], script_byte()), sizeof(struct cell)},
		{channel->bulk[choice & 1], 256},
		{connection->peer_mailbox, 256},
		{connection->peer_mailbox, sizeof(struct mailbox)},
		{channel, offsetof(struct channel, bulk)},
	};
	const struct iovec *place = &places[choice / 2 % ARRAY_SIZE(places)];

	if (place->iov_len > 256)
		memset(place->iov_base, script_byte(), place->iov_len);
	else
		script_patch(place->iov_base, place->iov_len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	script_open(data, size);

	uint8_t style = script_byte();

	subject_open(FI_EP_RDM, false);

	struct shm_connection *connection = puppet_open();

	while (script_has_more()) {
		uint8_t step = script_byte() % 16;

		if (step < 4)
			send_frames(connection, step ? 1 : script_byte());
		else if (step < 5)
			forge_cell(connection);
		else if (step < 8)
			scribble(connection);
		else if (step < 12)
			subject_act();
		else if (step < 15)
			subject_poll();
		else
			puppet_drain();
	}
	puppet_close(style & 1);
	return 0;
}
