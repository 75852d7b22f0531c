/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/list. */
#include "base/list.h"

#include <string.h>

#include "unit.h"

struct item {
	char letter;
	struct list node;
};

static struct item items[26];

static struct list *node(char letter)
{
	items[letter - 'a'].letter = letter;
	return &items[letter - 'a'].node;
}

static void fill(struct list *head, const char *letters)
{
	list_init(head);
	while (*letters)
		list_append(head, node(*letters++));
}

static void expect(struct list *head, const char *letters)
{
	cr_assert_eq(list_empty(head), !*letters);
	cr_assert_eq(head->next->previous, head);
	list_for_each (head, struct item, item, node) {
		cr_assert_eq(item->letter, *letters++);
		cr_assert_eq(item->node.next->previous, &item->node);
	}
	cr_assert_eq(*letters, 0);
}

Test(list, inserts_at_either_end_and_in_the_middle)
{
	static struct list head = LIST_INITIALIZER(head);

	expect(&head, "");
	list_append(&head, node('d'));
	list_prepend(&head, node('a'));
	list_append(node('d'), node('b'));
	list_append(&head, node('e'));
	expect(&head, "abde");
}

Test(list, removes_while_walking)
{
	static struct list head;

	fill(&head, "abcde");
	list_for_each_safe (&head, struct item, item, node)
		if (strchr("abe", item->letter))
			list_detach(&item->node);
	list_detach(node('a'));
	cr_assert(list_empty(node('a')));
	expect(&head, "cd");
}

Test(list, splices)
{
	static struct list head;
	static struct list source;

	fill(&head, "ad");
	fill(&source, "bc");
	list_splice(node('d'), &source);
	list_splice(&head, &source);
	expect(&head, "abcd");
	expect(&source, "");
}
