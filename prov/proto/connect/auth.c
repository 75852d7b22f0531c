/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Signs and checks hellos and acceptances with HMAC-SHA256, and spends each ticket once. */
#include "proto/connect/auth.h"

#include <stdlib.h>

#include <nettle/hmac.h>
#include <nettle/memops.h>

#include "base/random.h"
#include "base/settings.h"

/* A hello names its challenge by 16 bits, so only the latest so many are good. */
#define TICKETS (UINT16_MAX + 1)
#define REMEDY                                                                                     \
	"; start both under one user's \"weft run\" with one ~/.config/weft/secret, or give both " \
	"one auth_key or FI_WEFT_AUTH_KEY"

/* All that a hello's MAC covers. */
struct PACKED hello_text {
	char label;
	uint8_t link;
	struct address from;
	struct address to;
	struct challenge challenge;
	struct hello hello;
};

/* The hello's MAC stands for the hello, whose nonce and serial no other has. */
struct PACKED acceptance_text {
	char label;
	uint8_t hello_mac[MAC_SIZE];
	struct answer answer;
};

static void compute(struct iovec key, const void *text, size_t length, uint8_t *mac, size_t size)
{
	struct hmac_sha256_ctx context;

	hmac_sha256_set_key(&context, key.iov_len, key.iov_base);
	hmac_sha256_update(&context, length, text);
	hmac_sha256_digest(&context, size, mac);
}

static struct iovec bytes_of(const struct key *key)
{
	return (struct iovec){(void *)key->bytes, sizeof(key->bytes)};
}

struct key auth_choose_key(const struct station_attributes *attributes)
{
	static const char purpose[] = "weft handshake";
	struct iovec given = {(void *)attributes->auth_key, attributes->auth_key_size};
	struct key key = {.scope = KEY_EVERYWHERE};

	if (!given.iov_len)
		given = (struct iovec){(void *)settings.auth_key, strlen(settings.auth_key)};
	if (!given.iov_len) {
		given = (struct iovec){(void *)settings.secret, strlen(settings.secret)};
		key.scope = KEY_ON_NETWORKS;
	}
	if (!given.iov_len)
		return (struct key){.scope = KEY_NOWHERE};
	compute(given, purpose, strlen(purpose), key.bytes, sizeof(key.bytes));
	return key;
}

bool auth_applies(const struct key *key, const struct link_type *type)
{
	return key->scope >= (type->traits.local ? KEY_EVERYWHERE : KEY_ON_NETWORKS);
}

static void compute_hello(const struct key *key, struct hello_route route,
			  struct challenge challenge, const struct hello *hello, uint8_t *mac)
{
	struct hello_text text = {'H', route.type->kind, *route.from, *route.to, challenge, *hello};

	text.from.port = 0;
	memset(text.hello.mac, 0, sizeof(text.hello.mac));
	compute(bytes_of(key), &text, sizeof(text), mac, MAC_SIZE);
}

static bool hello_has_mac(const struct key *key, struct hello_route route,
			  struct challenge challenge, const struct hello *hello)
{
	uint8_t mac[MAC_SIZE];

	compute_hello(key, route, challenge, hello, mac);
	return memeql_sec(mac, hello->mac, sizeof(mac));
}

static void compute_acceptance(const struct key *key, const uint8_t *hello_mac,
			       const struct answer *answer, uint8_t *mac)
{
	struct acceptance_text text = {.label = 'A', .answer = *answer};

	memcpy(text.hello_mac, hello_mac, MAC_SIZE);
	memset(text.answer.mac, 0, sizeof(text.answer.mac));
	compute(bytes_of(key), &text, sizeof(text), mac, MAC_SIZE);
}

static bool is_keyed(const struct peer *peer)
{
	return auth_applies(&peer->engine->station->key, peer_link(peer));
}

/* On a local link nobody can listen in but the user, who could as well read the key. */
bool auth_lacks_challenge(const struct peer *peer)
{
	return is_keyed(peer) && peer_is_remote(peer) && !peer->session.proof.challenged;
}

void auth_take_challenge(struct peer *peer, const struct answer *answer)
{
	peer->session.proof.challenge = answer->scouted.challenge;
	peer->session.proof.challenged = true;
}

void auth_sign_hello(struct peer *peer, struct hello *hello)
{
	const struct station *station = peer->engine->station;
	struct proof *proof = &peer->session.proof;
	struct challenge challenge = {0};

	if (peer_is_remote(peer)) {
		challenge = proof->challenge;
		proof->challenged = false;
	}
	if (is_keyed(peer))
		hello->flags |= HELLO_KEYED;
	if (!is_keyed(peer) || hello->flags & HELLO_SCOUT)
		return;
	hello->ticket = (uint16_t)challenge.number;
	compute_hello(&station->key,
		      (struct hello_route){peer_link(peer), &station->address, &peer->address},
		      challenge, hello, hello->mac);
	memcpy(proof->mac, hello->mac, sizeof(proof->mac));
}

void auth_sign_lane(const struct key *key, struct hello_route route, struct hello *hello)
{
	if (!auth_applies(key, route.type))
		return;
	hello->flags |= HELLO_KEYED;
	compute_hello(key, route, (struct challenge){0}, hello, hello->mac);
}

bool auth_check_lane(const struct key *key, struct hello_route route, const struct hello *hello)
{
	if (!auth_applies(key, route.type))
		return !hello->flags;
	return hello->flags == HELLO_KEYED &&
	       hello_has_mac(key, route, (struct challenge){0}, hello);
}

bool auth_check_acceptance(const struct key *key, const struct link_type *type,
			   const uint8_t *hello_mac, const struct answer *answer)
{
	uint8_t mac[MAC_SIZE];

	if (!auth_applies(key, type))
		return true;
	compute_acceptance(key, hello_mac, answer, mac);
	return memeql_sec(mac, answer->mac, sizeof(mac));
}

/* Strangers can ask for any number of challenges, and each costs the same one bit. */
bool auth_issue_challenge(struct station *station, struct challenge *challenge)
{
	if (!station->tickets) {
		station->tickets = calloc(1, TICKETS / 8);
		station->challenge.salt = random_draw();
	}
	if (!station->tickets)
		return false;

	uint16_t ticket = (uint16_t)++station->challenge.number;

	station->tickets[ticket / 8] |= 1U << ticket % 8;
	*challenge = station->challenge;
	return true;
}

static bool spend(struct station *station, uint16_t ticket)
{
	if (!station->tickets || !(station->tickets[ticket / 8] & 1U << ticket % 8))
		return false;
	station->tickets[ticket / 8] &= ~(1U << ticket % 8);
	return true;
}

enum verdict auth_check_hello(struct station *station, const struct link_connreq *connreq,
			      const struct hello *hello, int *error)
{
	const struct link_type *type = connreq->type;
	bool keyed = auth_applies(&station->key, type);
	struct challenge challenge = {0};

	if (keyed != !!(hello->flags & HELLO_KEYED)) {
		*error = keyed ? EACCES : ENOKEY;
		return VERDICT_KEY;
	}
	if (hello->flags & HELLO_SCOUT)
		return VERDICT_CHALLENGE;
	if (!keyed)
		return VERDICT_ACCEPTED;
	if (!type->traits.local) {
		challenge = station->challenge;
		challenge.number -= (uint16_t)(challenge.number - hello->ticket);
	}
	if (!hello_has_mac(&station->key,
			   (struct hello_route){type, &connreq->from, &station->address}, challenge,
			   hello)) {
		*error = EKEYREJECTED;
		return VERDICT_KEY;
	}
	return type->traits.local || spend(station, hello->ticket) ? VERDICT_ACCEPTED
								   : VERDICT_CHALLENGE;
}

void auth_sign_acceptance(const struct key *key, const struct hello *hello, struct answer *answer)
{
	if (hello->flags & HELLO_KEYED)
		compute_acceptance(key, hello->mac, answer, answer->mac);
}

const char *auth_explain(int error, bool acceptor)
{
	if (error != EACCES && error != ENOKEY)
		return "it has another auth key or secret" REMEDY;
	return (error == EACCES) == acceptor
		       ? "it has no auth key or secret, and this endpoint has one" REMEDY
		       : "it has an auth key or secret, and this endpoint has none" REMEDY;
}
