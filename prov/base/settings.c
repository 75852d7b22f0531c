/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Defines, reads and checks the settings. */
#include "base/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/providers/fi_prov.h>

#include "base/log.h"
#include "base/parse.h"

struct settings settings;

const struct setting setting_list[] = {
#define X(name, kind, fallback, choices, help) \
	{#name, SETTING_##kind, fallback, choices, help, offsetof(struct settings, name)},
	SETTINGS(X)
#undef X
		{0},
};

static bool parse_count(const char *text, uint64_t *count)
{
	uint64_t value;

	if (!parse_size(text, &value) || !value)
		return false;
	*count = value;
	return true;
}

bool setting_parse(const struct setting *setting, const char *text, struct settings *into)
{
	void *field = (char *)into + setting->offset;

	switch (setting->kind) {
	case SETTING_BOOL:
		return parse_bool(text, field);
	case SETTING_COUNT:
		return parse_count(text, field);
	case SETTING_SIZE:
		return parse_size(text, field);
	case SETTING_DURATION:
		return parse_duration(text, field);
	case SETTING_CHOICE:
		return parse_choice(text, setting->choices, field);
	case SETTING_CHOICES:
		return parse_choices(text, setting->choices, field);
	case SETTING_TEXT:
		*(const char **)field = text;
		return true;
	}
	return false;
}

const char *setting_variable(const struct setting *setting, char text[SETTING_TEXT_MAX])
{
	(void)snprintf(text, SETTING_TEXT_MAX, "FI_WEFT_%s", setting->name);
	for (char *at = text; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return text;
}

const char *setting_syntax(const struct setting *setting, char text[SETTING_TEXT_MAX])
{
	static const char *const syntax[] = {
		[SETTING_BOOL] = "yes or no",
		[SETTING_COUNT] = "a number from 1 on",
		[SETTING_SIZE] = "a size such as 64K or 2G",
		[SETTING_DURATION] = "a time such as 30s or 500ms",
		[SETTING_CHOICE] = "one of ",
		[SETTING_CHOICES] = "one or more of ",
		[SETTING_TEXT] = "text",
	};

	(void)snprintf(text, SETTING_TEXT_MAX, "%s%s", syntax[setting->kind], setting->choices);
	return text;
}

/* Every setting is a string to libfabric, whose own parsers know no units and report no errors. */
static const char *read_from_fabric(struct fi_provider *provider, const struct setting *setting)
{
	char syntax[SETTING_TEXT_MAX];
	char *text = NULL;

	fi_param_define(provider, setting->name, FI_PARAM_STRING, "%s (%s; default: %s)",
			setting->help, setting_syntax(setting, syntax),
			*setting->fallback ? setting->fallback : "unset");
	/* fi_param_get() writes the value to the log, which is no place for a secret. */
	if (setting->offset == offsetof(struct settings, auth_key) ||
	    setting->offset == offsetof(struct settings, secret))
		return getenv(setting_variable(setting, syntax));
	return fi_param_get_str(provider, setting->name, &text) ? NULL : text;
}

void settings_load(struct fi_provider *provider)
{
	for (const struct setting *setting = setting_list; setting->name; setting++) {
		char variable[SETTING_TEXT_MAX];
		char syntax[SETTING_TEXT_MAX];

		setting_variable(setting, variable);

		const char *text =
			provider ? read_from_fabric(provider, setting) : getenv(variable);

		setting_parse(setting, setting->fallback, &settings);
		if (text && text[strspn(text, " \t\r\n")] &&
		    !setting_parse(setting, text, &settings))
			log_alert("%s=\"%.64s\" is not %s; using %s", variable, text,
				  setting_syntax(setting, syntax), setting->fallback);
	}
}
