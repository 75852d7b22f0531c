/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stations by which a passive endpoint with a wildcard hears the host's other addresses. */
#pragma once

#include "api/network.h"
#include "proto/proto.h"

/* All zero for none. */
struct outposts {
	size_t count;
	struct network *networks; /* with the stations' names */
	struct station **stations;
};

/* At the port of "main", on every other address of its family. */
int outposts_open(struct outposts *outposts, const struct station_attributes *main);
void outposts_listen(struct outposts *outposts, struct event_queue *queue, struct fid *fid);
/* NULL if none has that name. */
const struct network *outposts_find(const struct outposts *outposts, const struct address *name);
/* Closes the stations. Their networks can be found until outposts_free(). */
void outposts_stop(struct outposts *outposts);
void outposts_free(struct outposts *outposts);
