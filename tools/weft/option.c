/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses a command line by its command's table of options. */
#include "weft/option.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/parse.h"
#include "weft/output.h"
#include "weft/suggestion.h"

static struct common_options given;

static const struct command_option common_options[] = {
	{"help", 'h', OPTION_FLAG, &given.help, .help = "show this help"},
	{"version", 0, OPTION_FLAG, &given.version, .help = "show the version"},
};

const struct command_option *option_at(const struct command *command, size_t index)
{
	for (const struct command_option *own = command->options; own && own->name; own++)
		if (!index--)
			return own;
	return index < ARRAY_SIZE(common_options) ? &common_options[index] : NULL;
}

static const struct command_option *find_letter(const struct command *command, char letter)
{
	const struct command_option *option;

	for (size_t i = 0; (option = option_at(command, i)); i++)
		if (letter && option->letter == letter)
			break;
	return option;
}

const struct command_option *option_find(const struct command *command, const char *word)
{
	const struct command_option *option;

	if (word[0] != '-')
		return NULL;
	if (word[1] != '-')
		return word[1] && !word[2] ? find_letter(command, word[1]) : NULL;

	size_t length = strcspn(word + 2, "=");

	for (size_t i = 0; (option = option_at(command, i)); i++)
		if (strlen(option->name) == length && !strncmp(option->name, word + 2, length))
			break;
	return option;
}

static bool parse_number(const char *text, uint64_t *value)
{
	if (!*text || text[strspn(text, "0123456789")])
		return false;
	errno = 0;
	*value = strtoull(text, NULL, 10);
	return !errno;
}

static int refuse_value(const struct command_option *option, const char *text, const char *wanted,
			const char *choices)
{
	return fail_usage("--%s needs %s%s, not '%s'", option->name, wanted, choices, text);
}

static int refuse_bound(const struct command_option *option, const char *text, const char *side,
			uint64_t bound)
{
	if (option->kind == OPTION_DURATION)
		return fail_usage("--%s must be at %s %gs, not '%s'", option->name, side,
				  (double)bound / SECOND, text);
	return fail_usage("--%s must be at %s %" PRIu64 ", not '%s'", option->name, side, bound,
			  text);
}

static int store_quantity(const struct command_option *option, const char *text,
			  bool (*parse)(const char *, uint64_t *), const char *wanted)
{
	uint64_t value;

	if (!parse(text, &value))
		return refuse_value(option, text, wanted, "");
	if (value < option->least)
		return refuse_bound(option, text, "least", option->least);
	if (option->most && value > option->most)
		return refuse_bound(option, text, "most", option->most);
	*(uint64_t *)option->value = value;
	return 0;
}

static int store(const struct command_option *option, const char *text)
{
	struct option_list *list = option->value;

	if (option->kind == OPTION_FLAG) {
		*(bool *)option->value = true;
		return text ? fail_usage("--%s takes no value", option->name) : 0;
	}
	if (!text || !*text)
		return fail_usage("--%s needs a value: %s", option->name, option->argument);
	switch (option->kind) {
	case OPTION_LIST:
		if (list->count == OPTION_LIST_MAX)
			return fail_usage("--%s may be given at most %d times", option->name,
					  OPTION_LIST_MAX);
		list->items[list->count++] = text;
		return 0;
	case OPTION_NUMBER:
		return store_quantity(option, text, parse_number, "a whole number");
	case OPTION_DURATION:
		return store_quantity(option, text, parse_duration, "a time such as 2s or 500ms");
	case OPTION_CHOICE:
		if (!parse_choice(text, option->argument, option->value))
			return refuse_value(option, text, "one of ", option->argument);
		return 0;
	case OPTION_CHOICES:
		if (!parse_choices(text, option->argument, option->value))
			return refuse_value(option, text, "one or more of ", option->argument);
		return 0;
	default:
		*(const char **)option->value = text;
		return 0;
	}
}

static int refuse_option(const struct command *command, const char *word)
{
	const char *bare = word + strspn(word, "-");
	const struct command_option *option;
	char name[64];
	struct suggestion suggestion = {.typed = name};

	(void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(bare, "="), bare);
	for (size_t i = 0; (option = option_at(command, i)); i++)
		suggestion_consider(&suggestion, option->name);
	if (suggestion.best)
		return fail_usage("unknown option '%s'; did you mean '--%s'?", word,
				  suggestion.best);
	return fail_usage("unknown option '%s'", word);
}

/* Consumes a word, if there is one. */
static char *take(char ***next)
{
	return **next ? *(*next)++ : NULL;
}

static int parse_long(const struct command *command, const char *word, char ***next)
{
	const struct command_option *option = option_find(command, word);
	const char *equals = strchr(word, '=');

	if (!option)
		return refuse_option(command, word);
	if (equals)
		return store(option, equals + 1);
	return store(option, option->kind == OPTION_FLAG ? NULL : take(next));
}

static int parse_letters(const struct command *command, const char *word, char ***next)
{
	for (const char *letter = word + 1; *letter; letter++) {
		const struct command_option *option = find_letter(command, *letter);

		if (!option)
			return refuse_option(command, word);
		if (option->kind != OPTION_FLAG)
			return store(option, letter[1] ? letter + 1 : take(next));
		store(option, NULL);
	}
	return 0;
}

int options_parse(const struct command *command, char **words, struct common_options *common)
{
	bool only_operands = false;
	char **next = words;
	int count = 0;

	for (char *word; (word = take(&next));) {
		if (only_operands || word[0] != '-' || !word[1]) {
			words[count++] = word;
			only_operands |= command->wraps || command->subcommands;
		} else if (!strcmp(word, "--")) {
			only_operands = true;
		} else if ((word[1] == '-' ? parse_long : parse_letters)(command, word, &next)) {
			return -1;
		}
	}
	words[count] = NULL;
	*common = given;
	return count;
}
