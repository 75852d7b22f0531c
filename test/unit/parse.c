/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/parse: values as people type them, and what must not be guessed at. */
#include "base/parse.h"

#include "unit.h"

#define REFUSED 777 /* the output keeps this */

struct example {
	const char *text;
	uint64_t value;
};

static void check(bool (*parse)(const char *, uint64_t *), const struct example *examples)
{
	for (; examples->text; examples++) {
		uint64_t value = REFUSED;
		bool valid = parse(examples->text, &value);

		cr_expect(valid == (examples->value != REFUSED) && value == examples->value,
			  "'%s' gave %llu", examples->text, (unsigned long long)value);
	}
}

Test(parse, sizes)
{
	check(parse_size, (struct example[]){{"0", 0},
					     {"4096", 4096},
					     {"010", 10},
					     {"0x1000", 4096},
					     {"0X1b", 27},
					     {"64k", 64 * KIB},
					     {"64 KiB", 64 * KIB},
					     {" 2G\r\n", 2 * GIB},
					     {"1.5mb", 1536 * KIB},
					     {".5K", 512},
					     {"1T", KIB * GIB},
					     {"8 bytes", 8},
					     {"18446744073709551615", UINT64_MAX},
					     {"18446744073709551616", REFUSED},
					     {"16777216T", REFUSED},
					     {"", REFUSED},
					     {"K", REFUSED},
					     {"-1", REFUSED},
					     {"1,5M", REFUSED},
					     {"1,024", REFUSED},
					     {"1 024", REFUSED},
					     {"1.024", REFUSED},
					     {"1e6", REFUSED},
					     {"1K2", REFUSED},
					     {"1.2.3", REFUSED},
					     {"0x", REFUSED},
					     {"5s", REFUSED},
					     {0}});
}

Test(parse, durations)
{
	check(parse_duration, (struct example[]){{"30", 30 * SECOND},
						 {"30S", 30 * SECOND},
						 {"1.5 s", 1500 * MILLISECOND},
						 {"0.1", 100 * MILLISECOND},
						 {"500ms", 500 * MILLISECOND},
						 {"500 msec", 500 * MILLISECOND},
						 {"20us", 20 * MICROSECOND},
						 {"20\u00b5s", 20 * MICROSECOND},
						 {"10 secs", 10 * SECOND},
						 {"2m", 120 * SECOND},
						 {"2 minutes", 120 * SECOND},
						 {"1h", 3600 * SECOND},
						 {"2 hours", 7200 * SECOND},
						 {"0", 0},
						 {"-1", REFUSED},
						 {"1m30s", REFUSED},
						 {"1:30", REFUSED},
						 {"0,5", REFUSED},
						 {"99999999999h", REFUSED},
						 {"soon", REFUSED},
						 {"nan", REFUSED},
						 {0}});
}

static bool parse_truth(const char *text, uint64_t *value)
{
	bool truth;

	if (!parse_bool(text, &truth))
		return false;
	*value = truth;
	return true;
}

Test(parse, truths)
{
	check(parse_truth, (struct example[]){{"yes", 1},
					      {"Y", 1},
					      {"TRUE", 1},
					      {" on\r", 1},
					      {"1", 1},
					      {"No", 0},
					      {"n", 0},
					      {"False", 0},
					      {"OFF", 0},
					      {"0", 0},
					      {"", REFUSED},
					      {"2", REFUSED},
					      {"ye", REFUSED},
					      {"yes no", REFUSED},
					      {0}});
}

static bool parse_link(const char *text, uint64_t *value)
{
	return parse_choice(text, "shm|verbs", value);
}

static bool parse_links(const char *text, uint64_t *value)
{
	return parse_choices(text, "shm|verbs", value);
}

Test(parse, choices)
{
	check(parse_link, (struct example[]){{"shm", 0},
					     {" VERBS ", 1},
					     {"verb", REFUSED},
					     {"shm|verbs", REFUSED},
					     {"shm,verbs", REFUSED},
					     {"", REFUSED},
					     {0}});
	check(parse_links, (struct example[]){{"shm", 1},
					      {"Verbs,", 2},
					      {"verbs, shm", 3},
					      {"shm verbs", 3},
					      {"shm;verbs", 3},
					      {"shm|verbs", 3},
					      {"shm,shm", 1},
					      {",", REFUSED},
					      {"shm,tcp", REFUSED},
					      {"^shm", REFUSED},
					      {0}});
}

Test(parse, provider_filters)
{
	cr_assert(filter_admits("weft", "weft"));
	cr_assert(filter_admits("tcp,WEFT", "weft"));
	cr_assert(filter_admits("^tcp,shm", "weft"));
	cr_assert_not(filter_admits("^tcp,weft", "weft"));
	cr_assert_not(filter_admits("weft2,tcp", "weft"));
	cr_assert_not(filter_admits(",", "weft"));
}
