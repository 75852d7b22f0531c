/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Formats log lines and keeps control characters out of them. */
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rdma/providers/fi_log.h>

static struct fi_provider *log_provider;

void log_attach(struct fi_provider *provider)
{
	log_provider = provider;
}

void log_write(enum log_level level, const char *function, int line, const char *format, ...)
{
	enum fi_log_level fabric_level = level == LOG_LEVEL_INFO ? FI_LOG_INFO : FI_LOG_WARN;
	bool to_fabric = log_provider && fi_log_enabled(log_provider, fabric_level, FI_LOG_CORE);
	bool to_stderr = level == LOG_LEVEL_ALERT || (level == LOG_LEVEL_WARN && !log_provider);
	int saved = errno;
	char text[768];
	va_list arguments;

	if (!to_fabric && !to_stderr)
		return;
	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (char *at = text; *at; at++)
		if ((unsigned char)*at < ' ' || *at == '\177')
			*at = '?';
	if (to_fabric)
		fi_log(log_provider, fabric_level, FI_LOG_CORE, function, line, "%s\n", text);
	else
		(void)fprintf(stderr, "weft: %s\n", text);
	errno = saved;
}

int log_errno_at(const char *function, int line, const char *what)
{
	int error = errno ? errno : EIO;

	log_write(LOG_LEVEL_WARN, function, line, "cannot %s: %s%s", what, strerror(error),
		  error == EMFILE ? "; raise the descriptor limit (ulimit -n)" : "");
	return -error;
}
