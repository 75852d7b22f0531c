/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of core/event_queue. */
#include "core/event_queue.h"

#include <stdlib.h>

#include "unit.h"

Test(event_queue, events_keep_their_order_and_leave_with_their_object)
{
	struct fid first = {.context = &first}, second = {0};
	struct list withdrawn = LIST_INITIALIZER(withdrawn);
	struct event_queue queue;

	cr_assert_eq(event_queue_open(&queue, false, NULL), 0);
	cr_assert(event_queue_arm(&queue, false));
	event_queue_write_connection(&queue, FI_CONNECTED, &first, "data", 5);
	event_queue_write_connection(&queue, FI_SHUTDOWN, &second, NULL, 0);
	event_queue_write_error(&queue, &first, -FI_ECONNRESET, NULL, 0);
	cr_assert(!event_queue_arm(&queue, false));

	struct event *event = event_queue_find(&queue, true);

	cr_assert(event->error == FI_ECONNRESET && event->context == &first);
	event_queue_drop(&queue, event);
	cr_assert(!event_queue_find(&queue, true));
	event_queue_withdraw(&queue, &second, &withdrawn);
	event = list_first(&withdrawn, struct event, node);
	cr_assert(event->type == FI_SHUTDOWN && event->node.next == &withdrawn);
	free(event);
	event = event_queue_find(&queue, false);
	cr_assert(event->type == FI_CONNECTED && !strcmp((char *)event->data, "data"));
	event_queue_drop(&queue, event);
	cr_assert(!event_queue_find(&queue, false));
	event_queue_close(&queue);
}
