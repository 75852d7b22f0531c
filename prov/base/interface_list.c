/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Matches names against a list's patterns. */
#include "base/interface_list.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"
#define PATTERN_MAX 128

bool interface_list_includes(const char *list)
{
	list += strspn(list, SEPARATORS);
	return *list && *list != '^';
}

bool interface_is_allowed(const char *list, const char *interface, const char *device,
			  unsigned int port)
{
	char pattern[PATTERN_MAX];
	char device_port[PATTERN_MAX];

	(void)snprintf(device_port, sizeof(device_port), "%s:%u", device ? device : "", port);
	for (const char *rest = list; *(rest += strspn(rest, "^" SEPARATORS));) {
		size_t length = strcspn(rest, SEPARATORS);

		(void)snprintf(pattern, sizeof(pattern), "%.*s", (int)length, rest);
		if (!fnmatch(pattern, interface, FNM_CASEFOLD) ||
		    (device && (!fnmatch(pattern, device, FNM_CASEFOLD) ||
				!fnmatch(pattern, device_port, FNM_CASEFOLD))))
			return interface_list_includes(list);
		rest += length;
	}
	return !interface_list_includes(list);
}
