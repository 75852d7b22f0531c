/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/settings. */
#include "base/settings.h"

#include <stdlib.h>
#include <string.h>

#include "fake_fabric.h"
#include "unit.h"

static void clear_environment(void)
{
	clearenv();
}

static const char *load(void)
{
	capture_begin();
	settings_load(NULL);
	return capture_end();
}

TestSuite(settings, .init = clear_environment);

Test(settings, every_default_is_valid)
{
	struct settings defaults = {0};

	for (const struct setting *setting = setting_list; setting->name; setting++)
		cr_assert(setting_parse(setting, setting->fallback, &defaults), "%s",
			  setting->name);
	cr_assert_eq(defaults.links,
		     SETTING_LINK_SHM | SETTING_LINK_VERBS | SETTING_LINK_KEYED_TCP);
	cr_assert_eq(defaults.trace_mode, SETTING_TRACE_STREAM);
	cr_assert_str_eq(defaults.trace, "");
}

Test(settings, take_values_as_people_type_them)
{
	setenv("FI_WEFT_LINKS", " Verbs,", 1);
	setenv("FI_WEFT_TIMEOUT", "1.5 min\r", 1);
	setenv("FI_WEFT_PIN_CACHE", "64 MiB", 1);
	setenv("FI_WEFT_SINGLE_COPY", "OFF", 1);
	setenv("FI_WEFT_TRACE_MODE", "Flight", 1);
	setenv("FI_WEFT_TRACE", "/a dir", 1);
	setenv("FI_WEFT_LINGER", " ", 1);
	cr_assert_eq(*load(), 0);
	cr_assert_eq(settings.links, SETTING_LINK_VERBS);
	cr_assert_eq(settings.timeout, 90 * SECOND);
	cr_assert_eq(settings.pin_cache, 64 * MIB);
	cr_assert_not(settings.single_copy);
	cr_assert_eq(settings.trace_mode, SETTING_TRACE_FLIGHT);
	cr_assert_str_eq(settings.trace, "/a dir");
	cr_assert_gt(settings.linger, 0);
}

Test(settings, a_bad_value_is_named_and_leaves_the_default)
{
	for (const struct setting *setting = setting_list; setting->name; setting++) {
		char variable[SETTING_TEXT_MAX];
		char syntax[SETTING_TEXT_MAX];
		char before[sizeof(settings)];

		if (setting->kind == SETTING_TEXT)
			continue;
		load();
		memcpy(before, &settings, sizeof(before));
		setenv(setting_variable(setting, variable), "12 parsecs", 1);

		const char *warning = load();

		cr_assert(strstr(warning, variable) && strstr(warning, "12 parsecs") &&
				  strstr(warning, setting_syntax(setting, syntax)),
			  "%s", warning);
		cr_assert_arr_eq(before, &settings, sizeof(before));
		unsetenv(variable);
	}
}

/* libfabric logs each value that it is asked for. */
Test(settings, the_provider_reads_all_but_the_secret_through_libfabric)
{
	fake_fabric.value = "0";
	setenv("FI_WEFT_AUTH_KEY", "sesame", 1);
	capture_begin();
	settings_load(&fake_fabric.provider);
	capture_end();
	cr_assert_eq(settings.pin_cache, 0);
	cr_assert_str_eq(settings.auth_key, "sesame");
	cr_assert(strstr(fake_fabric.requested, "links") &&
		  !strstr(fake_fabric.requested, "auth_key"));
}
