/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The layouts that Open MPI 4 and 5, and MPICH from 4.2 on, use with a provider that has CQ data.
 */
#include "weft/trace/tag.h"

#include <inttypes.h>
#include <stdio.h>

static const char *name_at(const char *const *names, size_t count, uint64_t index)
{
	return index < count ? names[index] : NULL;
}

/* From the top: 30 bits of communicator, 1 for an acknowledgement, 1 for MPI_Ssend, 32 of tag. */
static struct tag decode_open_mpi(uint64_t bits)
{
	/* Collectives have negative tags. */
	static const char *const names[] = {[10] = "allgather",
					    "allgatherv",
					    "allreduce",
					    "alltoall",
					    "alltoallv",
					    "alltoallw",
					    "barrier",
					    "bcast",
					    "exscan",
					    "gather",
					    "gatherv",
					    "reduce",
					    "reduce_scatter",
					    "reduce_scatter_block",
					    "scan",
					    "scatter",
					    "scatterv"};
	struct tag tag = {TAG_USER, .communicator = (uint32_t)(bits >> 34),
			  .value = (uint32_t)bits};

	if (bits >> 33 & 1)
		return (struct tag){TAG_INTERNAL, .value = bits};
	if (tag.value > INT32_MAX) {
		tag.kind = TAG_COLLECTIVE;
		tag.collective = name_at(names, ARRAY_SIZE(names), (uint32_t)-tag.value);
	}
	return tag;
}

/*
 * From the top: the protocol, 20 bits of context and 31 of tag. The context's lowest bit is set for
 * collectives, and its number begins at the fifth.
 */
static struct tag decode_mpich(uint64_t bits)
{
	static const char *const names[] = {[1] = "barrier",
					    "bcast",
					    "gather",
					    "gatherv",
					    "scatter",
					    "scatterv",
					    "allgather",
					    "allgatherv",
					    "alltoall",
					    "alltoallv",
					    "reduce",
					    [14] = "allreduce",
					    [17] = "reduce_scatter",
					    [20] = "scan",
					    [24] = "exscan",
					    "alltoallw",
					    [28] = "reduce_scatter_block"};
	const uint64_t synchronous_or_rendezvous = 0x18;
	uint32_t context = bits >> 31 & 0xfffff;
	struct tag tag = {TAG_USER, .communicator = context >> 4, .value = bits & INT32_MAX};

	if (bits >> 51 & ~synchronous_or_rendezvous)
		return (struct tag){TAG_INTERNAL, .value = bits};
	if (context & 1) {
		tag.kind = TAG_COLLECTIVE;
		tag.collective = name_at(names, ARRAY_SIZE(names), tag.value);
	}
	return tag;
}

struct tag tag_decode(enum mpi_library library, uint64_t bits, bool any)
{
	struct tag tag = {TAG_RAW, .value = bits};

	if (library == MPI_LIBRARY_OPEN_MPI)
		tag = decode_open_mpi(bits);
	else if (library == MPI_LIBRARY_MPICH)
		tag = decode_mpich(bits);
	tag.bits = bits;
	tag.any = any;
	return tag;
}

struct tag_text tag_text(const struct tag *tag)
{
	struct tag_text result = {"untagged"};
	char communicator[32];
	char what[40] = "any tag";

	if (tag->kind == TAG_RAW || tag->kind == TAG_INTERNAL)
		(void)snprintf(result.text, sizeof(result.text), "%stag 0x%" PRIx64 "%s",
			       tag->kind == TAG_INTERNAL ? "MPI's own " : "", tag->value,
			       tag->any ? " with a mask" : "");
	if (tag->kind != TAG_USER && tag->kind != TAG_COLLECTIVE)
		return result;
	if (tag->communicator > 1)
		(void)snprintf(communicator, sizeof(communicator), "communicator %u",
			       tag->communicator);
	else
		(void)snprintf(communicator, sizeof(communicator), "MPI_COMM_%s",
			       tag->communicator ? "SELF" : "WORLD");
	if (tag->kind == TAG_COLLECTIVE)
		(void)snprintf(what, sizeof(what), "collective%s%s", tag->collective ? " " : "",
			       tag->collective ? tag->collective : "");
	else if (!tag->any)
		(void)snprintf(what, sizeof(what), "tag %" PRIu64, tag->value);
	(void)snprintf(result.text, sizeof(result.text), "%s, %s", what, communicator);
	return result;
}

void tag_write_json(struct json *json, const struct tag *tag)
{
	if (tag->kind)
		json_hexadecimal(json, "tag", tag->bits);
	else
		json_null(json, "tag");
	if (tag->kind != TAG_USER && tag->kind != TAG_COLLECTIVE) {
		json_null(json, "mpi");
		return;
	}
	json_open_object(json, "mpi");
	json_unsigned(json, "communicator", tag->communicator);
	if (tag->kind == TAG_USER && !tag->any)
		json_unsigned(json, "tag", tag->value);
	else
		json_null(json, "tag");
	json_text(json, "collective",
		  tag->kind == TAG_COLLECTIVE && !tag->collective ? "other" : tag->collective);
	json_close_object(json);
}
