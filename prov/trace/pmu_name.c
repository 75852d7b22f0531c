/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns the names of events into encodings, under the allow-list. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "trace/pmu_event.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct generic_event {
	const char *name;
	uint32_t type;
	uint64_t config;
	const char *alias;
} generic_events[] = {
	{"cycles", HARDWARE(CPU_CYCLES), "cpu-cycles"},
	{"instructions", HARDWARE(INSTRUCTIONS), ""},
	{"ref-cycles", HARDWARE(REF_CPU_CYCLES), ""},
	{"cache-references", HARDWARE(CACHE_REFERENCES), ""},
	{"cache-misses", HARDWARE(CACHE_MISSES), ""},
	{"branches", HARDWARE(BRANCH_INSTRUCTIONS), "branch-instructions"},
	{"branch-misses", HARDWARE(BRANCH_MISSES), ""},
	{"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), ""},
	{"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), ""},
	{"task-clock", SOFTWARE(TASK_CLOCK), ""},
	{"cpu-clock", SOFTWARE(CPU_CLOCK), ""},
	{"context-switches", SOFTWARE(CONTEXT_SWITCHES), "cs"},
	{"cpu-migrations", SOFTWARE(CPU_MIGRATIONS), "migrations"},
	{"page-faults", SOFTWARE(PAGE_FAULTS), "faults"},
	{"minor-faults", SOFTWARE(PAGE_FAULTS_MIN), ""},
	{"major-faults", SOFTWARE(PAGE_FAULTS_MAJ), ""},
};

const char *pmu_generic_name(size_t index)
{
	return index < ARRAY_SIZE(generic_events) ? generic_events[index].name : NULL;
}

const char *pmu_list_next(const char **list, size_t *length)
{
	static const char separators[] = ", \t\r\n";
	const char *item = *list + strspn(*list, separators);

	*length = strcspn(item, separators);
	*list = item + *length;
	return *length ? item : NULL;
}

static bool is_named(const char *known, const char *text, size_t length)
{
	return length && strlen(known) == length && !strncasecmp(known, text, length);
}

/* A generic name, or "r" and a raw code in hexadecimal. */
static bool encode_base(const char *name, size_t length, struct pmu_encoding *encoding)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		const struct generic_event *generic = &generic_events[i];

		if (is_named(generic->name, name, length) ||
		    is_named(generic->alias, name, length)) {
			*encoding =
				(struct pmu_encoding){generic->type, .config = {generic->config}};
			return true;
		}
	}
	if (name[0] != 'r' || length < 2 || length > 17 ||
	    strspn(name + 1, "0123456789abcdefABCDEF") != length - 1)
		return false;
	*encoding = (struct pmu_encoding){PERF_TYPE_RAW, .config = {strtoull(name + 1, NULL, 16)}};
	return true;
}

/* Returns NULL, or why the name was not understood. */
static const char *encode(const char *text, size_t length, struct pmu_event *event)
{
	struct pmu_encoding *encoding = &event->encoding;

	*event = (struct pmu_event){0};
	if (length + sizeof(":u") > sizeof(event->name))
		return "the name is too long";
	memcpy(event->name, text, length);

	const char *modifiers = strchrnul(event->name, ':');

	if (modifiers[strspn(modifiers, ":uk")] ||
	    !encode_base(event->name, (size_t)(modifiers - event->name), encoding))
		return pmu_native_encode(event->name, encoding);
	encoding->levels_chosen = strpbrk(modifiers, "uk");
	encoding->user = !encoding->levels_chosen || strchr(modifiers, 'u');
	encoding->kernel = !encoding->levels_chosen || strchr(modifiers, 'k');
	return NULL;
}

static bool same_event(const struct pmu_encoding *a, const struct pmu_encoding *b)
{
	if (*a->identity && *b->identity)
		return !strcmp(a->identity, b->identity);
	return a->type == b->type && !memcmp(a->config, b->config, sizeof(a->config));
}

static bool is_listed(const struct pmu_encoding *encoding, const char *list)
{
	struct pmu_event listed;
	size_t length;

	for (const char *item; (item = pmu_list_next(&list, &length));)
		if (!encode(item, length, &listed) && same_event(encoding, &listed.encoding))
			return true;
	return false;
}

int pmu_event_parse(struct pmu_event *event, const char *text, size_t length,
		    struct pmu_failure *failure)
{
	const char *allowed = settings.pmu_allow;
	const char *problem = encode(text, length, event);
	int shown = (int)min_size(length, PMU_NAME_MAX);

	if (allowed && *allowed &&
	    (problem ||
	     !(is_listed(&event->encoding, "cycles") || is_listed(&event->encoding, allowed))))
		return pmu_fail(
			failure, -EPERM,
			"event '%.*s' is refused (%s): FI_WEFT_PMU_ALLOW allows only cycles "
			"and %.128s; add it there",
			shown, text, strerror(EPERM), allowed);
	if (problem)
		return pmu_fail(failure, -EINVAL,
				"unknown event '%.*s' (%s); 'weft stat --list' shows the names",
				shown, text, problem);
	return 0;
}
