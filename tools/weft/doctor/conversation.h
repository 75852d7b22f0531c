/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checked messages between two processes, over weft. A function that returns false has said why. */
#pragma once

#include <rdma/fi_ext_weft.h>

#include "weft/tester.h"

#define CONVERSATION_LARGEST (1 * MIB)

struct conversation {
	struct tester tester;
	uint64_t *outgoing;
	uint64_t *incoming;
	uint64_t round;
};

struct conversation_facts {
	enum fi_weft_link link;
	uint64_t reconnects;
};

struct conversation_probe {
	enum fi_weft_link link;
	uint64_t round_trip; /* the shortest */
};

/* Checks that the partner gives the same name of a command and its version. */
bool conversation_greet(struct oob *oob, const char *name);
/* Opens a tester, meets the partner's, runs the body, and waits for the partner to finish. */
bool conversation_run(struct tester_wish wish, struct oob *oob,
		      bool (*body)(struct conversation *conversation, void *argument),
		      void *argument);
/* Begins a round, and fills "outgoing" with words that no other round, side or place has. */
void conversation_fill(struct conversation *conversation, size_t size);
/* Whether these are the partner's words of this round. */
bool conversation_verify(const struct conversation *conversation, const uint64_t *words,
			 size_t size, const char *what);
/* A round of one message each way for each protocol. */
bool conversation_pass_all_sizes(struct conversation *conversation);
/* That, and some timed rounds. */
bool conversation_probe(struct conversation *conversation, struct conversation_probe *probe);
struct conversation_facts conversation_facts(const struct conversation *conversation);
