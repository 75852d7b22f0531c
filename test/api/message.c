/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Every spelling of send and receive carries its bytes, its CQ data and its flags. */
#include "transfer.h"

#include <sys/mman.h>
#include <unistd.h>

#define TAG 0xfedcba9876543210ULL
#define DATA 0x8877665544332211ULL

enum send_form {
	SEND_BUFFER,
	SEND_VECTOR,
	SEND_MESSAGE,
	SEND_DATA,
	SEND_MESSAGE_DATA,
	SEND_MESSAGE_INJECT,
	INJECT,
	INJECT_DATA,
	SEND_FORMS
};

enum receive_form {
	RECEIVE_BUFFER,
	RECEIVE_VECTOR,
	RECEIVE_MESSAGE,
	RECEIVE_FORMS
};

static ssize_t send_in_form(const struct pair *pair, bool tagged, enum send_form form, void *buffer,
			    size_t size)
{
	struct transfer transfer = {
		.buffer = buffer, .size = size, .context = buffer, .tag = TAG, .data = DATA};
	struct iovec piece = {buffer, size};
	struct fid_ep *ep = pair->a->ep;
	fi_addr_t to = pair->to_b;

	switch (form) {
	case SEND_BUFFER:
		return tagged ? fi_tsend(ep, buffer, size, NULL, to, TAG, buffer)
			      : fi_send(ep, buffer, size, NULL, to, buffer);
	case SEND_VECTOR:
		return tagged ? fi_tsendv(ep, &piece, NULL, 1, to, TAG, buffer)
			      : fi_sendv(ep, &piece, NULL, 1, to, buffer);
	case SEND_DATA:
		return tagged ? fi_tsenddata(ep, buffer, size, NULL, DATA, to, TAG, buffer)
			      : fi_senddata(ep, buffer, size, NULL, DATA, to, buffer);
	case INJECT:
		return tagged ? fi_tinject(ep, buffer, size, to, TAG)
			      : fi_inject(ep, buffer, size, to);
	case INJECT_DATA:
		return tagged ? fi_tinjectdata(ep, buffer, size, DATA, to, TAG)
			      : fi_injectdata(ep, buffer, size, DATA, to);
	default:
		if (form != SEND_MESSAGE)
			transfer.flags = form == SEND_MESSAGE_DATA ? FI_REMOTE_CQ_DATA : FI_INJECT;
		return transfer_start(tagged ? TAGGED_SEND : SEND, pair->a, to, &transfer);
	}
}

static ssize_t receive_in_form(struct node *node, bool tagged, enum receive_form form, void *buffer,
			       size_t size)
{
	struct transfer transfer = {.buffer = buffer, .size = size, .context = buffer, .tag = TAG};
	struct iovec piece = {buffer, size};

	if (form == RECEIVE_BUFFER)
		return tagged ? fi_trecv(node->ep, buffer, size, NULL, ANY, TAG, 0, buffer)
			      : fi_recv(node->ep, buffer, size, NULL, ANY, buffer);
	if (form == RECEIVE_VECTOR)
		return tagged ? fi_trecvv(node->ep, &piece, NULL, 1, ANY, TAG, 0, buffer)
			      : fi_recvv(node->ep, &piece, NULL, 1, ANY, buffer);
	return transfer_start(tagged ? TAGGED_RECEIVE : RECEIVE, node, ANY, &transfer);
}

static void exchange_in_form(const struct pair *pair, bool tagged, enum send_form form, size_t size,
			     char *out, char *in)
{
	static unsigned int round;
	bool with_data = form == SEND_DATA || form == SEND_MESSAGE_DATA || form == INJECT_DATA;
	uint64_t kind = tagged ? FI_TAGGED : FI_MSG;
	struct completion done;

	in_case("send form %d, %zu bytes", form, size);
	pattern_fill(out, size, ++round);
	check_ok(receive_in_form(pair->b, tagged, round % RECEIVE_FORMS, in, size + 9));
	check_ok(send_in_form(pair, tagged, form, out, size));
	if (form >= SEND_MESSAGE_INJECT)
		memset(out, 0, size);
	done = await(pair->b->receive_cq, in);
	check_equal(done.flags, kind | FI_RECV | (with_data ? FI_REMOTE_CQ_DATA : 0));
	check_equal(done.size, size);
	check(!tagged || done.tag == TAG);
	check(!with_data || done.data == DATA);
	check_pattern(in, size, round);
	if (form < INJECT)
		check_equal(await(pair->a->send_cq, out).flags, kind | FI_SEND);
}

static void exchange_in_every_form(bool tagged)
{
	static const size_t sizes[] = {0, 8, 44, 48, 64, 4096, 70000};
	struct pair pair = pair_open(NULL);
	char *out = buffer_new(MIB), *in = buffer_new(MIB);

	for (enum send_form form = 0; form < SEND_FORMS; form++)
		for (size_t i = 0; i < COUNT_OF(sizes); i++)
			if (form < SEND_MESSAGE_INJECT ||
			    sizes[i] <= pair.a->info->tx_attr->inject_size)
				exchange_in_form(&pair, tagged, form, sizes[i], out, in);
	check_quiet(pair.a->send_cq);
}

api_test(message, every_form_of_the_untagged_calls)
{
	exchange_in_every_form(false);
}

api_test(message, every_form_of_the_tagged_calls)
{
	exchange_in_every_form(true);
}

/* The buffers are misaligned, and the receive has room to spare, which must stay untouched. */
static void exchange(const struct pair *pair, size_t size, bool expected, uint64_t flags)
{
	char *out = (char *)buffer_new(size + 1) + 1, *in = (char *)buffer_new(size + 70) + 3;
	struct completion done;

	in_case("%zu bytes, %s", size, expected ? "expected" : "unexpected");
	pattern_fill(out, size, size);
	if (expected)
		start(TAGGED_RECEIVE, pair->b, ANY, in, size + 64, .tag = size, .context = in);
	start(TAGGED_SEND, pair->a, pair->to_b, out, size, .tag = size, .context = out,
	      .flags = flags, .data = ~size);
	if (!expected) {
		await_arrival(pair->b, ANY, size);
		start(TAGGED_RECEIVE, pair->b, ANY, in, size + 64, .tag = size, .context = in);
	}
	done = await(pair->b->receive_cq, in);
	await(pair->a->send_cq, out);
	check_equal(done.size, size);
	check_equal(done.flags & FI_REMOTE_CQ_DATA, flags);
	check(!flags || done.data == ~size);
	check_pattern(in, size, size);
	check_filled(in - 3, 3, 0);
	check_filled(in + size, 67, 0);
}

api_test(message, every_size_arrives_at_a_posted_receive)
{
	struct pair pair = pair_open(NULL);

	for_all_sizes (size)
		exchange(&pair, size, true, 0);
	for (size_t size = 0; size <= 130; size++)
		exchange(&pair, size, true, size % 2 ? FI_REMOTE_CQ_DATA : 0);
	exchange(&pair, 9 * MIB + 5, true, 0);
}

api_test(message, every_size_waits_for_a_later_receive_with_its_data)
{
	struct pair pair = pair_open(NULL);

	for_all_sizes (size)
		exchange(&pair, size, false, FI_REMOTE_CQ_DATA);
}

api_test(message, large_ones_arrive_without_single_copy_or_cache)
{
	struct pair pair;

	setenv("FI_WEFT_SINGLE_COPY", "no", 1);
	setenv("FI_WEFT_PIN_CACHE", "0", 1);
	pair = pair_open(NULL);
	for_few_sizes (size) {
		exchange(&pair, size, true, 0);
		exchange(&pair, size, false, 0);
	}
}

api_test(message, an_endpoint_sends_to_itself)
{
	struct node *node = node_open(NULL);
	fi_addr_t self = node_insert(node, &node->name);
	struct pair pair = {node, node, self, self};

	for_few_sizes (size) {
		exchange(&pair, size, true, 0);
		exchange(&pair, size, false, FI_REMOTE_CQ_DATA);
	}
}

static void mirror(struct process *parent, long unused)
{
	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(parent, node);
	void *buffer = buffer_new(LARGEST_SIZE);

	for_all_sizes (size) {
		start(RECEIVE, node, peer, buffer, LARGEST_SIZE);
		check_equal(await(node->receive_cq, NULL).size, size);
		start(SEND, node, peer, buffer, size);
		await(node->send_cq, NULL);
	}
}

api_test(message, every_size_goes_to_another_process_and_back)
{
	struct process *child = process_start(mirror, 0);
	struct node *node = node_open(NULL);
	fi_addr_t peer = process_connect(child, node);
	void *out = buffer_new(LARGEST_SIZE), *in = buffer_new(LARGEST_SIZE);

	for_all_sizes (size) {
		pattern_fill(out, size, size);
		start(RECEIVE, node, peer, in, size);
		start(SEND, node, peer, out, size);
		await(node->send_cq, NULL);
		check_equal(await(node->receive_cq, NULL).size, size);
		check_pattern(in, size, size);
	}
	process_join(child);
}

/* Both sides map one small file again and again, but for the two ends, to spare memory. */
static char *huge_buffer(size_t size, size_t tile)
{
	char *buffer = buffer_new(size);
	int file = memfd_create("tile", MFD_CLOEXEC);

	check_ok(ftruncate(file, tile));
	for (size_t at = tile; at + 2 * tile <= size; at += tile)
		check(mmap(buffer + at, tile, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
			   0) != MAP_FAILED);
	close(file);
	return buffer;
}

api_test(message, one_is_larger_than_4_gib)
{
	const size_t tile = 16 * MIB, size = 4 * GIB + tile + 3, last = 4 * GIB;
	struct completion done;
	struct pair pair;
	char *out, *in;

	if (!long_forms())
		cr_skip_test("only with --long");
	pair = pair_open(NULL);
	out = huge_buffer(size, tile);
	in = huge_buffer(size, tile);
	pattern_fill(out, 2 * tile, 1);
	pattern_fill(out + last, size - last, 2);
	start(RECEIVE, pair.b, ANY, in, size);
	start(SEND, pair.a, pair.to_b, out, size);
	done = await(pair.b->receive_cq, NULL);
	await(pair.a->send_cq, NULL);
	check_equal(done.size, size);
	check_pattern(in, 2 * tile, 1);
	check_pattern(in + last, size - last, 2);
}

api_test(message, vectors_of_any_shapes_meet)
{
	struct pair pair = pair_open(NULL);
	char *out = buffer_new(LARGEST_SIZE), *in = buffer_new(LARGEST_SIZE);
	struct iovec from[4], into[4];

	for_few_sizes (size) {
		for (size_t sent = 1; sent <= 4; sent++) {
			size_t received = sent == 4 ? 4 : 4 - sent;

			in_case("%zu bytes from %zu pieces into %zu", size, sent, received);
			vector_scatter(from, sent, out, size);
			vector_scatter(into, received, in, size);
			vector_fill(from, sent, size + sent);
			check_ok(fi_sendv(pair.a->ep, from, NULL, sent, pair.to_b, out));
			nodes_poll();
			check_ok(fi_recvv(pair.b->ep, into, NULL, received, ANY, in));
			check_equal(await(pair.b->receive_cq, in).size, size);
			await(pair.a->send_cq, out);
			check_vector(into, received, size, size + sent);
		}
	}

	in_case("empty pieces, and no pieces");
	from[0] = from[2] = into[1] = into[3] = (struct iovec){NULL, 0};
	from[1] = (struct iovec){out, 100000};
	into[0] = (struct iovec){in, 1};
	into[2] = (struct iovec){in + 1, 99999};
	pattern_fill(out, 100000, 1);
	for (size_t count = 0; count <= 3; count += 3) {
		check_ok(fi_trecvv(pair.b->ep, into, NULL, count, ANY, 1, 0, in));
		check_ok(fi_tsendv(pair.a->ep, from, NULL, count, pair.to_b, 1, out));
		check_equal(await(pair.b->receive_cq, in).size, count ? 100000 : 0);
		await(pair.a->send_cq, out);
	}
	check_pattern(in, 100000, 1);
}

static void truncate_to(const struct pair *pair, size_t size, size_t room, bool expected)
{
	char *out = buffer_patterned(size, size), *in = buffer_new(size);
	struct completion done;

	in_case("%zu bytes into %zu, %s", size, room, expected ? "expected" : "unexpected");
	if (expected)
		start(TAGGED_RECEIVE, pair->b, ANY, in, room, .ignore = ANY_TAG, .context = in);
	start(TAGGED_SEND, pair->a, pair->to_b, out, size, .tag = TAG, .context = out, .data = DATA,
	      .flags = FI_REMOTE_CQ_DATA);
	if (!expected) {
		await_arrival(pair->b, ANY, TAG);
		start(TAGGED_RECEIVE, pair->b, ANY, in, room, .ignore = ANY_TAG, .context = in);
	}
	done = await_error(pair->b->receive_cq, in, FI_ETRUNC);
	await(pair->a->send_cq, out);
	check_equal(done.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
	check_equal(done.size, room);
	check_equal(done.overflow, size - room);
	check_equal(done.tag, TAG);
	check_equal(done.data, DATA);
	check_pattern(in, room, size);
	check_filled(in + room, size - room, 0);
}

api_test(message, a_short_receive_is_truncated_and_the_sender_succeeds)
{
	struct pair pair = pair_open(NULL);

	for_few_sizes (size) {
		for (int expected = 0; expected < 2; expected++) {
			truncate_to(&pair, size, 0, expected);
			truncate_to(&pair, size, 5, expected);
			truncate_to(&pair, size, size - 1, expected);
		}
	}
	pair_settle(&pair);
}

api_test(message, read_only_memory_can_be_sent)
{
	struct pair pair = pair_open(NULL);
	char *out = buffer_patterned(LARGEST_SIZE, 1);

	check_ok(mprotect(out, LARGEST_SIZE, PROT_READ));
	for_few_sizes (size) {
		char *in = buffer_new(size);

		start(RECEIVE, pair.b, ANY, in, size);
		run(SEND, pair, out, size);
		await(pair.b->receive_cq, NULL);
		check_pattern(in, size, 1);
	}
}

api_test(message, descriptors_are_not_followed)
{
	struct pair pair = pair_open(NULL);
	void *nonsense = CONTEXT(0xbad);

	for_few_sizes (size) {
		char *out = buffer_patterned(size, 1), *in = buffer_new(size);

		check_ok(fi_recv(pair.b->ep, in, size, nonsense, ANY, in));
		check_ok(fi_send(pair.a->ep, out, size, nonsense, pair.to_b, out));
		await(pair.b->receive_cq, in);
		await(pair.a->send_cq, out);
		check_pattern(in, size, 1);
	}
}
