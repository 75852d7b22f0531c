/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scripted link, as its own two files see it. Each side has one link and one connection. */
#pragma once

#include "sim.h"

/* A frame, or a transfer. */
struct item {
	struct list node;
	struct transfer transfer; /* its length is 0 in a frame */
	struct transfer_result result;
	bool held; /* until a push */
	size_t length;
	uint8_t bytes[]; /* of a frame or a write */
};

/* What one dial makes: a queue pair at each end. */
struct wire {
	struct link_connreq connreq;
	struct list node;
	struct end *ends[SIDES]; /* NULL once that side has left it */
	int dialler;
	enum {
		WIRE_DIALLED,
		WIRE_HEARD,
		WIRE_ANSWERED,
		WIRE_ANSWER_ARRIVED,
		WIRE_ESTABLISHED,
		WIRE_DISUSED
	} stage;
	bool cut;
	struct link_event answer;
};

struct end {
	struct connection connection;
	int side;
	struct wire *wire; /* NULL while it is idle */
	bool open;	   /* accepted, by either side */
	bool resumed;
	bool broken;  /* it has noticed a cut, and has yet to report that */
	bool refused; /* the cut came of its own transfer */
	uint64_t frames_delivered;
	uint64_t frames_arrived;
	unsigned int frames_out; /* committed, and not yet consumed */
	unsigned int transfers;	 /* started, with their results not yet taken */
	unsigned int failures;	 /* among them, those that a cut has overtaken */
	struct item *reserved;
	struct list out;     /* in order */
	struct list run;     /* transfers whose results are on their way */
	struct list doubted; /* transfers whose results wait for the resume */
	struct list results;
	struct list arrived;
};

struct side {
	struct link_device device;
	struct link_listener listener;
	struct link link;
	bool listening;
	bool armed;
	bool signalled;
	bool completed; /* something has happened since the last poll */
	struct end *end;
};

struct script {
	struct side sides[SIDES];
	struct list wires;
	unsigned int frames_max;
	unsigned int transfers_max;
	size_t transfer_length_max;
	bool learns_fates; /* of the writes that a cut has caught */
};

extern struct script script;

static inline struct end *end_of(struct connection *connection)
{
	return container_of(connection, struct end, connection);
}

static inline struct side *side_of(struct link *link)
{
	return container_of(link, struct side, link);
}

void transport_describe(struct link_type *type, struct link_rdma *rdma);
/* Delivers a frame, runs a transfer or returns a result. False if there is none. */
bool transport_step(struct end *end);
/* The end notices that its wire is cut. */
void transport_break(struct end *end);
void transport_resume(struct end *end);
void transport_discard(struct end *end);
