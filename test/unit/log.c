/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/log. */
#include "base/log.h"

#include <errno.h>
#include <string.h>

#include "fake_fabric.h"
#include "unit.h"

Test(log, shows_warnings_on_one_harmless_line)
{
	capture_begin();
	log_info("not shown");
	log_alert("%s", "a\033[2Jb\nc%n");

	int error = log_error(-EIO, "code %d", 7);
	const char *text = capture_end();

	cr_assert_str_eq(text, "weft: a?[2Jb?c%n\nweft: code 7\n");
	cr_assert_eq(error, -EIO);
}

Test(log, names_errno_and_its_remedy)
{
	capture_begin();
	errno = EMFILE;

	int error = log_errno("open a socket");
	int kept = errno;

	errno = 0;

	int without_errno = log_errno("guess");

	cr_assert(strstr(capture_end(), "cannot open a socket: Too many open files; raise"));
	cr_assert(error == -EMFILE && kept == EMFILE);
	cr_assert_lt(without_errno, 0, "a failure never becomes a success");
}

Test(log, cuts_a_long_line)
{
	capture_begin();
	log_warn("%3000d", 1);

	const char *text = capture_end();

	cr_assert(strlen(text) < 1024 && text[strlen(text) - 1] == '\n');
}

Test(log, the_provider_shows_only_alerts_unless_libfabric_logs)
{
	log_attach(&fake_fabric.provider);
	capture_begin();
	log_warn("quiet");
	log_alert("loud");
	fake_fabric.logging = true;
	log_alert("logged");

	const char *text = capture_end();

	cr_assert_str_eq(text, "weft: loud\n");
	cr_assert_str_eq(fake_fabric.logged, "logged\n");
}
