/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* librdmacm's list of devices, in the wrong order that its version 44 can give them. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/service.h"
#include "link/verbs/device.h"
#include "pair.h"

typedef int comparison(const void *a, const void *b);

static bool misorders;

static int compare_plainly(const void *a, const void *b, void *compare)
{
	return (*(comparison **)compare)(a, b);
}

static int compare_wrongly(const void *a, const void *b, void *unused)
{
	return *(const uintptr_t *)a > *(const uintptr_t *)b ? -1 : 1;
}

__attribute__((visibility("default"))) void qsort(void *base, size_t nmemb, size_t size,
						  comparison *compar)
{
	qsort_r(base, nmemb, size,
		misorders && size == sizeof(void *) ? compare_wrongly : compare_plainly, &compar);
}

/* Removing a device takes until librdmacm has closed it. */
static void run(const char *command, bool forgets)
{
	pid_t child = start_command(command);
	int status;

	while (!waitpid(child, &status, forgets ? WNOHANG : 0)) {
		device_forget_removed();
		usleep(10000);
	}
	cr_assert_eq(status, 0);
}

static void check_opens_a_channel(void)
{
	struct rdma_event_channel *channel = device_open_channel();

	cr_assert_not_null(channel);
	device_close_channel(channel);
}

/* The device that the service thread lists has the highest address, and takes all others along. */
Test(removal_in_disorder, does_not_deadlock_librdmacm, .timeout = 120)
{
	if (geteuid() || !getenv("WEFT_TEST_ALONE") || !getenv("WEFT_RIG_INTERFACE"))
		cr_skip_test("it needs the rig to itself, as root");
	ibv_free_device_list(ibv_get_device_list(NULL));
	run("ip link add late type dummy && rdma link add rxe9 type rxe netdev late", false);
	misorders = true;
	check_opens_a_channel();
	device_forget_removed();
	run("rdma link delete rxe9 && ip link delete late", true);
	check_opens_a_channel();

	/* The next to come is then the only one that librdmacm lists. */
	misorders = false;
	run("ip link add late type dummy && rdma link add rxe9 type rxe netdev late", false);
	device_forget_removed();
	run("rdma link delete rxe9", true);
	check_opens_a_channel();

	/* The one that is held can still be removed. */
	run("rdma link add rxe9 type rxe netdev late", false);
	run("rdma link delete rxe0 && rdma link add rxe0 type rxe netdev $WEFT_RIG_INTERFACE",
	    true);
	run("rdma link delete rxe9 && ip link delete late", true);
	check_opens_a_channel();
	service_stop();
}
