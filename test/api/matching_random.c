/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A seeded mix of sends, receives, peeks and cancels is matched as two plain lists would be. */
#include "transfer.h"

#define SENDERS 3
#define FROM_ANY SENDERS
#define ROOM (80 * KIB)
#define MARK_TAG (1ULL << 63)

/* A message or a receive. A receive's partner is the message that it must get. */
struct item {
	bool tagged;
	unsigned int source;
	uint64_t tag;
	uint64_t ignore;
	size_t size;
	char *buffer;
	uint64_t number;
	struct item *partner;
	bool cancelled;
	struct item *next;
};

struct model {
	uint64_t random;
	struct pair pairs[SENDERS];
	struct node *receiver;
	struct item *posted, *unexpected;
	size_t due; /* entries that the receive queue owes */
	size_t sends[SENDERS];
	unsigned int unsettled; /* the sender whose messages may be on their way, or FROM_ANY */
	char *patterns;
};

static uint64_t below(struct model *model, uint64_t limit)
{
	return random_next(&model->random) % limit;
}

static bool matches(const struct item *receive, const struct item *message)
{
	return receive->tagged == message->tagged &&
	       (receive->source == FROM_ANY || receive->source == message->source) &&
	       (!receive->tagged || !((receive->tag ^ message->tag) & ~receive->ignore));
}

/* The link to the first item that pairs with this one, or else to the end of the list. */
static struct item **find(struct item **list, const struct item *item, bool is_receive)
{
	while (*list && !(is_receive ? matches(item, *list) : matches(*list, item)))
		list = &(*list)->next;
	return list;
}

static void append(struct item **list, struct item *item)
{
	while (*list)
		list = &(*list)->next;
	*list = item;
}

static struct item *take(struct item **link)
{
	struct item *item = *link;

	*link = item->next;
	return item;
}

static void check_entry(const struct completion *done)
{
	const struct item *receive = done->context, *message = receive->partner;
	size_t size;

	if (receive->cancelled) {
		check_equal(done->error, FI_ECANCELED);
		return;
	}
	check(message);
	size = message->size < receive->size ? message->size : receive->size;
	check_equal(done->data, message->number);
	check_equal(done->error, size < message->size ? FI_ETRUNC : 0);
	check_equal(done->size, size);
	check(!message->tagged || done->tag == message->tag);
	check_ok(memcmp(receive->buffer, message->buffer, size));
}

static void collect(struct model *model)
{
	for (; model->due; model->due--) {
		struct completion done = await_any(model->receiver->receive_cq);
		struct item *receive = done.context;

		if (!receive)
			continue;
		check_entry(&done);
		free(receive->buffer);
		free(receive->partner);
		free(receive);
	}
}

/* Senders race each other, so the model lets only one have messages on the way. */
static void settle(struct model *model)
{
	if (model->unsettled != FROM_ANY) {
		const struct pair *pair = &model->pairs[model->unsettled];

		start(TAGGED_RECEIVE, pair->b, ANY, NULL, 0, .tag = MARK_TAG);
		check_ok(fi_tinject(pair->a->ep, NULL, 0, pair->to_b, MARK_TAG));
		model->due++;
		model->unsettled = FROM_ANY;
	}
	collect(model);
}

static struct item *item_new(struct model *model)
{
	static const size_t limits[] = {70, 70, 70, 70, 300, 5000, 10000, ROOM};
	struct item *item = calloc(1, sizeof(*item));

	check(item);
	item->tagged = below(model, 5);
	item->tag = below(model, 4) << 40 | below(model, 2);
	item->size = below(model, limits[below(model, COUNT_OF(limits))]);
	return item;
}

static void do_send(struct model *model, uint64_t number)
{
	struct item *message = item_new(model), **link;
	const struct pair *pair;

	if (model->unsettled == FROM_ANY || !below(model, 6)) {
		settle(model);
		model->unsettled = below(model, SENDERS);
	}
	message->source = model->unsettled;
	message->number = number;
	message->buffer = model->patterns + below(model, ROOM);
	pair = &model->pairs[message->source];
	start(message->tagged ? TAGGED_SEND : SEND, pair->a, pair->to_b, message->buffer,
	      message->size, .tag = message->tag, .data = number, .flags = FI_REMOTE_CQ_DATA);
	model->sends[message->source]++;
	link = find(&model->posted, message, false);
	if (*link) {
		take(link)->partner = message;
		model->due++;
	} else {
		append(&model->unexpected, message);
	}
}

static fi_addr_t address_of(const struct model *model, const struct item *receive)
{
	return receive->source == FROM_ANY ? ANY : model->pairs[receive->source].to_a;
}

static struct item *receive_new(struct model *model)
{
	static const uint64_t masks[] = {0, 0, 0, 1, 3ULL << 40, ~MARK_TAG};
	struct item *receive = item_new(model);

	receive->source = below(model, 2) ? FROM_ANY : below(model, SENDERS);
	receive->ignore = masks[below(model, COUNT_OF(masks))];
	if (below(model, 8))
		receive->size = ROOM;
	return receive;
}

static void post_receive(struct model *model, struct item *receive, uint64_t flags)
{
	struct item **link = find(&model->unexpected, receive, true);

	receive->buffer = malloc(receive->size + 1);
	start(receive->tagged ? TAGGED_RECEIVE : RECEIVE, model->receiver,
	      address_of(model, receive), receive->buffer, receive->size, .tag = receive->tag,
	      .ignore = receive->ignore, .context = receive, .flags = flags);
	if (*link) {
		receive->partner = take(link);
		model->due++;
	} else {
		append(&model->posted, receive);
	}
}

static void do_peek(struct model *model)
{
	static const uint64_t ways[] = {0, FI_CLAIM, FI_DISCARD};
	uint64_t way = ways[below(model, COUNT_OF(ways))];
	struct item *receive = receive_new(model), **link;
	struct completion found;

	settle(model);
	receive->tagged = true;
	link = find(&model->unexpected, receive, true);
	start(TAGGED_RECEIVE, model->receiver, address_of(model, receive), NULL, 0,
	      .tag = receive->tag, .ignore = receive->ignore, .context = receive,
	      .flags = FI_PEEK | way);
	found = await_error(model->receiver->receive_cq, receive, *link ? 0 : FI_ENOMSG);
	if (*link) {
		check_equal(found.data, (*link)->number);
		check_equal(found.size, (*link)->size);
		if (way == FI_CLAIM) {
			post_receive(model, receive, FI_CLAIM);
			return;
		}
		if (way == FI_DISCARD)
			free(take(link));
	}
	free(receive);
}

static void do_cancel(struct model *model)
{
	struct item **link = &model->posted;

	if (!*link)
		return;
	for (uint64_t skips = below(model, 4); skips && (*link)->next; skips--)
		link = &(*link)->next;
	(*link)->cancelled = true;
	check_ok(fi_cancel(&model->receiver->ep->fid, take(link)));
	model->due++;
}

static void finish(struct model *model)
{
	while (model->posted)
		do_cancel(model);
	while (model->unexpected) {
		struct item *receive = receive_new(model);

		receive->tagged = model->unexpected->tagged;
		receive->source = FROM_ANY;
		receive->ignore = ~MARK_TAG;
		post_receive(model, receive, 0);
	}
	settle(model);
	for (int i = 0; i < SENDERS; i++) {
		await_many(model->pairs[i].a->send_cq, model->sends[i]);
		model->sends[i] = 0;
	}
	check_quiet(model->receiver->receive_cq);
}

api_test(matching, a_random_mix_agrees_with_a_reference_model)
{
	struct model model = {.random = random_seed(), .unsettled = FROM_ANY};
	uint64_t steps = (on_verbs() ? 450 : 10000) * (long_forms() ? 20 : 1);

	model.receiver = node_open(NULL);
	model.patterns = buffer_patterned(2 * ROOM, 1);
	for (int i = 0; i < SENDERS; i++)
		model.pairs[i] = pair_join(node_open(NULL), model.receiver);
	for (uint64_t step = 0; step < steps; step++) {
		/* The bias swings, so that each of the two lists grows long in its turn. */
		uint64_t choice = below(&model, 20), sends = step / 100 % 2 ? 5 : 12;

		in_case("WEFT_TEST_SEED=%llu, step %llu", (unsigned long long)random_seed(),
			(unsigned long long)step);
		if (choice < sends)
			do_send(&model, step);
		else if (choice < 17)
			post_receive(&model, receive_new(&model), 0);
		else if (choice == 17)
			do_peek(&model);
		else if (choice == 18)
			do_cancel(&model);
		else
			nodes_poll();
		if (step % 600 == 599)
			finish(&model);
	}
	finish(&model);
}
