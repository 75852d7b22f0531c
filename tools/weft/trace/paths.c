/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Adds up the events of lanes, by path. */
#include "weft/trace/paths.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#include "base/source.h"
#include "weft/output.h"

static int compare_paths(const void *left, const void *right)
{
	const struct path_use *a = *(struct path_use *const *)left;
	const struct path_use *b = *(struct path_use *const *)right;
	int order = peer_compare(a->peer, b->peer);

	return order ? order
		     : COMPARE(a->link << 16 | a->interface << 8 | a->peer_interface,
			       b->link << 16 | b->interface << 8 | b->peer_interface);
}

static void merge(struct path_use *into, const struct path_use *from)
{
	if (from->losses && (!into->losses || from->first_loss < into->first_loss)) {
		into->first_loss = from->first_loss;
		into->error = from->error;
	}
	into->to = into->to ? into->to : from->to;
	into->lanes += from->lanes;
	into->losses += from->losses;
}

void paths_finish(struct paths *paths)
{
	struct vector *rows = &paths->rows;
	size_t count = 0;

	vector_sort(rows, compare_paths);
	for (size_t i = 0; i < rows->count; i++) {
		if (count && !compare_paths(&rows->items[count - 1], &rows->items[i])) {
			merge(rows->items[count - 1], rows->items[i]);
			free(rows->items[i]);
		} else {
			rows->items[count++] = rows->items[i];
		}
	}
	rows->count = count;
}

void paths_free(struct paths *paths)
{
	hash_clear(&paths->index);
	vector_free(&paths->rows);
}

void paths_add(struct paths *paths, const struct step *step)
{
	const struct fi_weft_event *event = &step->event;

	if (!step->peer || (event->type != TRACE_PATH_OPEN && event->type != TRACE_PATH_END))
		return;

	uint64_t key = (uint64_t)step->peer->index << 32 | event->link << 16 | (uint16_t)event->tag;
	struct path_use *path = hash_find(&paths->index, key);

	if (!path) {
		path = allocate(1, sizeof(*path));
		*path = (struct path_use){.peer = step->peer,
					  .link = event->link,
					  .interface = (uint8_t)event->tag,
					  .peer_interface = (uint8_t)(event->tag >> 8)};
		hash_put(&paths->index, key, path);
		vector_add(&paths->rows, path);
	}
	merge(path, &(struct path_use){.to = event->size,
				       .lanes = event->type == TRACE_PATH_OPEN,
				       .losses = event->type == TRACE_PATH_END && event->number,
				       .first_loss = event->time,
				       .error = event->number});
}

struct address_text path_address(const struct path_use *path)
{
	struct address_text result = {""};
	struct address address;

	if (source_address(path->to, &address))
		inet_ntop(address.family, address.ip, result.text, sizeof(result.text));
	return result;
}

const char *path_cause(const struct path_use *path)
{
	if (!path->losses)
		return NULL;
	return path->error == ENODEV ? "a device failed or was removed" : "it stopped answering";
}
