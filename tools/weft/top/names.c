/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds endpoints by their addresses. */
#include "weft/top/names.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "base/source.h"

/* Of "10.0.0.1:4000" or "[fd00::1]:4000", with or without a context. 0 for other text. */
static uint64_t source_named(const char *name)
{
	struct address address = {.family = *name == '[' ? AF_INET6 : AF_INET};
	const char *colon = strrchr(name, ':');
	int bracket = *name == '[';
	char ip[TRACE_NAME_MAX];

	if (!colon)
		return 0;
	(void)snprintf(ip, sizeof(ip), "%.*s", (int)(colon - name) - 2 * bracket, name + bracket);
	address.port = (uint16_t)strtoul(colon + 1, NULL, 10);
	return inet_pton(address.family, ip, address.ip) == 1 ? source_of(&address) : 0;
}

static void name_pending(struct sample_pending *pending, const struct hash *rows)
{
	const struct sample_row *row = hash_find(rows, pending->entry.source);
	struct address address;

	if (!pending->entry.source)
		strcpy(pending->peer, "anyone");
	else if (row)
		memcpy(pending->peer, row->name, sizeof(pending->peer));
	else if (source_address(pending->entry.source, &address))
		(void)snprintf(pending->peer, sizeof(pending->peer), "%s",
			       address_text(&address).text);
	else
		strcpy(pending->peer, "an IPv6 peer");
	pending->remote = pending->entry.source && row && !row->peer ? row->process : NULL;
}

void names_resolve(struct sample *sample)
{
	struct sample_row *end = sample->rows + sample->count;
	struct hash rows = {0}; /* by source: an endpoint's, or else any peer's */

	for (struct sample_row *row = sample->rows; row < end; row++) {
		uint64_t source = source_named(row->name);

		if (source && (!row->peer || !hash_find(&rows, source)))
			hash_put(&rows, source, row);
	}
	for (struct sample_row *row = sample->rows; row < end; row++) {
		const struct sample_row *other = hash_find(&rows, source_named(row->name));

		row->remote = row->peer && other && !other->peer ? other->process : NULL;
		for (size_t i = 0; i < row->pending_count; i++)
			name_pending(&row->pending[i], &rows);
	}
	hash_clear(&rows);
}
