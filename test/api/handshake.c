/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Changes, records and plays back the words of the handshake, on their way into each link. */
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#include "trouble.h"

/* As docs/protocol.md gives them. */
#define HELLO_SIZE 56
#define HELLO_KIND 2
#define HELLO_NONCE 8
#define HELLO_FLAGS 20
#define KIND_LANE 1
#define FLAG_SCOUT 1
#define ANSWER_SIZE 136
#define ANSWER_VERDICT 2
/* On TCP the words follow so many bytes. On shm they end a greeting, which has its own version. */
#define OPENING_HEAD 8
/* A record has its length first. This frame has a head, one listener and one record. */
#define RECORD_PREFIX 2
#define FRAME_PATHS 13
#define PATHS_SIZE (16 + 27 + 18)

/* Neither sees a scout or a refusal. */
static void (*_Atomic on_hello)(uint8_t *hello);
static void (*_Atomic on_acceptance)(uint8_t *answer);
static atomic_bool other_greeting, cut_socket;
static atomic_int paths_position = -1; /* of the byte to change in the next PATHS */

static int (*real_connect)(struct rdma_cm_id *id, struct rdma_conn_param *parameters);
static int (*real_accept)(struct rdma_cm_id *id, struct rdma_conn_param *parameters);

static void pass_words(uint8_t *words, bool hello)
{
	void (*hook)(uint8_t * words) = hello ? on_hello : on_acceptance;

	if (hook && !(hello ? words[HELLO_FLAGS] & FLAG_SCOUT : words[ANSWER_VERDICT]))
		hook(words);
}

static ssize_t send_greeting(int socket, const struct msghdr *message, int flags)
{
	uint8_t *bytes = message->msg_iov->iov_base;
	const struct cmsghdr *control = message->msg_control;
	size_t descriptors = control ? (control->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;

	if (other_greeting)
		bytes[0] = 99;
	if (descriptors)
		pass_words(bytes + message->msg_iov->iov_len - ANSWER_SIZE, descriptors == 2);
	return sendmsg(socket, message, flags);
}

static void change_paths(uint8_t *frame)
{
	int position = atomic_exchange(&paths_position, -1);

	if (position >= 0)
		frame[position] ^= 0x82;
}

static ssize_t send_opening(int socket, uint8_t *bytes, size_t length, int flags)
{
	if (length > OPENING_HEAD && !memcmp(bytes, "weft", 4))
		pass_words(bytes + OPENING_HEAD, length == OPENING_HEAD + HELLO_SIZE);
	else if (atomic_exchange(&cut_socket, false))
		shutdown(socket, SHUT_RDWR);
	else if (length == RECORD_PREFIX + PATHS_SIZE && bytes[RECORD_PREFIX] == FRAME_PATHS)
		change_paths(bytes + RECORD_PREFIX);
	return send(socket, bytes, length, flags);
}

static int call_manager(struct rdma_cm_id *id, struct rdma_conn_param parameters, bool hello)
{
	uint8_t words[UINT8_MAX];

	parameters.private_data =
		memcpy(words, parameters.private_data, parameters.private_data_len);
	pass_words(words, hello);
	return (hello ? real_connect : real_accept)(id, &parameters);
}

static int connect_by_manager(struct rdma_cm_id *id, struct rdma_conn_param *parameters)
{
	return call_manager(id, *parameters, true);
}

static int accept_by_manager(struct rdma_cm_id *id, struct rdma_conn_param *parameters)
{
	return call_manager(id, *parameters, false);
}

static void handshake_begin(void)
{
	trouble_begin();
	log_capture();
	real_connect = undiverted("rdma_connect");
	real_accept = undiverted("rdma_accept");
	divert("rdma_connect", connect_by_manager);
	divert("rdma_accept", accept_by_manager);
	if (on_shm())
		divert("sendmsg", send_greeting);
	else
		divert("send", send_opening);
}

static void check_kept_out(struct pair pair, int error)
{
	uint64_t word = 0;

	start(RECEIVE, pair.b, ANY, &word, 8, .context = &word);
	run_failing(error, SEND, pair, &(uint64_t){1}, 8);
	check_ok(fi_cancel(&pair.b->ep->fid, &word));
	await_error(pair.b->receive_cq, &word, FI_ECANCELED);
}

static void change_version(uint8_t *hello)
{
	hello[0] = 99;
}

api_test(handshake, another_wire_version_is_refused_by_name)
{
	handshake_begin();

	struct pair pair = pair_open(NULL);

	on_hello = change_version;
	check_kept_out(pair, EPROTO);
	check_log("wire version 99");
	check_log("use one release of weft");
	on_hello = NULL;
	if (on_shm()) {
		other_greeting = true;
		check_kept_out(pair, EPROTO);
		check_log("shared-memory version");
		other_greeting = false;
	}
	pair_settle(&pair);
}

static atomic_size_t position;

static void change_byte(uint8_t *words)
{
	words[position] ^= 0x80;
}

api_test(handshake, a_hello_that_is_changed_in_any_byte_is_refused)
{
	handshake_begin();

	struct pair pair = pair_open(NULL);

	on_hello = change_byte;
	for (position = HELLO_KIND; position < HELLO_SIZE; position += rounds_of(1, 9, 1, 1)) {
		in_case("byte %zu", (size_t)position);
		check_kept_out(pair, FI_EACCES);
	}
	on_hello = NULL;
	pair_settle(&pair);
}

api_test(handshake, an_acceptance_that_is_changed_in_any_byte_is_refused)
{
	handshake_begin();

	struct node *node = node_open(NULL);

	on_acceptance = change_byte;
	for (position = 0; position < ANSWER_SIZE; position += rounds_of(5, 31, 1, 1)) {
		struct pair pair = pair_join(node, node_open(NULL));

		in_case("byte %zu", (size_t)position);
		check_kept_out(pair, FI_EACCES);
		node_close(pair.b);
	}
	check_log("cannot prove");
}

static uint8_t recording[ANSWER_SIZE];
static atomic_size_t recorded_size;
static atomic_int playbacks;

static void record(uint8_t *words)
{
	memcpy(recording, words, recorded_size);
	playbacks = 0;
}

static void play_once(uint8_t *words)
{
	if (!playbacks++)
		memcpy(words, recording, recorded_size);
}

/* The dialler goes, and another comes at its very name. */
static struct pair replace_dialler(struct pair pair)
{
	uint16_t port = port_of(&pair.a->name);

	pair_settle(&pair);
	node_close(pair.a);
	return pair_join(node_open_at(port, (struct options){0}), pair.b);
}

/* Were it accepted, the dialler would take the acceptance for a forgery. */
api_test(handshake, a_recorded_hello_does_not_get_in)
{
	if (on_shm())
		cr_skip_test("nobody can listen in on shared memory");
	handshake_begin();
	recorded_size = HELLO_SIZE;
	on_hello = record;

	struct pair pair = replace_dialler(pair_open(NULL));

	/* By then the acceptor has given the old session up, and would take a new one. */
	poll_for(0.2);
	on_hello = play_once;
	pair_settle(&pair);
	check(playbacks > 1 && !log_has("cannot prove"));
}

api_test(handshake, a_recorded_acceptance_is_not_believed)
{
	handshake_begin();
	recorded_size = ANSWER_SIZE;
	on_acceptance = record;

	struct pair pair = replace_dialler(pair_open(NULL));

	on_acceptance = play_once;
	check_kept_out(pair, FI_EACCES);
	check_log("cannot prove");
}

static void change_lane(uint8_t *hello)
{
	if (hello[HELLO_KIND] == KIND_LANE)
		hello[HELLO_SIZE - 1] ^= 1;
}

static void break_and_send(struct pair pair, int error)
{
	cut_socket = true;
	run_failing(error, SEND, pair, NULL, 0, .flags = FI_DELIVERY_COMPLETE);
}

static struct pair open_for_lanes(void)
{
	if (!on_tcp())
		cr_skip_test("it takes a socket that the test can break");
	handshake_begin();

	struct pair pair = pair_open(NULL);

	pair_settle(&pair);
	return pair;
}

api_test(handshake, a_further_connection_needs_the_key_too)
{
	struct pair pair = open_for_lanes();

	break_and_send(pair, 0);
	on_hello = change_lane;
	break_and_send(pair, FI_ECONNRESET);
}

/* The first from each side, which its nonce tells apart. */
static uint8_t lane_recordings[2][HELLO_SIZE];
static atomic_bool replayed[2];

static int side_of(const uint8_t *hello)
{
	return lane_recordings[0][0] &&
	       memcmp(hello + HELLO_NONCE, lane_recordings[0] + HELLO_NONCE, 8) != 0;
}

static void record_or_replay_lane(uint8_t *hello)
{
	int side = side_of(hello);

	if (!lane_recordings[side][0])
		memcpy(lane_recordings[side], hello, HELLO_SIZE);
	else if (!atomic_exchange(&replayed[side], true))
		memcpy(hello, lane_recordings[side], HELLO_SIZE);
}

/* Were it accepted, the dialler would take the acceptance for a stranger's, and give up. */
api_test(handshake, a_recorded_hello_for_a_further_connection_does_not_get_in)
{
	struct pair pair = open_for_lanes();

	on_hello = record_or_replay_lane;
	while (!replayed[0] && !replayed[1])
		break_and_send(pair, 0);
	break_and_send(pair, 0);
}

api_test(handshake, news_of_lanes_that_is_changed_in_any_byte_ends_at_most_its_session)
{
	size_t failures = 0;

	node_close(open_for_lanes().b);
	for (int at = 1; at < PATHS_SIZE; at++) {
		struct pair pair = pair_open(NULL);

		in_case("byte %d", at);
		pair_settle(&pair);
		paths_position = at;
		cut_socket = true;
		start(SEND, pair.a, pair.to_b, NULL, 0, .flags = FI_DELIVERY_COMPLETE);
		failures += await_any(pair.a->send_cq).error != 0;
		check_equal(paths_position, -1);
		fixture_reset();
	}
	check(failures > 0);
	check_log("broke the protocol with a frame of type PATHS");
}
