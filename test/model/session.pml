/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How two endpoints begin a session over verbs or TCP and get it new lanes, as prov/proto/connect
 * builds it. What the lanes carry is in lanes.pml. One or both sides have something to send. Up to
 * MISHAPS times a lane breaks, a dial times out and leaves its request behind, or side 1 restarts.
 * A scout changes nothing at the acceptor, so here it is part of its dial's delay.
 *
 * A side that has no lane dials again at any time, up to HASTY times; after that only when nothing
 * else can happen, and such dials must stay few. So every run ends, and it must end with one
 * session and a lane that both sides have.
 */

/* Room for the requests that are out at once. A search that needs more fails. */
#define REQUESTS (2 * MISHAPS + 1)
#define other(s) ((s) ^ 1)

/* FAULT: each of these must make a check fail. */
#define NONE 0
#define BOTH_REFUSE 1
#define TRUST_NEW_NONCE 2
#define JOIN_ANY 3
#define NO_DOUBT 4
#define KEEP_NONCE 5

mtype = { FREE, ASKING, ACCEPTED, LATER, GONE };

/* A lane is a bit, which no request and no side has when it is dialled. */
typedef Side {
	byte nonce; /* 0 without a session */
	byte peer_nonce;
	byte dial; /* the lane whose answer it awaits */
	byte lanes;
	byte broken; /* lanes whose LINK_BROKEN is on its way */
	bit carried; /* a frame of the session has moved */
	byte life;   /* its restarts */
	byte peer_life
};

typedef Request {
	mtype state = FREE;
	bit from;
	byte nonce;
	byte peer_nonce; /* 0 in a NEW, and not in a LANE */
	byte lane;
	byte life
};

Side side[2];
Request request[REQUESTS];
byte nonces, mishaps, hasty, patient;
hidden byte i, used;

#define lowest(lanes) ((lanes) & -(lanes))
#define is_waiting(s) (side[s].nonce && !side[s].dial && !side[s].lanes)
#define is_awaited(r) (side[request[r].from].dial == request[r].lane)
#define dead_lanes(s) (side[s].lanes & ~(side[other(s)].lanes | side[other(s)].dial))

/* Nonces are random: of two sides, either may have the greater. */
inline draw_nonce(s)
{
	nonces++;
	side[s].nonce = (nonces % 2 == GREATER -> 100 + nonces : nonces);
	side[s].nonce = (FAULT == KEEP_NONCE -> 1 + s : side[s].nonce)
}

inline free_request(r)
{
	request[r].state = FREE;
	request[r].from = 0;
	request[r].nonce = 0;
	request[r].peer_nonce = 0;
	request[r].lane = 0;
	request[r].life = 0
}

inline dial_lane(s)
{
	used = side[0].lanes | side[1].lanes;
	for (i : 0 .. REQUESTS - 1) {
		used = used | request[i].lane
	}
	i = 0;
	do
	:: request[i].state != FREE -> i++
	:: else -> break
	od;
	side[s].dial = ~used & (used + 1);
	request[i].state = ASKING;
	request[i].from = s;
	request[i].nonce = side[s].nonce;
	request[i].peer_nonce = side[s].peer_nonce;
	request[i].lane = side[s].dial;
	request[i].life = side[s].life
}

inline forget(s)
{
	side[s].nonce = 0;
	side[s].peer_nonce = 0;
	side[s].dial = 0;
	side[s].lanes = 0;
	side[s].broken = 0;
	side[s].carried = false;
	side[s].peer_life = 0
}

/* Ending a session that has carried frames loses messages, so its other process must have gone. */
inline end_session(s)
{
	assert(!side[s].carried || side[s].peer_life != side[other(s)].life);
	forget(s)
}

/* Its record goes on the other lanes, and breaks those that are dead. */
inline end_first(s, among)
{
	side[s].lanes = side[s].lanes & ~lowest(among);
	side[s].broken = side[s].broken & side[s].lanes | dead_lanes(s)
}

inline join(s, r)
{
	/* What was meant for one process never reaches its successor. */
	assert(!side[s].peer_nonce || side[s].peer_life == request[r].life);
	/* The session has begun, so a NEW of this side's is given up. */
	side[s].dial = (side[s].peer_nonce && side[s].dial != request[r].lane -> side[s].dial : 0);
	side[s].peer_nonce = request[r].nonce;
	side[s].peer_life = request[r].life;
	side[s].lanes = side[s].lanes | request[r].lane;
	side[s].broken = side[s].broken | dead_lanes(s)
}

inline accept(s, r)
{
	if
	:: !side[s].nonce -> draw_nonce(s)
	:: else
	fi;
	join(s, r);
	request[r].state = ACCEPTED;
	request[r].nonce = side[s].nonce;
	request[r].life = side[s].life
}

#define is_new(r) (!request[r].peer_nonce)
#define is_stranger(s, r) (side[s].peer_nonce && side[s].peer_nonce != request[r].nonce)
#define is_known(s, r) (side[s].nonce == request[r].peer_nonce && !is_stranger(s, r))
#define keeps_dial(s, r) (side[s].dial && !side[s].peer_nonce && \
			  (side[s].nonce > request[r].nonce || FAULT == BOTH_REFUSE))

inline judge(s, r)
{
	if
	:: FAULT == TRUST_NEW_NONCE && is_new(r) && is_stranger(s, r) -> end_session(s)
	:: else
	fi;
	if
	:: !is_new(r) && !is_known(s, r) && FAULT != JOIN_ANY -> request[r].state = GONE
	:: is_new(r) && is_stranger(s, r) ->
		if
		:: FAULT != NO_DOUBT -> end_first(s, side[s].lanes)
		:: else
		fi;
		request[r].state = LATER
	:: is_new(r) && keeps_dial(s, r) -> request[r].state = LATER
	:: else -> accept(s, r)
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
			join(i, r);
			used = side[other(i)].lanes & request[r].lane;
			side[i].carried = true;
			side[other(i)].carried = side[other(i)].carried || used
		:: is_awaited(r) && request[r].state == LATER -> side[i].dial = 0
		:: is_awaited(r) && request[r].state == GONE -> end_session(i)
		/* Whoever waits for the lost ready-to-use times out. */
		:: else ->
			side[other(i)].broken = side[other(i)].broken |
						side[other(i)].lanes & request[r].lane
		fi;
		free_request(r)
	}
	od
}

proctype endpoint(bit s)
{
end_idle:
	do
	:: d_step { !side[s].nonce && (s || BOTH_SEND) -> draw_nonce(s); dial_lane(s) }
	:: d_step { is_waiting(s) && hasty < HASTY -> hasty++; dial_lane(s) }
	:: d_step { side[s].broken -> end_first(s, side[s].broken) }
	/* The other side may not hear of a break, until it sends. */
	:: d_step {
		dead_lanes(s) && !side[s].broken && (s || BOTH_SEND) -> end_first(s, dead_lanes(s))
	}
	:: d_step { mishaps < MISHAPS && side[s].lanes -> mishaps++; end_first(s, side[s].lanes) }
	:: d_step { mishaps < MISHAPS && side[s].dial -> mishaps++; side[s].dial = 0 }
	:: d_step { mishaps < MISHAPS && s && side[s].nonce -> mishaps++; forget(s); side[s].life++ }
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
		:: d_step { is_waiting(0) && is_waiting(1) -> dial_lane(0); dial_lane(1) }
		:: d_step { is_waiting(0) && !is_waiting(1) -> dial_lane(0) }
		:: d_step { !is_waiting(0) && is_waiting(1) -> dial_lane(1) }
		:: else -> break
		fi;
		patient++;
		assert(patient <= 3 * (MISHAPS + 1))
	od;
	assert(side[0].lanes & side[1].lanes);
	assert(side[0].peer_nonce == side[1].nonce && side[1].peer_nonce == side[0].nonce)
}
