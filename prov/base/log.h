/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Messages to libfabric's log, or to standard error in a program that is not the provider. */
#pragma once

#include "base/compiler.h"

struct fi_provider;

enum log_level {
	LOG_LEVEL_ALERT, /* a warning that the user must act on: shown even when the log is off */
	LOG_LEVEL_WARN,
	LOG_LEVEL_INFO,
};

void log_attach(struct fi_provider *provider);
/* Leaves errno as it was. */
COLD PRINTF_LIKE(4, 5) void log_write(enum log_level level, const char *function, int line,
				      const char *format, ...);
/* Warns that "what" failed with errno, adds the remedy for a limit, and returns -errno. */
COLD int log_errno_at(const char *function, int line, const char *what);

#define log_alert(...) log_write(LOG_LEVEL_ALERT, __func__, __LINE__, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARN, __func__, __LINE__, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __func__, __LINE__, __VA_ARGS__)
#define log_errno(what) log_errno_at(__func__, __LINE__, what)
/* Warns, and yields the error. */
#define log_error(error, ...) (log_warn(__VA_ARGS__), (error))
