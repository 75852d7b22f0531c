/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks every FI_WEFT_* variable, and those that were meant to be one. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/settings.h"
#include "trace/pmu_event.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/finding.h"
#include "weft/output.h"
#include "weft/suggestion.h"

#define TOPIC "settings"
#define PREFIX "FI_WEFT_"
/* A name without the prefix is taken for ours only if this few letters are wrong. */
#define STRAY_DISTANCE 2

static const struct setting *find_setting(const char *name)
{
	char variable[SETTING_TEXT_MAX];

	for (const struct setting *setting = setting_list; setting->name; setting++)
		if (!strcmp(setting_variable(setting, variable), name))
			return setting;
	return NULL;
}

/* "FI_WEFT_", in any case, or "WEFT_". The result is 0 for neither. */
static size_t prefix_length(const char *name)
{
	if (!strncasecmp(name, PREFIX, strlen(PREFIX)))
		return strlen(PREFIX);
	return strncmp(name, "WEFT_", strlen("WEFT_")) ? 0 : strlen("WEFT_");
}

static const struct setting *guess_setting(const char *name)
{
	size_t skipped = prefix_length(name);
	struct suggestion suggestion = {.typed = name + skipped};
	const struct setting *best = NULL;
	char variable[SETTING_TEXT_MAX];

	for (const struct setting *setting = setting_list; setting->name; setting++) {
		struct suggestion before = suggestion;

		suggestion_consider(&suggestion,
				    skipped ? setting->name : setting_variable(setting, variable));
		if (suggestion.best && (!before.best || suggestion.distance < before.distance))
			best = setting;
	}
	return skipped == strlen(PREFIX) || suggestion.distance <= (skipped ? 0 : STRAY_DISTANCE)
		       ? best
		       : NULL;
}

/* The value is not shown: it may be a secret. */
static bool check_unknown(const char *name)
{
	const struct setting *meant = guess_setting(name);
	char variable[SETTING_TEXT_MAX];

	if (!meant && prefix_length(name) != strlen(PREFIX))
		return false;

	char *remedy = meant ? format_text("rename it to %s", setting_variable(meant, variable))
			     : format_text("unset it; fi_weft(7) lists the settings");

	finding(FINDING_PROBLEM, TOPIC, remedy, "%s is not a setting, and has no effect", name);
	free(remedy);
	return true;
}

static bool check_events(const char *name, const char *list, bool counted)
{
	struct pmu_failure failure;
	struct pmu_event event;
	bool good = true;
	size_t length;

	for (const char *item; (item = pmu_list_next(&list, &length));) {
		if ((counted ? pmu_event_find : pmu_event_parse)(&event, item, length, &failure)) {
			finding(FINDING_PROBLEM, TOPIC, "name events from 'weft stat --list'",
				"%s: %s", name, counted ? failure.text : "an event is unknown");
			good = false;
		}
	}
	return good;
}

/* The tracer makes the directory if it is missing. */
static bool check_trace_directory(const char *name, const char *path)
{
	char *existing = format_text("%s", path);
	struct stat status;
	int error;

	while ((error = stat(existing, &status) ? errno : 0) == ENOENT &&
	       strcmp(existing, ".") != 0) {
		char *slash = strrchr(existing, '/');

		if (slash)
			slash[slash == existing] = 0;
		else
			memcpy(existing, ".", sizeof("."));
	}
	if (!error && !S_ISDIR(status.st_mode))
		error = ENOTDIR;
	if (!error && access(existing, W_OK | X_OK))
		error = errno;
	if (error)
		finding(FINDING_PROBLEM, TOPIC, "name a directory that you may write to",
			"%s: cannot write into '%s': %s", name, path, strerror(error));
	free(existing);
	return !error;
}

static bool check_traffic_class(const char *name, const char *value)
{
	uint64_t number;

	if (parse_size(value, &number) && number <= UINT8_MAX)
		return true;
	finding(FINDING_PROBLEM, TOPIC, "make it the DSCP times 4, plus 2 for ECN",
		"%s=%s is not a number from 0 to 255, so the default holds", name, value);
	return false;
}

static bool check_meaning(const char *name, const char *value)
{
	if (!strcmp(name, PREFIX "TRAFFIC_CLASS"))
		return check_traffic_class(name, value);
	if (!strcmp(name, PREFIX "TRACE"))
		return check_trace_directory(name, value);
	if (!strcmp(name, PREFIX "PMU_ALLOW"))
		return check_events(name, value, false);
	return strcmp(name, PREFIX "PMU") != 0 || check_events(name, value, true);
}

static bool is_blank(const char *value)
{
	return !value || !value[strspn(value, " \t\r\n")];
}

static void check_value(const struct setting *setting, const char *name, const char *value)
{
	char syntax[SETTING_TEXT_MAX];
	struct settings unused;

	if (is_blank(value)) {
		finding_ok(TOPIC, "%s is empty, so the default holds", name);
	} else if (!setting_parse(setting, value, &unused)) {
		char *remedy = format_text("make it %s", setting_syntax(setting, syntax));

		finding(FINDING_PROBLEM, TOPIC, remedy, "%s=%s is not understood, so %s holds",
			name, value, setting->fallback);
		free(remedy);
	} else if (!strcmp(name, PREFIX "AUTH_KEY") || !strcmp(name, PREFIX "SECRET")) {
		finding_ok(TOPIC, "%s is set", name);
	} else if (check_meaning(name, value)) {
		finding_ok(TOPIC, "%s=%s", name, value);
	}
}

/* As settings_load() does, but without its warnings: the findings say more. */
static void load_quietly(void)
{
	char variable[SETTING_TEXT_MAX];

	for (const struct setting *setting = setting_list; setting->name; setting++) {
		const char *value = getenv(setting_variable(setting, variable));

		if (is_blank(value) || !setting_parse(setting, value, &settings))
			setting_parse(setting, setting->fallback, &settings);
	}
}

void check_settings(void)
{
	bool any = false;

	load_quietly();
	for (char **entry = environ; *entry; entry++) {
		char *name = format_text("%.*s", (int)strcspn(*entry, "="), *entry);
		const struct setting *setting = find_setting(name);

		if (setting)
			check_value(setting, name, getenv(name));
		any |= setting || check_unknown(name);
		free(name);
	}
	if (!any)
		finding_ok(TOPIC, "no " PREFIX "* variable is set, so the defaults hold");
}

void check_exposure(bool rdma)
{
	if ((rdma || settings.links & SETTING_LINK_TCP) && !*settings.auth_key && !*settings.secret)
		finding(FINDING_WARNING, TOPIC,
			"start jobs with 'weft run', or set FI_WEFT_AUTH_KEY",
			"without a key, endpoints on this host are open to anyone on the fabric");
}
