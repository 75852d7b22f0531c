/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How a session goes from lane to lane, as prov/proto/lane builds it. It starts with OPENED lanes,
 * each on a path of its own. Side 0 sends FRAMES frames and WRITES RDMA writes, and side 1 REPLIES
 * frames. A side that has no lane dials, if none is on its way. EXTRA more dials come at any time:
 * together with the peer's, or for a stripe or a better path. Any open lane may become the main
 * one, which covers every ranking of the paths.
 *
 * Up to BREAKS lanes fail, in any state. A lane that has failed may still deliver, and either side
 * may notice at any time; but only one that has sent in vain is sure to. So a voluntary move, a
 * dial that is given up and a stale request are all special cases of a break.
 *
 * What only may happen stops once "calm" is set. What must happen has then to deliver everything
 * and leave no record. A cursor counts frames of the stream and writes, and leaves out PATHS.
 */

#ifndef ROOM
#define ROOM 2
#endif
#if OPENED > BREAKS
#define LANES (OPENED + EXTRA)
#else
#define LANES (BREAKS + 1 + EXTRA)
#endif
#define NO_LANE 7

/* FAULT: each of these must make a check fail. */
#define NONE 0
#define RESUME_WITHOUT_CURSOR 1
#define CURSOR_BEFORE_END 2
#define FORGET_EARLY 3
#define RESEND_PATHS 4
#define NEW_LANE_UNTOLD 5
#define NO_ANSWER_FOR_UNKNOWN 6
#define ANSWER_FINAL 7
#define LATEST_CURSOR 8
#define REPEAT_WRITE 9

/* A lane's states. */
#define UNKNOWN 0
#define DIALLING 1
#define JOINING 2
#define OPEN 3
#define ENDING 4
#define ENDED 5
#define SETTLED 6

/* A record has five bits: one of these, and a cursor in which a write counts as WRITTEN. */
#define PLAIN 1
#define HAS_CURSOR 2
#define FINAL 3
#define WRITTEN 4
#define record(lane, kind, cursor) (((kind) | (cursor) << 2) << 5 * (lane))
#define kind_in(records, lane) ((records) >> 5 * (lane) & 3)
#define cursor_in(records, lane) ((records) >> 5 * (lane) + 2 & 7)

/* What travels. Below these is a PATHS, with the number of the lane that it says it is on. */
#define FRAME 8
#define WRITE 9

typedef End {
	unsigned state : 3;
	unsigned arrived : 3;
	unsigned sent : 3;
	unsigned peer_cursor : 3;
	bit has_cursor;
	bit owes_paths;
	bit doubted; /* no PATHS has come on it since another lane failed */
	bit asked; /* a request for this lane waits here */
	bit in_vain; /* it has sent to a side that no longer listens */
	byte finals /* a bit for each lane that the next PATHS answers with FINAL */
};

typedef Side {
	unsigned main : 3;
	unsigned next : 2;
	unsigned taken : 2;
	bit leftover
};

#define at(s, l) end[2 * (l) + (s)]
#define from(s, l) wire[2 * (l) + (s)]
#define other(s) ((s) ^ 1)
#define quota(s) ((s) -> REPLIES : FRAMES)
#define is_live(s, l) (at(s, l).state == JOINING || at(s, l).state == OPEN)
#define has_failed(l) (failed >> (l) & 1)
#define may_work(l) (!has_failed(l) || !calm)
/* An acceptor has no room until the dialler has taken its answer. */
#define has_room(s, l) (len(from(s, l)) < ROOM && at(other(s), l).state != DIALLING)

End end[2 * LANES];
Side side[2];
chan wire[2 * LANES] = [ROOM] of { byte, int };
byte live[2]; /* how many lanes a side has, or is dialling */
byte failed, lanes = OPENED, breaks, extra, writes_due = WRITES, writes_run;
bit calm;
hidden byte i, j, what, news, answered;
hidden int value, records;

inline put(s, l, kind, content)
{
	if
	:: at(other(s), l).state >= JOINING && at(other(s), l).state <= ENDING ->
		from(s, l) ! kind, content
	:: else -> at(s, l).in_vain = true
	fi
}

inline send_paths(s)
{
	records = 0;
	for (i : 0 .. LANES - 1) {
		if
		:: at(s, i).state >= (FAULT == CURSOR_BEFORE_END -> ENDING : ENDED) ->
			records = records | record(i, PLAIN + at(s, i).has_cursor, at(s, i).arrived)
		:: else
		fi
	}
	for (i : 0 .. LANES - 1) {
		if
		:: is_live(s, i) && at(s, i).owes_paths && has_room(s, i) ->
			value = (FAULT == NEW_LANE_UNTOLD && at(s, i).state == JOINING ->
				 0 : records);
			for (j : 0 .. LANES - 1) {
				value = value | (at(s, i).finals >> j & 1) * record(j, FINAL, 0)
			}
			put(s, i, i, value);
			at(s, i).owes_paths = false;
			at(s, i).finals = 0
		:: else
		fi
	}
	skip
}

inline tell(s, answers)
{
	for (j : 0 .. LANES - 1) {
		if
		:: is_live(s, j) ->
			at(s, j).owes_paths = true;
			at(s, j).finals = at(s, j).finals | answers
		:: else
		fi
	}
	skip
}

inline doubt(s)
{
	for (j : 0 .. LANES - 1) {
		at(s, j).doubted = at(s, j).state == OPEN
	}
	skip
}

inline join(s, l)
{
	at(s, l).state = JOINING;
	at(s, l).owes_paths = true
}

inline begin_end(s, l)
{
	failed = failed | 1 << l;
	live[s]--;
	at(s, l).state = (at(s, l).state == DIALLING -> UNKNOWN : ENDING);
	at(s, l).owes_paths = false;
	at(s, l).doubted = false;
	at(s, l).in_vain = false;
	at(s, l).finals = 0
}

inline forget(s, l)
{
	at(s, l).state = UNKNOWN;
	at(s, l).arrived = 0;
	at(s, l).sent = 0;
	at(s, l).peer_cursor = 0;
	at(s, l).has_cursor = false
}

inline settle(s, l)
{
	at(s, l).state = SETTLED;
	if
	:: at(s, l).sent >= WRITTEN && (at(s, l).peer_cursor < WRITTEN || FAULT == REPEAT_WRITE) ->
		writes_due++
	:: else
	fi;
	if
	:: side[s].main == l ->
		assert(at(s, l).peer_cursor % WRITTEN <= at(s, l).sent % WRITTEN);
		side[s].next = side[s].next - at(s, l).sent % WRITTEN +
			       at(s, l).peer_cursor % WRITTEN;
		side[s].main = NO_LANE
	:: else
	fi
}

inline read_record(s, k)
{
	if
	:: at(s, k).state != UNKNOWN && (!at(s, k).has_cursor || FAULT == LATEST_CURSOR) ->
		at(s, k).has_cursor = true;
		at(s, k).peer_cursor = cursor_in(value, k);
		doubt(s)
	:: else
	fi;
	if
	:: at(s, k).state == DIALLING -> begin_end(s, k); at(s, k).state = SETTLED; news = true
	:: is_live(s, k) -> begin_end(s, k); news = news || FAULT == CURSOR_BEFORE_END
	:: at(s, k).state == ENDED -> settle(s, k); news = news || kind_in(value, k) == PLAIN
	:: at(s, k).state == SETTLED && FAULT == LATEST_CURSOR -> settle(s, k)
	:: else
	fi;
	if
	:: at(s, k).state == SETTLED && (kind_in(value, k) != PLAIN || FAULT == FORGET_EARLY) ->
		forget(s, k);
		answered = answered | (kind_in(value, k) != FINAL) << k
	:: at(s, k).state == UNKNOWN && FAULT != NO_ANSWER_FOR_UNKNOWN ->
		answered = answered | (kind_in(value, k) != FINAL || FAULT == ANSWER_FINAL) << k
	:: else
	fi
}

inline take(s, l)
{
	from(other(s), l) ? what, value;
	if
	:: what == FRAME ->
		/* Once, and in order. */
		assert(value == side[s].taken);
		side[s].taken++;
		at(s, l).arrived++
	:: what == WRITE ->
		writes_run++;
		assert(writes_run <= WRITES);
		at(s, l).arrived = at(s, l).arrived + WRITTEN
	:: else ->
		assert(what == l);
		at(s, l).state = (at(s, l).state == JOINING -> OPEN : at(s, l).state);
		news = false;
		answered = 0;
		for (i : 0 .. LANES - 1) {
			if
			:: kind_in(value, i) -> read_record(s, i)
			:: else
			fi
		}
		at(s, l).doubted = false;
		if
		:: news || answered -> tell(s, answered)
		:: else
		fi
	fi;
	send_paths(s);
	send_paths(other(s))
}

inline dial(s)
{
	at(s, lanes).state = DIALLING;
	at(other(s), lanes).asked = true;
	live[s]++;
	lanes++
}

#define has_sent_in_vain(s, l) (at(s, l).state == DIALLING || len(from(s, l)) || \
				at(s, l).in_vain || at(s, l).owes_paths)

proctype lane_end(bit s; byte l)
{
end_idle:
	do
	:: d_step {
		at(s, l).state == UNKNOWN && at(s, l).asked && may_work(l) ->
		at(s, l).asked = false;
		live[s]++;
		join(s, l);
		send_paths(s)
	}
	/* The answer may outlive the acceptor's end. */
	:: d_step {
		at(s, l).state == DIALLING && !at(other(s), l).asked && may_work(l) ->
		join(s, l);
		send_paths(s);
		send_paths(other(s))
	}
	:: d_step {
		at(s, l).state >= JOINING && at(s, l).state <= ENDING && len(from(other(s), l)) &&
		may_work(l) ->
		take(s, l)
	}
	:: d_step {
		at(s, l).state >= DIALLING && at(s, l).state <= OPEN && has_failed(l) &&
		(!calm || has_sent_in_vain(s, l)) ->
		begin_end(s, l);
		send_paths(other(s))
	}
	/* LINK_BROKEN: nothing more arrives. */
	:: d_step {
		at(s, l).state == ENDING ->
		at(s, l).state = ENDED;
		side[s].leftover = FAULT == RESEND_PATHS && from(s, l) ?? [eval(l), _];
		do
		:: from(other(s), l) ? _, _ -> at(other(s), l).in_vain = is_live(other(s), l)
		:: empty(from(other(s), l)) -> break
		od;
		if
		:: at(s, l).has_cursor || FAULT == RESUME_WITHOUT_CURSOR -> settle(s, l)
		:: else
		fi;
		doubt(s);
		tell(s, 0);
		send_paths(s);
		send_paths(other(s))
	}
	:: d_step {
		(side[s].main == l || (side[s].main == NO_LANE && !at(s, l).doubted)) &&
		at(s, l).state == OPEN && side[s].next < quota(s) && has_room(s, l) ->
		side[s].main = l;
		put(s, l, (side[s].leftover -> NO_LANE : FRAME), side[s].next);
		side[s].next++;
		at(s, l).sent++
	}
	/* A write may be a stripe, on any lane. */
	:: d_step {
		!s && writes_due && at(s, l).state == OPEN && has_room(s, l) ->
		put(s, l, WRITE, 0);
		writes_due--;
		at(s, l).sent = at(s, l).sent + WRITTEN
	}
	:: d_step {
		s && !calm && breaks < BREAKS && l < lanes && !has_failed(l) ->
		breaks++;
		failed = failed | 1 << l
	}
	:: d_step { !l && !live[s] && failed == (1 << lanes) - 1 -> dial(s) }
	:: d_step { !l && !calm && extra < EXTRA -> extra++; dial(s) }
	od
}

init {
	byte k;

	atomic {
		for (k : 0 .. 2 * LANES - 1) {
			end[k].state = (k < 2 * OPENED -> OPEN : UNKNOWN);
			run lane_end(k % 2, k / 2)
		}
		live[0] = OPENED;
		live[1] = OPENED;
		k = 0
	}
	calm = true;
	/* A run that never ends is an acceptance cycle. */
accept_busy:
	timeout;
	d_step {
		assert(side[1].taken == FRAMES && side[0].taken == REPLIES && writes_run == WRITES);
		assert(live[0] && live[1]);
		for (i : 0 .. 2 * LANES - 1) {
			assert(end[i].state == UNKNOWN || end[i].state == OPEN ||
			       (end[i].state == JOINING && has_failed(i / 2)))
		}
		skip
	}
}
