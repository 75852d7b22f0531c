/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the kernel's lists of CPUs. */
#include "weft/stat/cpus.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "weft/output.h"

#define ONLINE_FILE "/sys/devices/system/cpu/online"
#define CPU_NUMBER_MAX (1 << 20)

/* Negative if there is none. */
static long take_number(const char **text)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return -1;

	long number = strtol(*text, &end, 10);

	*text = end;
	return number <= CPU_NUMBER_MAX ? number : -1;
}

static bool take_range(struct cpus *cpus, const char **text)
{
	long first = take_number(text);
	long last = first;

	if (**text == '-') {
		++*text;
		last = take_number(text);
	}
	if (first < 0 || last < first || (cpus->count && first <= cpus->numbers[cpus->count - 1]))
		return false;
	cpus->numbers = reallocate(cpus->numbers, cpus->count + (size_t)(last - first) + 1,
				   sizeof(*cpus->numbers));
	while (first <= last)
		cpus->numbers[cpus->count++] = (int)first++;
	return true;
}

bool cpus_parse(struct cpus *cpus, const char *text)
{
	struct cpus found = {0};

	for (; take_range(&found, &text); text++) {
		if (!*text || !strcmp(text, "\n")) {
			*cpus = found;
			return true;
		}
		if (*text != ',')
			break;
	}
	free(found.numbers);
	return false;
}

bool cpus_online(struct cpus *cpus)
{
	FILE *file = fopen(ONLINE_FILE, "re");
	char *line = NULL;
	size_t size = 0;

	if (!file) {
		notice("cannot read " ONLINE_FILE ": %s; mount /sys", strerror(errno));
		return false;
	}

	bool found = getline(&line, &size, file) > 0 && cpus_parse(cpus, line);

	if (!found)
		notice(ONLINE_FILE " holds no list of CPUs");
	free(line);
	fclose(file);
	return found;
}
