/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Other users and other jobs are refused, with the reason. */
#include "trouble.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NOBODY 65534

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
	unsetenv("FI_WEFT_SECRET");
	log_capture();

	struct server server = server_meet(child, node_open(NULL));

	check_equal(server_echo(&server, 8, 1), FI_EACCES);
	check_log("this endpoint has none");
	check_log("FI_WEFT_AUTH_KEY");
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

static void with_secret(const char *secret, const char *key, int error)
{
	in_case("secret %s and key %s", secret, key);
	trouble_begin();
	unsetenv("FI_WEFT_AUTH_KEY");
	setenv("FI_WEFT_SECRET", secret, 1);
	if (*key)
		setenv("FI_WEFT_AUTH_KEY", key, 1);

	struct process *child = process_start(serve, 0);

	unsetenv("FI_WEFT_AUTH_KEY");
	setenv("FI_WEFT_SECRET", "mine", 1);

	struct server server = server_meet(child, open_with_key(*key ? key : NULL));

	check_equal(server_echo(&server, 8, 1), error);
	fixture_reset();
}

api_test(strangers, the_secret_guards_the_networks_of_endpoints_without_a_key)
{
	with_secret("mine", "", 0);
	with_secret("theirs", "", on_shm() ? 0 : FI_EACCES);
	with_secret("", "", on_shm() ? 0 : FI_EACCES);
	with_secret("theirs", "shared", 0);
}

static bool listens_on_tcp(struct node *node)
{
	int fd = socket(node->name.ss_family, SOCK_STREAM, 0);
	bool listens = !connect(fd, (struct sockaddr *)&node->name, node->name_size);

	close(fd);
	return listens;
}

static void check_default_links(struct process *parent, long listens)
{
	check_equal(listens_on_tcp(node_open(NULL)), listens);
	check(listens_on_tcp(open_with_key("a key")));
}

api_test(strangers, by_default_only_a_key_or_the_secret_opens_a_tcp_port)
{
	trouble_begin();
	unsetenv("FI_WEFT_LINKS");
	unsetenv("FI_WEFT_AUTH_KEY");
	unsetenv("FI_WEFT_SECRET");
	process_join(process_start(check_default_links, false));
	setenv("FI_WEFT_SECRET", "mine", 1);
	process_join(process_start(check_default_links, true));
}

api_test(strangers, a_program_may_keep_its_own_socket_at_a_fixed_port)
{
	trouble_begin();
	unsetenv("FI_WEFT_LINKS");

	struct node *first = node_open(NULL);
	struct sockaddr_storage name = first->name;
	int fd = socket(name.ss_family, SOCK_STREAM, 0);

	node_close(first);
	check_ok(bind(fd, (struct sockaddr *)&name, sizeof(name)) || listen(fd, 1));

	struct pair pair =
		pair_join(node_open(NULL), node_open_at(port_of(&name), (struct options){0}));

	pair_settle(&pair);
	close(fd);
}
