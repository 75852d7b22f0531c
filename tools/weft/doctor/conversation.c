/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes real messages through the provider, and checks every byte. */
#include "weft/doctor/conversation.h"

#include <stdlib.h>

#include "base/clock.h"
#include "weft/output.h"

#define TIMED_ROUNDS 20

bool conversation_greet(struct oob *oob, const char *name)
{
	char ours[32] = "";
	char theirs[sizeof(ours)];

	snprintf(ours, sizeof(ours), "%s 1", name);
	return oob_swap(oob, ours, theirs, sizeof(ours)) &&
	       (!memcmp(ours, theirs, sizeof(ours)) ||
		refuse("the other side is not this version of %s", name));
}

bool conversation_run(struct tester_wish wish, struct oob *oob,
		      bool (*body)(struct conversation *conversation, void *argument),
		      void *argument)
{
	struct fi_info *info;

	wish.provider = "weft";

	int error = tester_find(&wish, &info);

	if (error)
		return refuse("weft offers no endpoint: %s", fi_strerror(-error));

	struct conversation conversation = {.outgoing = allocate(1, CONVERSATION_LARGEST),
					    .incoming = allocate(1, CONVERSATION_LARGEST)};
	struct tester *tester = &conversation.tester;
	bool good = tester_open(tester, info, oob) && tester_meet(tester);

	oob->idle = tester_idle;
	oob->idle_argument = tester;
	good = good && body(&conversation, argument) && (!tester->oob || oob_barrier(oob)) &&
	       !tester->failed;
	oob->idle = NULL;
	tester_close(tester);
	fi_freeinfo(info);
	free(conversation.outgoing);
	free(conversation.incoming);
	return good;
}

static uint64_t pattern(uint64_t round, bool leader, size_t position)
{
	return hash_mix(round << 32 | position << 1 | leader);
}

void conversation_fill(struct conversation *conversation, size_t size)
{
	conversation->round++;
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		conversation->outgoing[i] =
			pattern(conversation->round, conversation->tester.oob->leader, i);
}

bool conversation_verify(const struct conversation *conversation, const uint64_t *words,
			 size_t size, const char *what)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		if (words[i] != pattern(conversation->round, !conversation->tester.oob->leader, i))
			return refuse("%s of %zu bytes arrived changed", what, size);
	return true;
}

/* A round of one message each way. */
static bool pass_round(struct conversation *conversation, size_t size)
{
	struct tester *tester = &conversation->tester;

	conversation_fill(conversation, size);
	tester_receive(tester, conversation->incoming, size, NULL, conversation->round);
	if (!tester->oob->leader && !tester_wait(tester))
		return false;
	tester_send(tester, conversation->outgoing, size, NULL, conversation->round);
	return tester_wait(tester) &&
	       conversation_verify(conversation, conversation->incoming, size, "a message");
}

bool conversation_pass_all_sizes(struct conversation *conversation)
{
	static const size_t sizes[] = {8, 4 * KIB, 64 * KIB, CONVERSATION_LARGEST};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if (!pass_round(conversation, sizes[i]))
			return false;
	return true;
}

static void note_facts(const struct fi_weft_statistics *row, void *state)
{
	struct conversation_facts *facts = state;

	if (!row->peer_name || !row->link)
		return;
	facts->link = row->link;
	for (size_t i = 0; i < row->count; i++)
		if (!strcmp(row->names[i], "reconnects"))
			facts->reconnects += row->values[i];
}

struct conversation_facts conversation_facts(const struct conversation *conversation)
{
	struct conversation_facts facts = {0};
	struct fi_weft_statistics_ops *statistics;

	if (!fi_open_ops(&conversation->tester.endpoint->fid, FI_WEFT_STATISTICS_OPS, 0,
			 (void **)&statistics, NULL))
		statistics->read(note_facts, &facts);
	return facts;
}

bool conversation_probe(struct conversation *conversation, struct conversation_probe *probe)
{
	uint64_t shortest = CLOCK_NEVER;

	if (!conversation_pass_all_sizes(conversation))
		return false;
	for (int i = 0; i < TIMED_ROUNDS; i++) {
		uint64_t start = clock_now();

		if (!pass_round(conversation, sizeof(uint64_t)))
			return false;
		shortest = min_size(shortest, clock_now() - start);
	}
	*probe = (struct conversation_probe){conversation_facts(conversation).link, shortest};
	return true;
}
