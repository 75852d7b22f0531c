/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The weft command: finds the subcommand, parses its options and runs it. */
#include <errno.h>
#include <string.h>

#include "weft/help.h"
#include "weft/option.h"
#include "weft/output.h"
#include "weft/suggestion.h"

#define X(name) &name##_command,
static const struct command *const subcommands[] = {COMMANDS(X) NULL};
#undef X

const struct command weft_command = {
	.name = "weft",
	.summary = "run, check and measure programs that use the weft libfabric provider",
	.subcommands = subcommands,
};

const struct command *command_find(const struct command *parent, const char *name)
{
	for (const struct command *const *child = parent->subcommands; child && *child; child++)
		if (!strcmp((*child)->name, name))
			return *child;
	return NULL;
}

static int refuse_subcommand(const struct command *parent, const char *name)
{
	struct suggestion suggestion = {.typed = name};

	for (const struct command *const *child = parent->subcommands; *child; child++)
		if (!(*child)->hidden)
			suggestion_consider(&suggestion, (*child)->name);
	if (suggestion.best)
		return fail_usage("unknown command '%s'; did you mean '%s'?", name,
				  suggestion.best);
	return fail_usage("unknown command '%s'", name);
}

static int dispatch(char **words)
{
	const struct command *command = &weft_command;

	for (;;) {
		struct common_options common = {0};
		int count = options_parse(command, words, &common);

		if (count < 0)
			return STATUS_USAGE;
		if (common.help) {
			help_print(command, stdout);
			return STATUS_SUCCESS;
		}
		if (common.version) {
			puts(PACKAGE_STRING);
			return STATUS_SUCCESS;
		}
		if (command->run && count && !command->operands)
			return fail_usage("unexpected argument '%s'", words[0]);
		if (command->run)
			return command->run(count, words);
		if (!count) {
			help_print(command, stderr);
			return STATUS_USAGE;
		}

		const struct command *child = command_find(command, words[0]);

		if (!child)
			return refuse_subcommand(command, words[0]);
		command = child;
		output_enter(command->name);
		words++;
	}
}

int main(int argc, char **argv)
{
	int status = dispatch(argv + (argc > 0));

	errno = 0;
	if (fflush(stdout) || ferror(stdout))
		return fail("cannot write the output: %s", strerror(errno ? errno : EIO));
	return status;
}
