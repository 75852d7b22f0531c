/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Where fi_getinfo() claims FI_REMOTE_COMM. It sends nothing. */
#include "namespace.h"

#define OWN "192.0.2.1"
#define OTHER "192.0.2.2"

enum outcome {
	REFUSED,
	UNCLAIMED,
	CLAIMED,
};

/* A host without RDMA, on which nothing gives a key. */
static void begin(const char *links)
{
	namespace_enter();
	shell("ip link add here type veth peer name there; ip address add " OWN "/24 dev here;"
	      "ip link set here up; ip link set there up");
	setenv("FI_WEFT_LINKS", links, 1);
	unsetenv("FI_WEFT_AUTH_KEY");
	unsetenv("FI_WEFT_SECRET");
	unsetenv("SLURM_STEP_NUM_NODES");
}

static enum outcome ask(const char *node, uint64_t flags, uint64_t caps, const char *key)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	hints->caps = FI_MSG | caps;
	hints->ep_attr->auth_key = key ? (uint8_t *)strdup(key) : NULL;
	hints->ep_attr->auth_key_size = key ? strlen(key) : 0;

	int error = fi_getinfo(API_VERSION, node, NULL, flags, hints, &info);

	fi_freeinfo(hints);
	if (error == -FI_ENODATA)
		return REFUSED;
	check_ok(error);

	uint64_t claim = info->caps & FI_REMOTE_COMM;

	for (struct fi_info *each = info; each; each = each->next) {
		check_equal(each->caps & FI_REMOTE_COMM, claim);
		check_equal(each->domain_attr->caps & FI_REMOTE_COMM, claim);
	}
	fi_freeinfo(info);
	return claim ? CLAIMED : UNCLAIMED;
}

static void check_claimed_but_on_loopback(const char *key)
{
	check_equal(ask(NULL, 0, 0, key), CLAIMED);
	check_equal(ask(OTHER, 0, FI_REMOTE_COMM, key), CLAIMED);
	check_equal(ask("127.0.0.1", FI_SOURCE, 0, key), UNCLAIMED);
}

api_test(remote_comm, without_rdma_it_takes_a_key)
{
	begin("shm,verbs,keyed-tcp");
	check_equal(ask(NULL, 0, 0, NULL), UNCLAIMED);
	check_equal(ask(OTHER, 0, FI_REMOTE_COMM, NULL), REFUSED);
	check_claimed_but_on_loopback("key");
}

api_test(remote_comm, the_users_secret_is_such_a_key)
{
	begin("shm,verbs,keyed-tcp");
	setenv("FI_WEFT_SECRET", "secret", 1);
	check_claimed_but_on_loopback(NULL);
}

api_test(remote_comm, tcp_by_name_needs_none)
{
	begin("tcp");
	check_claimed_but_on_loopback(NULL);
}

api_test(remote_comm, a_key_is_of_no_use_without_tcp)
{
	begin("shm,verbs");
	check_equal(ask(NULL, 0, 0, "key"), UNCLAIMED);
}

api_test(remote_comm, an_rdma_device_needs_no_key)
{
	if (!on_verbs())
		cr_skip_test("it needs an RDMA device");
	check_equal(ask(test_address(), FI_SOURCE, 0, NULL), CLAIMED);
}

api_test(remote_comm, whoever_demands_it_gets_it_on_a_lone_host_only)
{
	static const char *const sizes[][2] = {
		{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
		{"PMI_SIZE", "MPI_LOCALNRANKS"},
		{"SLURM_STEP_NUM_NODES", "SLURM_NTASKS"},
	};

	begin("shm,verbs,keyed-tcp");
	check_equal(ask(NULL, 0, FI_REMOTE_COMM, NULL), CLAIMED);
	check_equal(ask(OWN, 0, FI_REMOTE_COMM, NULL), CLAIMED);
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		in_case("%s", sizes[i][0]);
		setenv(sizes[i][1], "1", 1);
		setenv(sizes[i][0], "2", 1);
		check_equal(ask(NULL, 0, FI_REMOTE_COMM, NULL), REFUSED);
		check_equal(ask(NULL, 0, FI_REMOTE_COMM, "key"), CLAIMED);
		check_equal(ask(NULL, 0, 0, NULL), UNCLAIMED);
		setenv(sizes[i][0], "1", 1);
		check_equal(ask(NULL, 0, FI_REMOTE_COMM, NULL), CLAIMED);
	}
}
