/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Circular, doubly linked lists whose nodes lie inside their items. */
#pragma once

#include "base/compiler.h"

struct list {
	struct list *next;
	struct list *previous;
};

#define LIST_INITIALIZER(head)   \
	{                        \
		&(head), &(head) \
	}

#define list_first(head, type, member) container_of((head)->next, type, member)

/* Not &item->member: at the end, "item" is made from the head, and may lack its type's alignment.
 */
#define list_node(item, type, member) ((struct list *)((char *)(item) + offsetof(type, member)))

/* Declares item, a pointer to type. */
#define list_for_each(head, type, item, member)                                                    \
	for (type *item = list_first(head, type, member); list_node(item, type, member) != (head); \
	     item = list_first(list_node(item, type, member), type, member))

/* The body may remove item, and no other. */
#define list_for_each_safe(head, type, item, member)                                  \
	for (type *item = list_first(head, type, member), *item##_next;               \
	     list_node(item, type, member) != (head) &&                               \
	     (item##_next = list_first(list_node(item, type, member), type, member)); \
	     item = item##_next)

static inline void list_init(struct list *head)
{
	head->next = head;
	head->previous = head;
}

/* Also tells whether a node that list_init() or list_detach() left is on no list. */
static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

/* Inserts node before position: at the end, if that is a list's head. */
static inline void list_append(struct list *position, struct list *node)
{
	struct list *last = position->previous;

	node->next = position;
	node->previous = last;
	last->next = node;
	position->previous = node;
}

static inline void list_prepend(struct list *head, struct list *node)
{
	list_append(head->next, node);
}

static inline void list_remove(struct list *node)
{
	struct list *next = node->next;
	struct list *previous = node->previous;

	previous->next = next;
	next->previous = previous;
}

/* Removes a node so that it may be removed again. */
static inline void list_detach(struct list *node)
{
	list_remove(node);
	list_init(node);
}

/* Moves all of source's nodes to before position. */
static inline void list_splice(struct list *position, struct list *source)
{
	if (list_empty(source))
		return;
	source->next->previous = position->previous;
	position->previous->next = source->next;
	source->previous->next = position;
	position->previous = source->previous;
	list_init(source);
}
