/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The verbs link's flow control, as prov/link/verbs builds it, with small constants.
 *
 * A hub has SPOKES connections. Connection c has the ends 2c, at the hub, and 2c + 1, at a node of
 * its own. Each node has one shared receive queue. Any step may be put off for any time, so every
 * slow reader and slow adapter is covered. No step can repeat for ever, so if every final state has
 * all messages delivered, every sender finishes. Numbers here run on from one queue pair to the
 * next.
 */

#ifndef WINDOW
#define WINDOW 2
#endif
#ifndef BUFFERS
#define BUFFERS 2
#endif
#define SIGNAL_INTERVAL 2
#define SEND_QUEUE 3
#define ENDS (2 * SPOKES)
#define NODES (SPOKES + 1)

#define other(e) ((e) ^ 1)
#define node_of(e) ((e) % 2 -> 1 + (e) / 2 : 0)
#define is_up(e) (!down[(e) / 2])

/* TRAFFIC */
#define ONE_WAY 0
#define TWO_WAY 1
#define PING_PONG 2
#define quota(e) (TRAFFIC == ONE_WAY && (e) % 2 == 0 -> 0 : MESSAGES)
#define has_turn(e) (TRAFFIC != PING_PONG || end[e].next_number < end[e].consumed + (e) % 2)

/* FAULT: each of these must make a check fail. */
#define NONE 0
#define NO_CREDIT_MESSAGE 1
#define NO_WINDOW 2
#define NO_SIGNALS 3
#define RESEND_UNCONFIRMED 4
#define NO_RESEND 5
#define FORGET_INLINE 6
#define POST_TWICE 7
#define IGNORE_QUEUE_DEPTH 8

#define CREDIT 255 /* in the place of a packet's number */
#define POSTED 0
#define FILLED 1
#define SPENT 2

typedef Request {
	byte number;
	byte consumed;
	byte next_to_post;
	bit signalled
};

typedef End {
	byte next_number;
	byte next_to_post;
	byte next_to_arrive; /* packets from here on are kept */
	byte peer_consumed;
	byte consumed;
	byte advertised;
	bit credit_due;
	byte unsignalled;
	byte posted;
	byte executed; /* of the posted requests, by the adapter */
	byte untaken;
	Request queue[SEND_QUEUE]
};

typedef Node {
	byte buffer[BUFFERS]
};

End end[ENDS];
Node node[NODES];
/* Receive completions: the end, the buffer, the packet's number and its credit. */
chan arrivals[NODES] = [BUFFERS] of { byte, byte, byte, byte };
bit down[SPOKES];
byte breaks;
hidden byte i, b, at, number, credit;

inline post(e, what)
{
	assert(end[e].posted < SEND_QUEUE);
	end[e].credit_due = false;
	end[e].advertised = end[e].consumed;
	end[e].unsignalled = (end[e].unsignalled + 1) % SIGNAL_INTERVAL;
	end[e].queue[end[e].posted].number = what;
	end[e].queue[end[e].posted].consumed = end[e].consumed;
	end[e].queue[end[e].posted].next_to_post = end[e].next_to_post;
	end[e].queue[end[e].posted].signalled = !end[e].unsignalled && FAULT != NO_SIGNALS;
	end[e].posted++
}

#define has_room(e) (is_up(e) && (end[e].posted < SEND_QUEUE || FAULT == IGNORE_QUEUE_DEPTH))

inline post_waiting(e)
{
	do
	:: has_room(e) && end[e].next_to_post < end[e].next_number ->
		assert(end[e].next_to_post >= end[e].next_to_arrive);
		end[e].next_to_post++;
		if
		:: FAULT == FORGET_INLINE -> end[e].next_to_arrive = end[e].next_to_post
		:: else
		fi;
		post(e, end[e].next_to_post - 1)
	:: has_room(e) && end[e].next_to_post == end[e].next_number && end[e].credit_due ->
		post(e, CREDIT)
	:: else -> break
	od;
	skip
}

inline retire_first(e)
{
	for (i : 1 .. SEND_QUEUE - 1) {
		end[e].queue[i - 1].number = end[e].queue[i].number;
		end[e].queue[i - 1].consumed = end[e].queue[i].consumed;
		end[e].queue[i - 1].next_to_post = end[e].queue[i].next_to_post;
		end[e].queue[i - 1].signalled = end[e].queue[i].signalled
	}
	end[e].queue[SEND_QUEUE - 1].number = 0;
	end[e].queue[SEND_QUEUE - 1].consumed = 0;
	end[e].queue[SEND_QUEUE - 1].next_to_post = 0;
	end[e].queue[SEND_QUEUE - 1].signalled = 0;
	end[e].posted--
}

/* The frames that did not arrive are committed again, on a connection with a whole window. */
inline replace(e)
{
	number = end[other(e)].consumed;
	assert(end[e].next_to_arrive <= number && number <= end[e].next_to_post);
	if
	:: FAULT == RESEND_UNCONFIRMED -> number = end[e].next_to_arrive
	:: FAULT == NO_RESEND -> number = end[e].next_to_post
	:: else
	fi;
	end[e].next_number = number;
	end[e].next_to_post = number;
	end[e].next_to_arrive = number;
	end[e].peer_consumed = number;
	end[e].advertised = end[e].consumed;
	end[e].credit_due = false
}

inline flush(e)
{
	do
	:: end[e].posted -> retire_first(e)
	:: else -> break
	od;
	end[e].executed = 0;
	end[e].unsignalled = 0
}

#define has_posted(n) (node[n].buffer[0] == POSTED || node[n].buffer[BUFFERS - 1] == POSTED)
#define has_spent(n) (node[n].buffer[0] == SPENT || node[n].buffer[BUFFERS - 1] == SPENT)
#define signal_at(e, k) (end[e].executed > k && end[e].queue[k].signalled)

proctype connection_end(byte e)
{
end_idle:
	do
	/* The protocol commits a frame. */
	:: d_step {
		is_up(e) && end[e].next_number < quota(e) && has_turn(e) &&
		(end[e].next_number - end[e].peer_consumed < WINDOW || FAULT == NO_WINDOW) ->
		end[e].next_number++;
		post_waiting(e)
	}
	/* The adapter runs a request. While the receiver is not ready, it retries. */
	:: d_step {
		end[e].executed < end[e].posted && has_posted(node_of(other(e))) ->
		at = node_of(other(e));
		b = (node[at].buffer[0] == POSTED -> 0 : BUFFERS - 1);
		node[at].buffer[b] = FILLED;
		assert(len(arrivals[at]) < BUFFERS);
		arrivals[at] ! other(e), b, end[e].queue[end[e].executed].number,
			end[e].queue[end[e].executed].consumed;
		end[other(e)].untaken++;
		end[e].executed++
	}
	/* A signalled completion finishes the requests before it, and frees their packets. */
	:: d_step {
		signal_at(e, 0) || signal_at(e, 1) || signal_at(e, 2) ->
		do
		:: b = end[e].queue[0].signalled;
			number = end[e].queue[0].next_to_post;
			retire_first(e);
			end[e].executed--;
			if
			:: b -> break
			:: else
			fi
		od;
		end[e].next_to_arrive = (FAULT == FORGET_INLINE -> end[e].next_to_arrive : number);
		post_waiting(e)
	}
	/* The queue pairs fail. What the adapter has run stays unconfirmed. */
	:: d_step {
		e % 2 && is_up(e) && breaks < BREAKS ->
		breaks++;
		down[e / 2] = true;
		flush(e);
		flush(other(e))
	}
	/* Once both ends have taken what arrived, they settle, and a new pair takes over. */
	:: d_step {
		e % 2 && !is_up(e) && !end[e].untaken && !end[other(e)].untaken ->
		down[e / 2] = false;
		replace(e);
		replace(other(e))
	}
	od
}

proctype reader(byte n)
{
end_idle:
	do
	:: d_step {
		nempty(arrivals[n]) ->
		arrivals[n] ? at, b, number, credit;
		assert(node[n].buffer[b] == FILLED);
		node[n].buffer[b] = SPENT;
		end[at].untaken--;
		assert(end[at].peer_consumed <= credit && credit <= end[at].next_number);
		end[at].peer_consumed = credit;
		if
		:: number != CREDIT ->
			/* Once, in order, and only what was sent. */
			assert(number == end[at].consumed && number < end[other(at)].next_number);
			assert(number - end[at].advertised < WINDOW);
			end[at].consumed++;
			end[at].credit_due = end[at].credit_due || (FAULT != NO_CREDIT_MESSAGE &&
				end[at].consumed - end[at].advertised >= (WINDOW + 1) / 2);
			post_waiting(at)
		:: else
		fi
	}
	/* Spent buffers are posted again, in a batch. */
	:: d_step {
		has_spent(n) ->
		for (b : 0 .. BUFFERS - 1) {
			if
			:: node[n].buffer[b] == SPENT ||
			   (FAULT == POST_TWICE && node[n].buffer[b] == FILLED) ->
				node[n].buffer[b] = POSTED
			:: else
			fi
		}
		skip
	}
	od
}

init {
	byte k;

	atomic {
		for (k : 0 .. ENDS - 1) {
			run connection_end(k)
		}
		for (k : 0 .. NODES - 1) {
			run reader(k)
		}
		k = 0
	}
	timeout;
	for (k : 0 .. ENDS - 1) {
		assert(end[other(k)].consumed == quota(k))
	}
}
