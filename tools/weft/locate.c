/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the provider that belongs with this command, in a build directory or under any prefix. */
#include "weft/locate.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weft/output.h"

const char *locate_installed_directory(void)
{
	return PROVIDER_DIRECTORY;
}

static bool has_provider(const char *directory, size_t length)
{
	char *file = format_text("%.*s/" PROVIDER_FILE, (int)length, directory);
	bool found = !access(file, R_OK);

	free(file);
	return found;
}

static bool path_has_provider(const char *path)
{
	/* A leading '@' asks libfabric to keep the order of the directories. */
	for (path += *path == '@'; *path; path += *path == ':') {
		size_t length = strcspn(path, ":");

		if (length && has_provider(path, length))
			return true;
		path += length;
	}
	return false;
}

/* Frees the candidate. Returns its canonical name if it holds the provider. */
static char *try_directory(char *candidate)
{
	char *found = has_provider(candidate, strlen(candidate)) ? realpath(candidate, NULL) : NULL;

	free(candidate);
	return found;
}

/* Where the provider is if the whole installation has moved, and the command now lies in "home". */
static char *relocated_directory(const char *home)
{
	const char *from = COMMAND_DIRECTORY "/";
	const char *to = PROVIDER_DIRECTORY;
	size_t kept = strlen(home);
	size_t shared = 0;

	for (size_t i = 0; from[i] && from[i] == to[i]; i++)
		if (from[i] == '/')
			shared = i + 1;
	for (const char *rest = from + shared; *rest; rest++)
		if (*rest == '/' && rest[-1] != '/')
			while (kept && home[--kept] != '/')
				continue;
	return format_text("%.*s/%s", (int)kept, home, to + shared);
}

static char *own_directory(void)
{
	char *home = realpath("/proc/self/exe", NULL);
	char *slash = home ? strrchr(home, '/') : NULL;
	char *found = NULL;

	if (slash) {
		*slash = 0;
		found = try_directory(format_text("%s/.libs", home));
		if (!found)
			found = try_directory(relocated_directory(home));
	}
	free(home);
	return found ? found : try_directory(format_text("%s", PROVIDER_DIRECTORY));
}

char *locate_provider_path(void)
{
	const char *present = getenv("FI_PROVIDER_PATH");

	if (present && path_has_provider(present))
		return format_text("%s", present);

	char *directory = own_directory();

	if (!directory || !present || !*present)
		return directory;

	char *path = format_text("%s:%s", present, directory);

	free(directory);
	return path;
}
