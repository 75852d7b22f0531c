/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns figures into times and rates, and prints them. */
#include "weft/bench/report.h"

#include <inttypes.h>

#include "weft/json.h"
#include "weft/output.h"

struct rates {
	double microseconds;
	double millions;
	double gigabytes;
	double packets;
};

static struct rates rates_of(const struct result *result)
{
	double operations = (double)result->figures->operations;
	double nanoseconds = (double)result->figures->nanoseconds;

	return (struct rates){
		.microseconds = nanoseconds / operations / 1e3,
		.millions = operations / nanoseconds * 1e3,
		.gigabytes = operations * (double)result->size / nanoseconds,
		.packets = (double)result->figures->packets / operations,
	};
}

void report_row(const struct result *result)
{
	static bool headed;

	if (!headed) {
		print(stdout, "provider ");
		text_print(stdout, result->provider, 0);
		print(stdout, "\n%-14s%-9s%10s%12s%12s%10s%9s%s\n", "test", "regions", "bytes",
		      "operations", "us each", "M/s", "GB/s",
		      result->counted_packets ? "  packets each" : "");
		headed = true;
	}
	print(stdout, "%-14s%-9s%10" PRIu64, result->test, result->regions ? result->regions : "-",
	      result->size);
	if (result->figures) {
		struct rates rates = rates_of(result);

		print(stdout, "%12" PRIu64 "%12.3f%10.3f%9.3f", result->figures->operations,
		      rates.microseconds, rates.millions, rates.gigabytes);
		if (result->counted_packets)
			print(stdout, "%14.3f", rates.packets);
	} else {
		print(stdout, "  not offered");
	}
	print(stdout, "\n");
	(void)fflush(stdout);
}

void report_json(const struct result *result)
{
	struct json json = {.file = stdout};

	json_open_object(&json, NULL);
	json_text(&json, "provider", result->provider);
	json_text(&json, "test", result->test);
	json_text(&json, "regions", result->regions);
	json_unsigned(&json, "bytes", result->size);
	json_bool(&json, "offered", result->figures);
	if (result->figures) {
		struct rates rates = rates_of(result);

		json_unsigned(&json, "operations", result->figures->operations);
		json_real(&json, "microseconds", rates.microseconds, 6);
		json_real(&json, "millions_per_second", rates.millions, 6);
		json_real(&json, "gigabytes_per_second", rates.gigabytes, 6);
		if (result->counted_packets)
			json_real(&json, "packets", rates.packets, 4);
	}
	json_close_object(&json);
	(void)fflush(stdout);
}
