/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts what the provider does in this process, by its trace events. */
#pragma once

#include "transfer.h"

struct census {
	size_t sends; /* verbs packets, which carry frames */
	size_t sent_bytes;
	size_t registrations; /* of the application's memory */
	size_t registered_bytes;
	size_t deregistered_bytes;
	size_t breaks;
	size_t first_fetches; /* of rendezvous, before any completion */
};

/* Counting goes on until census_end(), which must come before the node is closed. */
void census_begin(struct node *node);
struct census census_so_far(void);
struct census census_end(void);

size_t mapping_count(void);
/* Enough small accesses that a region which can have a window there has one. */
void warm_up(struct pair pair, struct remote remote, size_t offset);
