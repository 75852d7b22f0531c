/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a subcommand declares. Parsing, --help and completion all derive from it. */
#pragma once

#include "base/compiler.h"

/* X(name): each has a "const struct command name_command" in a file of its own. */
#define COMMANDS(X) X(run) X(doctor) X(qualify) X(stat) X(trace) X(top) X(bench) X(complete)

enum {
	STATUS_SUCCESS = 0,
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2,
};

/* What an option's value points to. It keeps its initial value unless the option is given. */
enum option_kind {
	OPTION_FLAG,	 /* bool */
	OPTION_TEXT,	 /* const char *; completed as a path if the argument is FILE or DIR */
	OPTION_LIST,	 /* struct option_list: text that may be given many times */
	OPTION_NUMBER,	 /* uint64_t, decimal */
	OPTION_DURATION, /* uint64_t nanoseconds, as parse_duration() reads them */
	OPTION_CHOICE,	 /* uint64_t: a position in the argument, which is like "a|b|c" */
	OPTION_CHOICES,	 /* uint64_t: a bit for each position */
};

#define OPTION_LIST_MAX 32

struct option_list {
	const char *items[OPTION_LIST_MAX];
	size_t count;
};

/*
 * These mean the same in every subcommand that has them: --json, -o/--output FILE, --pid PID,
 * -i/--interval TIME, -n/--count N, --link shm|verbs, --listen, --port PORT, --timeout TIME.
 * Every subcommand gets -h/--help and --version.
 */
struct command_option {
	const char *name; /* without the dashes */
	char letter;	  /* or 0 */
	enum option_kind kind;
	void *value;
	const char *argument; /* its name in the help; NULL for a flag */
	const char *help;
	uint64_t least; /* bounds of a number or duration */
	uint64_t most;	/* 0 for no bound */
};

struct command {
	const char *name;
	const char *summary;		      /* one line, in lower case, without a full stop */
	const char *operands;		      /* for the usage line; with NULL, none is accepted */
	const char *details;		      /* lines that end the help, or NULL */
	const struct command_option *options; /* ends with {0}; or NULL */
	bool wraps;  /* the first operand starts another program's command line */
	bool hidden; /* for scripts that come with weft */
	/* One of these two. The operands end with NULL; the result is the exit status. */
	int (*run)(int count, char **operands);
	const struct command *const *subcommands; /* ends with NULL */
};

#define X(name) extern const struct command name##_command;
COMMANDS(X)
#undef X

extern const struct command weft_command;

/* NULL if it has no such subcommand. */
const struct command *command_find(const struct command *parent, const char *name);
