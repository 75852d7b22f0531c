/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How two commands meet over TCP. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/clock.h"
#include "weft/oob.h"

/* Without the deadline, the kernel tries for two minutes. */
Test(oob, a_host_that_drops_packets_is_given_up_at_the_deadline, .init = cr_redirect_stderr)
{
	struct sockaddr_in name = {.sin_family = AF_INET,
				   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t length = sizeof(name);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	struct oob first, second;

	cr_assert(!bind(listener, (struct sockaddr *)&name, length) && !listen(listener, 0) &&
		  !getsockname(listener, (struct sockaddr *)&name, &length));
	/* This fills the backlog. */
	cr_assert(oob_connect(&first, "127.0.0.1", ntohs(name.sin_port), CLOCK_NEVER));
	alarm(60);
	cr_assert_not(oob_connect(&second, "127.0.0.1", ntohs(name.sin_port),
				  clock_now() + 100 * MILLISECOND));
}
