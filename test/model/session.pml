/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How two endpoints begin and resume a session over verbs or TCP, as prov/proto/connect builds it.
 * One or both have something to send. Up to MISHAPS times a connection breaks, a dial times out and
 * leaves its request behind, or side 1 restarts. A scout changes nothing at the acceptor, so here it
 * is part of its dial's delay.
 *
 * A side that is told to wait dials again at any time, up to HASTY times; after that only when
 * nothing else can happen, and such dials must stay few. So every run ends, and it must end with
 * one connection that both sides agree on.
 */

/* Room for the requests that are out at once. A search that needs more fails. */
#define REQUESTS (2 * MISHAPS + 1)
#define other(s) ((s) ^ 1)

/* FAULT: each of these must make a check fail. */
#define NONE 0
#define BOTH_REFUSE 1
#define BOTH_ACCEPT 2
#define TRUST_NEW_NONCE 3
#define RESUME_ANY 4
#define NO_DOUBT 5

mtype = { IDLE, DIALLING, WAITING, CONNECTED, FREE, ASKING, ACCEPTED, LATER, GONE };

typedef Side {
	mtype state = IDLE;
	byte nonce;
	byte peer_nonce;
	byte serial; /* of the dial that is out, or that made the open connection */
	byte last_serial;
	bit broken; /* a LINK_BROKEN is on its way */
	bit carried; /* a frame of the session has moved */
	byte life;  /* its restarts */
	byte peer_life
};

typedef Request {
	mtype state = FREE;
	bit from;
	byte nonce;
	byte peer_nonce; /* 0 unless it resumes */
	byte serial;
	byte replaces;
	byte life
};

Side side[2];
Request request[REQUESTS];
byte nonces, serials, mishaps, hasty, patient;
hidden byte i;

#define is_awaited(r) (side[request[r].from].state == DIALLING && \
		       side[request[r].from].serial == request[r].serial)
#define shares_connection(s) ((side[other(s)].state == CONNECTED || \
			       side[other(s)].state == DIALLING) && \
			      side[other(s)].serial == side[s].serial)

/* Nonces are random: of two sides, either may have the greater. */
inline draw_nonce(s)
{
	nonces++;
	side[s].nonce = (nonces % 2 == GREATER -> 100 + nonces : nonces)
}

inline free_request(r)
{
	request[r].state = FREE;
	request[r].from = 0;
	request[r].nonce = 0;
	request[r].peer_nonce = 0;
	request[r].serial = 0;
	request[r].replaces = 0;
	request[r].life = 0
}

inline dial(s)
{
	i = 0;
	do
	:: request[i].state != FREE -> i++
	:: else -> break
	od;
	serials++;
	side[s].state = DIALLING;
	side[s].serial = serials;
	request[i].state = ASKING;
	request[i].from = s;
	request[i].nonce = side[s].nonce;
	request[i].peer_nonce = side[s].peer_nonce;
	request[i].serial = serials;
	request[i].replaces = side[s].last_serial;
	request[i].life = side[s].life
}

inline forget(s)
{
	side[s].state = IDLE;
	side[s].nonce = 0;
	side[s].peer_nonce = 0;
	side[s].serial = 0;
	side[s].last_serial = 0;
	side[s].broken = false;
	side[s].carried = false;
	side[s].peer_life = 0
}

/* Ending a session that has carried frames loses messages, so its other process must have gone. */
inline end_session(s)
{
	assert(!side[s].carried || side[s].peer_life != side[other(s)].life);
	forget(s)
}

inline connect(s, r)
{
	/* What was meant for one process never reaches its successor. */
	assert(!side[s].peer_nonce || side[s].peer_life == request[r].life);
	side[s].state = CONNECTED;
	side[s].peer_nonce = request[r].nonce;
	side[s].peer_life = request[r].life;
	side[s].serial = request[r].serial;
	side[s].last_serial = request[r].serial
}

inline accept(s, r)
{
	if
	:: side[s].state == IDLE -> draw_nonce(s)
	:: else
	fi;
	connect(s, r);
	/* Whoever waits for the lost ready-to-use times out. */
	side[s].broken = !is_awaited(r);
	request[r].state = ACCEPTED;
	request[r].nonce = side[s].nonce;
	request[r].life = side[s].life
}

#define resumes(r) (request[r].peer_nonce != 0)
#define is_resumable(s, r) (side[s].state != IDLE && side[s].nonce == request[r].peer_nonce && \
			    (!side[s].peer_nonce || side[s].peer_nonce == request[r].nonce))
#define is_stranger(s, r) (side[s].peer_nonce && side[s].peer_nonce != request[r].nonce)
#define keeps_dial(s, r) (side[s].state == DIALLING && FAULT != BOTH_ACCEPT && \
			  (side[s].nonce > request[r].nonce || FAULT == BOTH_REFUSE))

inline judge(s, r)
{
	if
	:: FAULT == TRUST_NEW_NONCE && !resumes(r) && is_stranger(s, r) -> end_session(s)
	:: else
	fi;
	if
	:: resumes(r) && !is_resumable(s, r) && FAULT != RESUME_ANY -> request[r].state = GONE
	:: else ->
		if
		:: side[s].state == CONNECTED ->
			/* It disconnects, or it probes, which breaks only a dead connection. */
			side[s].broken = side[s].broken || (FAULT != NO_DOUBT &&
				(is_stranger(s, r) || !shares_connection(s) ||
				 (resumes(r) && request[r].replaces == side[s].serial)));
			request[r].state = LATER
		:: side[s].state != CONNECTED && (is_stranger(s, r) || keeps_dial(s, r)) ->
			request[r].state = LATER
		:: else -> accept(s, r)
		fi
	fi
}

proctype network(byte r)
{
end_idle:
	do
	:: d_step { request[r].state == ASKING -> judge(other(request[r].from), r) }
	:: d_step {
		request[r].state != FREE && request[r].state != ASKING ->
		i = request[r].from;
		if
		:: is_awaited(r) && request[r].state == ACCEPTED ->
			connect(i, r);
			side[i].broken = !shares_connection(i);
			side[i].carried = true;
			side[other(i)].carried = side[other(i)].carried || shares_connection(i)
		:: is_awaited(r) && request[r].state == LATER -> side[i].state = WAITING
		:: is_awaited(r) && request[r].state == GONE -> end_session(i)
		:: else ->
			side[other(i)].broken = side[other(i)].broken ||
				(side[other(i)].state == CONNECTED &&
				 side[other(i)].serial == request[r].serial)
		fi;
		free_request(r)
	}
	od
}

proctype endpoint(bit s)
{
end_idle:
	do
	:: d_step { side[s].state == IDLE && (s || BOTH_SEND) -> draw_nonce(s); dial(s) }
	:: d_step { side[s].state == WAITING && hasty < HASTY -> hasty++; dial(s) }
	/* The other side may not hear of a break, until it sends. */
	:: d_step {
		side[s].state == CONNECTED && side[s].broken ->
		side[s].broken = false;
		side[s].state = WAITING
	}
	:: d_step {
		side[s].state == CONNECTED && !shares_connection(s) && (s || BOTH_SEND) &&
		!side[s].broken ->
		side[s].broken = true
	}
	:: d_step {
		mishaps < MISHAPS && side[s].state == CONNECTED && !side[s].broken ->
		mishaps++;
		side[s].broken = true
	}
	:: d_step {
		mishaps < MISHAPS && side[s].state == DIALLING -> mishaps++; side[s].state = WAITING
	}
	:: d_step {
		mishaps < MISHAPS && s && side[s].state != IDLE -> mishaps++; forget(s); side[s].life++
	}
	od
}

init {
	byte r;

	atomic {
		run endpoint(0);
		run endpoint(1);
		for (r : 0 .. REQUESTS - 1) {
			run network(r)
		}
	}
	do
	:: timeout ->
		if
		/* Their pauses may end together, or in either order. */
		:: d_step { side[0].state == WAITING && side[1].state == WAITING -> dial(0); dial(1) }
		:: d_step { side[0].state == WAITING && side[1].state != WAITING -> dial(0) }
		:: d_step { side[0].state != WAITING && side[1].state == WAITING -> dial(1) }
		:: else -> break
		fi;
		patient++;
		assert(patient <= 3 * (MISHAPS + 1))
	od;
	assert(side[0].state == CONNECTED && side[1].state == CONNECTED && shares_connection(0));
	assert(side[0].peer_nonce == side[1].nonce && side[1].peer_nonce == side[0].nonce)
}
