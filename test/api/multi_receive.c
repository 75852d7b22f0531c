/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One buffer takes many messages, and is released once, after the last of them. */
#include "transfer.h"

static struct pair open_with_minimum(const struct options *options, size_t minimum)
{
	struct pair pair = pair_open(options);

	check_ok(fi_setopt(&pair.b->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum,
			   sizeof(minimum)));
	return pair;
}

static char *post_buffer(struct node *node, size_t size, uint64_t flags)
{
	char *buffer = buffer_new(size);

	start(RECEIVE, node, ANY, buffer, size, .flags = FI_MULTI_RECV | flags, .context = buffer);
	return buffer;
}

static void send_numbered(const struct pair *pair, size_t size, uint64_t number)
{
	start(SEND, pair->a, pair->to_b, buffer_patterned(size, number), size, .data = number,
	      .flags = FI_REMOTE_CQ_DATA);
}

/* Takes a buffer's entries up to its release, and returns a bit for each message's number. */
static uint64_t drain(struct node *node, char *buffer, size_t size)
{
	struct completion entries[16];
	uint64_t seen = 0;
	size_t count = 0;

	do {
		check(count < COUNT_OF(entries));
		entries[count] = await(node->receive_cq, buffer);
	} while (!(entries[count++].flags & FI_MULTI_RECV));
	for (struct completion *entry = entries; entry < entries + count; entry++) {
		char *place = entry->buffer;

		if (entry->flags == FI_MULTI_RECV)
			continue;
		check_equal(entry->flags & ~FI_MULTI_RECV, FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
		check(place >= buffer && place + entry->size <= buffer + size);
		check_pattern(place, entry->size, entry->data);
		check(!(seen >> entry->data & 1));
		seen |= 1ULL << entry->data;
	}
	return seen;
}

api_test(multi_receive, messages_of_every_protocol_share_a_buffer)
{
	struct pair pair = open_with_minimum(NULL, 1000);
	size_t total = 0;

	for_few_sizes (size)
		total += size;
	for (int expected = 0; expected < 2; expected++) {
		/* Only the last and smallest message takes the room below the minimum. */
		size_t room = total + 1000 + 500;
		char *buffer = expected ? post_buffer(pair.b, room, 0) : NULL;

		for (size_t i = 0; i < few_size_count; i++)
			send_numbered(&pair, few_sizes[few_size_count - 1 - i], i);
		send_numbered(&pair, 600, few_size_count);
		if (!expected) {
			check_ok(fi_tinject(pair.a->ep, NULL, 0, pair.to_b, 1));
			await_peek(pair.b, ANY, 1, FI_DISCARD, &room);
			buffer = post_buffer(pair.b, room, 0);
		}
		check_equal(drain(pair.b, buffer, room), (2U << few_size_count) - 1);
		await_many(pair.a->send_cq, few_size_count + 1);
		check_quiet(pair.b->receive_cq);
	}
}

api_test(multi_receive, a_message_that_does_not_fit_goes_whole_to_the_next_buffer)
{
	struct pair pair = open_with_minimum(NULL, 16);

	for (int expected = 0; expected < 2; expected++) {
		char *first = expected ? post_buffer(pair.b, 1024, 0) : NULL;
		char *second;

		for (int i = 0; i < 4; i++)
			send_numbered(&pair, 400, i);
		await_many(pair.a->send_cq, 4);
		if (!expected) {
			pair_settle(&pair);
			first = post_buffer(pair.b, 1024, 0);
		}
		check_equal(drain(pair.b, first, 1024), 0x3);
		second = post_buffer(pair.b, 808, 0);
		check_equal(drain(pair.b, second, 808), 0xc);
	}
}

api_test(multi_receive, a_message_larger_than_the_whole_buffer_is_truncated)
{
	struct pair pair = open_with_minimum(NULL, 16);
	char *buffer = post_buffer(pair.b, 1024, 0);
	struct completion done;

	send_numbered(&pair, 3000, 1);
	done = await_error(pair.b->receive_cq, buffer, FI_ETRUNC);
	check_equal(done.overflow, 3000 - 1024);
	check_pattern(buffer, 1024, 1);
	if (!(done.flags & FI_MULTI_RECV))
		check_equal(await(pair.b->receive_cq, buffer).flags, FI_MULTI_RECV);
}

api_test(multi_receive, a_used_buffer_can_be_cancelled)
{
	struct pair pair = open_with_minimum(NULL, 16);
	char *buffer = post_buffer(pair.b, 1024, 0);

	send_numbered(&pair, 64, 1);
	check(!(await(pair.b->receive_cq, buffer).flags & FI_MULTI_RECV));
	check_ok(fi_cancel(&pair.b->ep->fid, buffer));
	check(await_error(pair.b->receive_cq, buffer, FI_ECANCELED).flags & FI_MULTI_RECV);
	send_numbered(&pair, 64, 2);
	await_many(pair.a->send_cq, 2);
	pair_settle(&pair);
	check_filled(buffer + 64, 1024 - 64, 0);
}

api_test(multi_receive, the_release_is_reported_even_when_completions_are_not)
{
	struct pair pair = open_with_minimum(&(struct options){.selective = true}, 64);
	char *buffer = post_buffer(pair.b, 4 * 64, 0);

	for (int i = 0; i < 4; i++)
		send_numbered(&pair, 64, i);
	check(await(pair.b->receive_cq, buffer).flags & FI_MULTI_RECV);
	for (int i = 0; i < 4; i++)
		check_pattern(buffer + i * 64, 64, i);
	check_quiet(pair.b->receive_cq);
}
