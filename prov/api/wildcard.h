/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stations by which a passive endpoint with a wildcard hears the host's other addresses. */
#pragma once

#include "api/network.h"

/* All zero for none. */
struct wildcard {
	size_t count;
	struct network *networks; /* with the stations' names */
	struct station **stations;
};

/* At the port of "main", on every other address of its family. */
int wildcard_open(struct wildcard *wildcard, const struct station_attributes *main);
void wildcard_listen(struct wildcard *wildcard, struct event_queue *queue, struct fid *fid);
/* NULL if none has that name. */
const struct network *wildcard_find(const struct wildcard *wildcard, const struct address *name);
/* Closes the stations. Their networks can be found until wildcard_free(). */
void wildcard_stop(struct wildcard *wildcard);
void wildcard_free(struct wildcard *wildcard);
