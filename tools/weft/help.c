/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a command's --help. */
#include "weft/help.h"

#include <ctype.h>
#include <string.h>

#include "weft/option.h"
#include "weft/output.h"

enum {
	COMMAND_COLUMN = 14,
	OPTION_COLUMN = 28,
	PAGE_WIDTH = 80
};

/* Fills text into the space right of the margin, on a line that has reached "column". */
static void print_beside(FILE *file, int column, int margin, const char *text)
{
	for (bool first = true; *text; first = false) {
		int length = (int)strcspn(text, " ");

		if (first ? column + 2 > margin : column + 1 + length > PAGE_WIDTH) {
			print(file, "\n");
			column = 0;
		}

		int gap = column < margin ? margin - column : 1;

		print(file, "%*s%.*s", gap, "", length, text);
		column += gap + length;
		text += length + strspn(text + length, " ");
	}
	print(file, "\n");
}

static void print_option(FILE *file, const struct command_option *option)
{
	char letter[] = {'-', option->letter, ',', 0};
	int column = fprintf(file, "  %3s --%s%s%s", option->letter ? letter : "", option->name,
			     option->argument ? " " : "", option->argument ? option->argument : "");

	print_beside(file, column, OPTION_COLUMN, option->help);
}

void help_print(const struct command *command, FILE *file)
{
	const char *operands = command->subcommands ? "COMMAND ..." : command->operands;
	const struct command_option *option;

	print(file, "Usage: %s [OPTION]...%s%s\n%c%s.\n", output_command(), operands ? " " : "",
	      operands ? operands : "", toupper((unsigned char)command->summary[0]),
	      command->summary + 1);
	if (command->subcommands)
		print(file, "\nCommands:\n");
	for (const struct command *const *child = command->subcommands; child && *child; child++)
		if (!(*child)->hidden)
			print_beside(file, fprintf(file, "  %s", (*child)->name), COMMAND_COLUMN,
				     (*child)->summary);
	print(file, "\nOptions:\n");
	for (size_t i = 0; (option = option_at(command, i)); i++)
		print_option(file, option);
	if (command->details)
		print(file, "\n%s%s", command->details,
		      command->details[strlen(command->details) - 1] == '\n' ? "" : "\n");
	if (command->subcommands)
		print(file, "\nSee '%s COMMAND --help' and weft(1).\n", output_command());
}
