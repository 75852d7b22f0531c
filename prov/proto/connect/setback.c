/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decides between another dial and the end of the session, and names the cause of an end. */
#include "proto/connect/setback.h"

#include "base/log.h"

#include "base/settings.h"
#include "proto/connect/auth.h"
#include "proto/connect/search.h"
#include "proto/connect/session.h"

/* A peer whose address is known beforehand may start a little after those who dial it. */
#define GRACE (2 * SECOND)
#define COUNTS_IN_TIMEOUT 16

void setback_give_up(struct peer *peer, int error, const char *reason)
{
	if (peer->session.peer_nonce && !peer_is_waited_for(peer) && error == FI_ECONNRESET)
		log_info("the session with %s has ended: %s", peer_name(peer).text, reason);
	else
		log_warn("cannot reach %s: %s", peer_name(peer).text, reason);
	session_end(peer, error);
}

/* Accepting a stale request begins a session that the other side knows nothing of. */
static bool is_unused(const struct peer *peer)
{
	return peer->tx.steps == peer->steps_before && list_empty(&peer->tx.replies) &&
	       !peer->heard && peer != peer->engine->call.partner;
}

void setback_on_refusal(struct peer *peer)
{
	const struct address *own = &peer->engine->station->address;
	bool local = address_is_loopback(&peer->address) || address_same_ip(own, &peer->address);

	if (peer->session.peer_nonce && is_unused(peer) && peer_has_requests(peer, REQUESTS_QUEUED))
		session_start_over(peer);
	else if (peer->session.peer_nonce)
		setback_give_up(peer, FI_ECONNRESET, "its endpoint has gone");
	else if (!session_is_call(peer) && clock_now() - peer->session.heard_at < GRACE)
		session_wait(peer);
	else if (local || search_leaves_host(peer))
		setback_give_up(peer, FI_ECONNREFUSED,
				"no endpoint listens there on a link that both allow");
	else
		setback_give_up(
			peer, FI_EHOSTUNREACH,
			"it is not on this host, and this endpoint has no link to others (it needs "
			"an RDMA device and verbs in FI_WEFT_LINKS, or tcp there, which "
			"\"weft run\" or an auth key also turns on)");
}

static uint64_t deadline(const struct peer *peer)
{
	return settings.timeout && settings.timeout < CLOCK_NEVER - peer->session.heard_at
		       ? session_silent_at(&peer->session, settings.timeout)
		       : CLOCK_NEVER;
}

static uint64_t count_interval(void)
{
	return settings.timeout ? min_size(SECOND, settings.timeout / COUNTS_IN_TIMEOUT + 1)
				: SECOND;
}

bool setback_count_silence(struct peer *peer, bool excused)
{
	struct session *session = &peer->session;
	uint64_t now = clock_now();
	uint64_t gap = now - max_size(session->heard_at, session->counted_at);
	uint64_t silence = excused ? 0 : min_size(gap, 2 * (count_interval() + BACKOFF_MAX));

	session->heard_at += gap - silence;
	session->counted_at = now;
	return now >= deadline(peer);
}

/* At round times, so that one pass over the timers serves all peers. */
uint64_t setback_next_count(const struct peer *peer)
{
	uint64_t interval = count_interval();

	return min_size(deadline(peer), (clock_now() / interval + 1) * interval);
}

void setback_time_out(struct peer *peer)
{
	setback_give_up(peer, FI_ETIMEDOUT, "it has not answered within FI_WEFT_TIMEOUT");
}

void setback_on_silence(struct peer *peer)
{
	if (setback_count_silence(peer, false))
		setback_time_out(peer);
	else
		session_wait(peer);
}

void setback_on_delay(struct peer *peer)
{
	peer->session.heard_at = clock_now();
	session_wait(peer);
}

void setback_on_failure(struct peer *peer, int error)
{
	if (error == -ECONNREFUSED)
		setback_on_refusal(peer);
	else if (is_path_failure(error))
		setback_on_silence(peer);
	else if (error == -EAGAIN)
		setback_on_delay(peer);
	else if (error == -EACCES && peer->session.search.errors[LINK_INLINED] == error)
		setback_give_up(
			peer, FI_EACCES,
			"it belongs to another user, so shared memory is closed to it, and no "
			"other link that both allow leads there");
	else
		setback_give_up(peer, -error, fi_strerror(-error));
}

/* MPI shows only the error's name, so the first refusal gets a line whatever the log level. */
void setback_on_wrong_key(struct peer *peer, int error)
{
	static atomic_flag told = ATOMIC_FLAG_INIT;
	struct session *session = &peer->session;

	if (error == EKEYREJECTED && peer_is_remote(peer) && !session->proof.refused) {
		session->proof.refused = true;
		session_wait(peer);

	} else {
		log_write(atomic_flag_test_and_set(&told) ? LOG_LEVEL_WARN : LOG_LEVEL_ALERT,
			  __func__, __LINE__, "cannot reach %s: %s", peer_name(peer).text,
			  auth_explain(error, false));
		session_end(peer, FI_EACCES);
	}
}
