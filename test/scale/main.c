/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Measures what weft needs for many addresses, peers, clients or messages. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "scale.h"

#define COUNT_MAX 100000000

static const struct {
	const char *name;
	bool (*measure)(size_t count);
} measurements[] = {
	{"addresses", measure_addresses},   {"unexpected", measure_unexpected},
	{"all-to-all", measure_all_to_all}, {"verbs-peers", measure_verbs_peers},
	{"churn", measure_churn},	    {"deaths", measure_deaths},
};

bool report(bool passed, const char *format, ...)
{
	va_list arguments;

	printf("%s %s: ", passed ? "ok" : "not ok", getenv("FI_WEFT_LINKS"));
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	fflush(stdout);
	return passed;
}

static void prepare(void)
{
	const char *link = getenv("WEFT_TEST_LINK"), *address = getenv("WEFT_TEST_ADDRESS");
	unsigned int id = getpid();
	struct rlimit limit;
	char own[32];

	/* No other program's endpoint can take a dead worker's name there. */
	snprintf(own, sizeof(own), "127.%u.%u.%u", 128 | (id >> 16 & 63), id >> 8 & 255, id & 255);
	setenv("FI_WEFT_LINKS", link ? link : "shm", 1);
	setenv("FI_WEFT_TIMEOUT", "600s", 1);
	setenv("IPATH_NO_BACKTRACE", "1", 1);
	/* A huge page would be counted whole at its first byte. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	sites_prepare(address ? address : own);
}

int main(int argc, char **argv)
{
	char *end = NULL;
	size_t count = argc == 3 ? strtoul(argv[2], &end, 10) : 0;

	for (size_t i = 0;
	     count >= 2 && count <= COUNT_MAX && !*end && i < ARRAY_SIZE(measurements); i++) {
		if (!strcmp(argv[1], measurements[i].name)) {
			prepare();
			return !measurements[i].measure(count);
		}
	}
	fprintf(stderr, "usage: %s MEASUREMENT COUNT\nCOUNT is 2 to %d, and MEASUREMENT is one of:",
		argv[0], COUNT_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(measurements); i++)
		fprintf(stderr, " %s", measurements[i].name);
	fputc('\n', stderr);
	return 2;
}
