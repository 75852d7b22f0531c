/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft complete: tells the shell's completion script what may come next on a command line. */
#include <string.h>

#include "weft/option.h"
#include "weft/output.h"

static void propose(const char *typed, const char *prefix, const char *word, size_t length)
{
	char candidate[128];

	(void)snprintf(candidate, sizeof(candidate), "%s%.*s", prefix, (int)length, word);
	if (!strncmp(candidate, typed, strlen(typed)))
		puts(candidate);
}

static void propose_paths(const char *placeholder)
{
	if (strstr(placeholder, "FILE"))
		puts(":files");
	else if (strstr(placeholder, "DIR"))
		puts(":directories");
	else if (strstr(placeholder, "HOST"))
		puts(":hosts");
}

static void propose_value(const struct command_option *option, const char *typed)
{
	if (option->kind != OPTION_CHOICE && option->kind != OPTION_CHOICES) {
		propose_paths(option->argument);
		return;
	}
	for (const char *choice = option->argument; *choice; choice += *choice == '|') {
		size_t length = strcspn(choice, "|");

		propose(typed, "", choice, length);
		choice += length;
	}
}

static void propose_word(const struct command *command, const char *typed)
{
	const struct command_option *option;

	if (typed[0] == '-' || (command->run && !command->operands)) {
		for (size_t i = 0; (option = option_at(command, i)); i++)
			propose(typed, "--", option->name, strlen(option->name));
	} else if (command->run) {
		propose_paths(command->operands);
	}
	for (const struct command *const *child = command->subcommands; child && *child; child++)
		if (!(*child)->hidden)
			propose(typed, "", (*child)->name, strlen((*child)->name));
}

static int complete(int count, char **words)
{
	const struct command *command = &weft_command;
	const struct command_option *pending = NULL;

	for (int i = 0; i < count && command; i++) {
		const char *word = words[i];
		bool last = i == count - 1;

		if (pending && !strcmp(word, "=")) { /* bash makes a word of it */
			if (last)
				propose_value(pending, "");
		} else if (pending) {
			if (last)
				propose_value(pending, word);
			pending = NULL;
		} else if (command->wraps && (word[0] != '-' || (!last && !strcmp(word, "--")))) {
			printf(":command %d\n", i + (word[0] == '-'));
			break;
		} else if (last) {
			propose_word(command, word);
		} else if (word[0] == '-') {
			pending = option_find(command, word);
			if (pending && (pending->kind == OPTION_FLAG || strchr(word, '=')))
				pending = NULL;
		} else if (command->subcommands) {
			command = command_find(command, word);
		}
	}
	return STATUS_SUCCESS;
}

const struct command complete_command = {
	.name = "complete",
	.summary = "list the ways to finish the last word of a weft command line",
	.operands = "-- WORD...",
	.details =
		"A line that starts with ':' leaves it to the shell: files, directories, hosts,\n"
		"or another command that starts at the given word.",
	.wraps = true,
	.hidden = true,
	.run = complete,
};
