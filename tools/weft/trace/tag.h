/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes the 64 bits of a tag apart into what an MPI program wrote. */
#pragma once

#include "trace/identity.h"
#include "weft/json.h"

enum tag_kind {
	TAG_NONE,	/* of an untagged message, or an access */
	TAG_RAW,	/* of a program that is not known to use MPI */
	TAG_USER,	/* of MPI's point-to-point calls */
	TAG_COLLECTIVE, /* of a step of a collective */
	TAG_INTERNAL,	/* of the library's own messages, such as acknowledgements */
};

struct tag {
	enum tag_kind kind;
	bool any;	       /* a receive's wildcard */
	uint32_t communicator; /* the library's number for it */
	uint64_t bits;
	uint64_t value;		/* the program's tag, or else all of the bits */
	const char *collective; /* its name, or NULL where the tag does not tell */
};

struct tag_text {
	char text[80];
};

struct tag tag_decode(enum mpi_library library, uint64_t bits, bool any);
/* Such as "tag 42, MPI_COMM_WORLD". Use as tag_text(&tag).text. */
struct tag_text tag_text(const struct tag *tag);
/* The members "tag" and "mpi". */
void tag_write_json(struct json *json, const struct tag *tag);
