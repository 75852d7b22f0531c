/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The program's entry, the frame around each test, and checks that work in any thread. */
#include "fixture.h"

#include <glob.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include <criterion/options.h>

/* Ends a test that hangs inside a call, where no deadline of the fixture can see it. */
#define WATCHDOG_SECONDS 400
#define LONG_WATCHDOG_SECONDS 3600

static _Thread_local char current_case[200];
/* Criterion leaves a failed test by longjmp, which only the test's own thread may do. */
static _Thread_local bool in_test_thread;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

/* Criterion ignores the exit status of a test that has passed, so a report must end the test. */
#define HALT_ON_ERROR(hook)                                            \
	__attribute__((visibility("default"))) const char *hook(void); \
	const char *hook(void)                                         \
	{                                                              \
		return "halt_on_error=1";                              \
	}
HALT_ON_ERROR(__tsan_default_options)
HALT_ON_ERROR(__ubsan_default_options)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/*
 * libfabric's own verbs provider reads the kernel's symbol table twice in every process, which
 * takes longer than most tests.
 */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) FILE *fopen(const char *path, const char *mode)
{
	return fopen64(strcmp(path, "/proc/kallsyms") ? path : "/dev/null", mode);
}

static const char *setting(const char *name, const char *fallback)
{
	const char *value = getenv(name);

	return value && *value ? value : fallback;
}

static const char *test_link(void)
{
	return setting("WEFT_TEST_LINK", "shm");
}

bool on_shm(void)
{
	return !strcmp(test_link(), "shm");
}

bool on_verbs(void)
{
	return !strcmp(test_link(), "verbs");
}

bool on_tcp(void)
{
	return !strcmp(test_link(), "tcp");
}

bool long_forms(void)
{
	return !strcmp(setting("WEFT_TEST_LONG", "0"), "1");
}

const char *test_address(void)
{
	return setting("WEFT_TEST_ADDRESS", "127.0.0.1");
}

uint64_t random_seed(void)
{
	return strtoull(setting("WEFT_TEST_SEED", "1"), NULL, 0);
}

uint64_t random_next(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state ^ *state >> 32) * 0x9e3779b97f4a7c15ULL >> 11;
}

static double seconds_of(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double wall_seconds(void)
{
	return seconds_of(CLOCK_MONOTONIC);
}

double cpu_seconds(void)
{
	return seconds_of(CLOCK_PROCESS_CPUTIME_ID);
}

static uint64_t sum_files(const char *pattern)
{
	uint64_t sum = 0;
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *file = fopen(found.gl_pathv[i], "re");
		char text[32];

		check(file && fgets(text, sizeof(text), file));
		sum += strtoull(text, NULL, 10);
		fclose(file);
	}
	globfree(&found);
	return sum;
}

uint64_t sent_packets(void)
{
	/* The kernel answers from a copy until that is older than so many milliseconds. */
	uint64_t lifespan = sum_files("/sys/class/infiniband/*/ports/*/hw_counters/lifespan");

	usleep(lifespan * 2 * 1000);
	/* Soft-RoCE has the first counter, and adapters have the second. */
	return sum_files("/sys/class/infiniband/*/ports/*/hw_counters/sent_pkts") +
	       sum_files("/sys/class/infiniband/*/ports/*/counters/port_xmit_packets");
}

void in_case(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(current_case, sizeof(current_case), format, arguments);
	va_end(arguments);
}

void fail_at(const char *file, int line, const char *format, ...)
{
	const char *separator = current_case[0] ? "; case: " : "";
	va_list arguments;
	char text[600];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (in_test_thread)
		cr_assert_fail("%s:%d: %s%s%s", file, line, text, separator, current_case);
	fprintf(stderr, "%s:%d: %s%s%s\n", file, line, text, separator, current_case);
	abort();
}

void check_equal_at(const char *file, int line, const char *what, int64_t actual, int64_t expected)
{
	if (actual == expected)
		return;
	if (actual < 0 && actual > -4096)
		fail_at(file, line, "%s is %" PRId64 " (%s), not %" PRId64, what, actual,
			fi_strerror((int)-actual), expected);
	fail_at(file, line, "%s is %" PRId64 " (%#" PRIx64 "), not %" PRId64 " (%#" PRIx64 ")",
		what, actual, actual, expected, expected);
}

void fixture_begin(void)
{
	in_test_thread = true;
	alarm(long_forms() ? LONG_WATCHDOG_SECONDS : WATCHDOG_SECONDS);
}

void fixture_reset(void)
{
	processes_kill();
	nodes_close();
	buffers_free();
}

void fixture_end(void)
{
	in_case("the end of the test");
	fixture_reset();
	if (__lsan_do_recoverable_leak_check && __lsan_do_recoverable_leak_check())
		fail("memory has leaked");
}

/* Criterion starts each test by finding this symbol in a new process. */
__attribute__((visibility("default"))) int main(int argc, char **argv)
{
	const char *link = test_link();
	struct criterion_test_set *tests;
	bool passed = true;

	if (process_run_child(argc, argv))
		return 0;
	if (!on_shm() && !on_verbs() && !on_tcp()) {
		fprintf(stderr, "WEFT_TEST_LINK is \"%s\": use shm, verbs or tcp\n", link);
		return 2;
	}
	setenv("FI_WEFT_LINKS", link, 1);
	/* The PSM libraries that libfabric may load would leave a file for each crash. */
	setenv("IPATH_NO_BACKTRACE", "1", 1);
	setenv("HFI_NO_BACKTRACE", "1", 1);
	/* libfabric's own provider would make a hundred queue pairs in each test, to probe them. */
	if (!getenv("WEFT_TEST_PROVIDER"))
		setenv("FI_VERBS_DEVICE_NAME", "none", 1);
	setenv("FI_PROVIDER", setting("WEFT_TEST_PROVIDER", "weft"), 1);

	tests = criterion_initialize();
	if (criterion_handle_args(argc, argv, true)) {
		/* Some tests count the port's packets, and the port is shared. */
		if (on_verbs())
			criterion_options.jobs = 1;
		passed = criterion_run_all_tests(tests);
	}
	criterion_finalize(tests);
	return !passed;
}
