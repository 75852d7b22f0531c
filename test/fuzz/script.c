/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the fuzzer's input as numbers, patches and frames. */
#include <stdlib.h>

#include "subject.h"

static struct {
	const uint8_t *data;
	size_t left;
} script;

void script_open(const uint8_t *data, size_t size)
{
	script.data = data;
	script.left = size;
}

bool script_has_more(void)
{
	return script.left;
}

uint8_t script_byte(void)
{
	if (!script.left)
		return 0;
	script.left--;
	return *script.data++;
}

uint16_t script_word(void)
{
	uint16_t low = script_byte();

	return low | script_byte() << 8;
}

size_t script_length(void)
{
	static const size_t longer[] = {256, 512, 4096, 4097, 8192, 16384, 65536, 262145};
	uint8_t byte = script_byte();

	return byte < 224 ? byte % 72 : longer[byte % ARRAY_SIZE(longer)];
}

void script_patch(void *bytes, size_t length)
{
	for (int count = script_byte() % 16; count && length; count--) {
		size_t offset = script_byte() % length;

		((uint8_t *)bytes)[offset] = script_byte();
	}
}

uint8_t *script_frame(size_t *length)
{
	static const size_t headers[] = {
#define X(name, header, ...) sizeof(struct header),
		WIRE_FRAMES(X)
#undef X
	};
	struct wire_head head = {.type = script_byte() % ARRAY_SIZE(headers)};
	uint8_t shape = script_byte();
	size_t header = headers[head.type];
	size_t payload = script_length();
	uint8_t frame[LINK_FRAME_MAX] = {0};

	head.flags = script_byte();
	if (head.type == WIRE_WRITE || head.type == WIRE_READ || head.type == WIRE_ATOMIC)
		head.number = shape % (IOV_LIMIT + 1);
	memcpy(frame, &head, sizeof(head));
	for (size_t i = 0; i < head.number; i++, header += sizeof(struct wire_segment)) {
		struct wire_segment segment = {script_byte(), script_length(), script_byte() % 4};

		memcpy(frame + header, &segment, sizeof(segment));
	}
	if (head.type == WIRE_BEGIN || head.type == WIRE_RTS) {
		uint64_t lengths[] = {script_length(), 0, script_length()};

		memcpy(frame + offsetof(struct wire_begin, length), lengths, sizeof(lengths));
	}
	script_patch(frame, header);
	*length = min_size(shape == UINT8_MAX ? payload : header + payload, sizeof(frame));

	uint8_t *block = malloc(*length);

	require(block);
	return memcpy(block, frame, *length);
}
