/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Other users, other jobs and other releases are refused, with the reason. */
#include "trouble.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#define NOBODY 65534
/* A greeting on shm begins with its own version, and ends with the hello in this many bytes. */
#define GREETING_WORDS 136
/* On TCP the hello follows so many. */
#define OPENING_WORDS 8
#define HELLO_SIZE 56

static void check_refused(struct pair pair, int error)
{
	struct region *region = region_new(pair.b, 8);
	uint64_t word = 1;

	start(RECEIVE, pair.b, ANY, region->memory, 8, .context = region);
	run_failing(error, SEND, pair, &word, 8);
	run_failing(error, WRITE, pair, &word, 8, .remote = region->remote);
	check_ok(fi_cancel(&pair.b->ep->fid, region));
	await_error(pair.b->receive_cq, region, FI_ECANCELED);
	check_filled(region->memory, 8, 0);
}

static const char *next_key;

static void give_key(struct fi_info *hints)
{
	hints->ep_attr->auth_key = (uint8_t *)strdup(next_key);
	hints->ep_attr->auth_key_size = strlen(next_key);
}

static struct node *open_with_key(const char *key)
{
	next_key = key;
	return node_open(&(struct options){.adjust = key ? give_key : NULL});
}

api_test(strangers, only_endpoints_with_the_same_auth_key_connect)
{
	trouble_begin();
	setenv("FI_WEFT_AUTH_KEY", "from the environment", 1);
	log_capture();

	struct node *node = open_with_key("one job");
	struct node *plain = open_with_key(NULL);

	check_refused(pair_join(open_with_key("one jot"), node), FI_EACCES);
	check_log("another auth key");
	check_refused(pair_join(plain, node), FI_EACCES);
	check(!log_has("one jo"));

	struct pair pairs[] = {pair_join(open_with_key("one job"), node),
			       pair_join(open_with_key("from the environment"), plain)};

	pair_settle(&pairs[0]);
	pair_settle(&pairs[1]);
}

api_test(strangers, a_process_without_a_key_cannot_reach_one_with)
{
	trouble_begin();

	struct process *child = process_start(serve, 0);

	unsetenv("FI_WEFT_AUTH_KEY");

	struct server server = server_meet(child, node_open(NULL));

	check_equal(server_echo(&server, 8, 1), FI_EACCES);
}

static void exchange(struct pair pair)
{
	void *room = buffer_new(RENDEZVOUS_SIZE);

	post(fi_recv(pair.a->ep, room, RENDEZVOUS_SIZE, NULL, pair.to_b, room));
	post(fi_send(pair.a->ep, buffer_patterned(RENDEZVOUS_SIZE, 1), RENDEZVOUS_SIZE, NULL,
		     pair.to_b, NULL));
	await(pair.a->receive_cq, room);
	await(pair.a->send_cq, NULL);
	check_pattern(room, RENDEZVOUS_SIZE, 1);
}

/* Both users call it, and both dial. */
static void meet_other_user(struct process *other)
{
	struct pair pair = {.a = node_open(NULL)};
	size_t mappings = holdings_now().mappings;

	pair.to_b = process_connect(other, pair.a);
	if (on_shm()) {
		run_failing(FI_EACCES, SEND, pair, NULL, 0);
		check_log("belongs to another user");
	} else {
		exchange(pair);
		check_equal(holdings_now().mappings, mappings);
	}
	process_meet(other);
}

static void be_another_user(struct process *parent, long unused)
{
	/* That user may be unable to read the provider. */
	log_capture();
	fi_freeinfo(info_get(NULL));

	int error = setresuid(NOBODY, NOBODY, NOBODY) ? errno : 0;

	check_ok(prctl(PR_SET_DUMPABLE, 1));
	process_tell(parent, &error, sizeof(error));
	if (!error)
		meet_other_user(parent);
}

api_test(strangers, another_user_on_this_host_is_left_to_the_next_link)
{
	if (geteuid())
		cr_skip_test("it takes root to be two users");
	if (!on_shm())
		setenv("FI_WEFT_LINKS", on_verbs() ? "shm,verbs" : "shm,tcp", 1);
	trouble_begin();
	log_capture();

	struct process *child = process_start(be_another_user, 0);
	int error;

	process_hear(child, &error, sizeof(error));
	if (error) {
		fixture_reset();
		cr_skip_test("cannot become another user: %s", strerror(error));
	}
	meet_other_user(child);
	process_join(child);
}

static _Atomic enum {
	NOTHING,
	WIRE,
	GREETING
} forgery;
static int (*real_connect)(struct rdma_cm_id *id, struct rdma_conn_param *parameters);

static ssize_t forge_greeting(int socket, const struct msghdr *message, int flags)
{
	uint8_t *bytes = message->msg_iov->iov_base;

	if (forgery)
		bytes[forgery == WIRE ? message->msg_iov->iov_len - GREETING_WORDS : 0] = 99;
	return sendmsg(socket, message, flags);
}

static ssize_t forge_opening(int socket, uint8_t *bytes, size_t length, int flags)
{
	if (forgery && length == OPENING_WORDS + HELLO_SIZE)
		bytes[OPENING_WORDS] = 99;
	return send(socket, bytes, length, flags);
}

static int forge_request(struct rdma_cm_id *id, struct rdma_conn_param *parameters)
{
	struct rdma_conn_param forged = *parameters;
	uint8_t bytes[UINT8_MAX];

	memcpy(bytes, forged.private_data, forged.private_data_len);
	if (forgery)
		bytes[0] = 99;
	forged.private_data = bytes;
	return real_connect(id, &forged);
}

api_test(strangers, another_wire_version_is_refused_by_name)
{
	trouble_begin();
	log_capture();
	real_connect = undiverted("rdma_connect");
	divert("rdma_connect", forge_request);
	divert("send", forge_opening);
	if (on_shm())
		divert("sendmsg", forge_greeting);

	struct pair pair = pair_open(NULL);

	forgery = WIRE;
	check_refused(pair, EPROTO);
	check_log("wire version 99");
	check_log("use one release of weft");
	if (on_shm()) {
		forgery = GREETING;
		check_refused(pair, EPROTO);
		check_log("shared-memory version");
	}
	forgery = NOTHING;
	pair_settle(&pair);
}
