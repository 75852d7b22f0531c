/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scripted links, as their own files see them: one with RDMA on each rail, and a slower one. */
#pragma once

#include "sim.h"

/* A frame, or a transfer. */
struct item {
	struct list node;
	struct transfer transfer; /* its length is 0 in a frame */
	struct transfer_result result;
	const struct wire *wire; /* that a write has come over */
	bool held;		 /* until a push */
	size_t length;
	uint8_t bytes[]; /* of a frame or a write */
};

/* What one dial makes: a queue pair at each end. */
struct wire {
	struct link_connreq connreq;
	struct list node;
	struct end *ends[SIDES]; /* NULL until that side has it, and once it has closed it */
	int interfaces[SIDES];
	int dialler;
	struct address to;
	enum {
		WIRE_DIALLED,
		WIRE_HEARD,
		WIRE_ANSWERED,
		WIRE_ANSWER_ARRIVED,
		WIRE_ESTABLISHED,
		WIRE_DISUSED
	} stage;
	bool cut;
	bool retired; /* the cut is for want of queue pairs */
	struct link_event answer;
};

struct end {
	struct connection connection;
	struct list node;
	struct scripted_link *link;
	int side;
	struct wire *wire;
	bool open;	     /* accepted, by either side */
	int error;	     /* it has noticed a cut */
	unsigned int probes; /* since its path was last passable */
	bool over;	     /* its last event has been taken */
	bool wanted;	     /* since its wire was retired; if not, it keeps that to itself */
	bool refused;	     /* the cut came of its own transfer */
	uint64_t delivered;  /* frames and writes */
	uint64_t arrivals;
	unsigned int frames_out; /* committed, and not yet consumed */
	unsigned int transfers;	 /* started, with their results not yet taken */
	struct item *reserved;
	struct item *unarrived; /* the last that was handed back */
	struct list out;	/* in order */
	struct list run;	/* transfers whose results are on their way */
	struct list doubted;	/* transfers whose results wait for the peer's cursor */
	struct list results;
	struct list arrived;
};

/* It is its own device, since each side has only one worker. */
struct scripted_link {
	struct link link;
	struct link_device device;
	int side;
	bool armed;
	bool signalled;
	bool completed; /* something has happened since the last poll */
	struct list ends;
};

struct scripted_listener {
	struct link_listener listener;
	struct address address; /* of no family while it is closed */
};

enum health {
	HEALTHY,
	SILENT,
	REMOVED, /* its adapter, and so its registrations; the slower link is silent there */
};

#define LINKS (SIM_RAILS + 1)

struct side {
	struct scripted_link links[LINKS]; /* by rail, and then the slower one */
	struct scripted_listener listeners[2 * SIM_INTERFACES];
	enum health health[SIM_INTERFACES];
	unsigned int rails;
	unsigned int interfaces;
};

struct script {
	struct side sides[SIDES];
	unsigned int kinds;
	bool one_subnet;
	bool bridges;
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

static inline struct scripted_link *link_of(struct link *link)
{
	return container_of(link, struct scripted_link, link);
}

static inline int side_of(struct link_device *device)
{
	return container_of(device, struct scripted_link, device)->side;
}

/* network.c */
void network_draw(void);
bool network_is_bridge(const struct address *address);
int network_interface_at(const struct address *address);
int network_side_at(const struct address *address);

void transport_describe(struct link_type *type, struct link_rdma *rdma);
/* Delivers a frame, runs a transfer or returns a result. False if there is none. */
bool transport_step(struct end *end);
/* The end notices that its wire is cut. */
void transport_break(struct end *end);
void transport_discard(struct end *end);
