/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records what the base layer tells libfabric. */
#include "fake_fabric.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct fake_fabric fake_fabric;

int fi_log_enabled(const struct fi_provider *prov, enum fi_log_level level,
		   enum fi_log_subsys subsys)
{
	return fake_fabric.logging;
}

void fi_log(const struct fi_provider *prov, enum fi_log_level level, enum fi_log_subsys subsys,
	    const char *func, int line, const char *fmt, ...)
{
	va_list arguments;

	va_start(arguments, fmt);
	vsnprintf(fake_fabric.logged, sizeof(fake_fabric.logged), fmt, arguments);
	va_end(arguments);
}

int fi_param_define(const struct fi_provider *provider, const char *param_name,
		    enum fi_param_type type, const char *help_string_fmt, ...)
{
	return 0;
}

int fi_param_get(struct fi_provider *provider, const char *param_name, void *value)
{
	size_t used = strlen(fake_fabric.requested);

	snprintf(fake_fabric.requested + used, sizeof(fake_fabric.requested) - used, " %s",
		 param_name);
	*(char **)value = fake_fabric.value;
	return 0;
}
