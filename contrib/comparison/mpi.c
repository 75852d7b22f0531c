/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Any MPI as a peer. MPI ends the job itself when a call fails. */
#include <mpi.h>

#include "peer.h"
#include "weft/output.h"

const char peer_name[] = "mpi";

static MPI_Request requests[WINDOW + 1];
static int unfinished;
static int partner;

static inline void send_message(void *self, const struct buffer *buffer, size_t offset,
				size_t length, uint64_t tag)
{
	MPI_Isend(buffer->bytes + offset, (int)length, MPI_BYTE, partner, (int)tag, MPI_COMM_WORLD,
		  &requests[unfinished++]);
}

static inline void receive_message(void *self, const struct buffer *buffer, size_t offset,
				   size_t length, uint64_t tag)
{
	MPI_Irecv(buffer->bytes + offset, (int)length, MPI_BYTE, partner, (int)tag, MPI_COMM_WORLD,
		  &requests[unfinished++]);
}

static inline bool wait_for_all(void *self)
{
	static MPI_Status statuses[ARRAY_SIZE(requests)];

	MPI_Waitall(unfinished, requests, statuses);
	unfinished = 0;
	return true;
}

static const struct transport transport = {
	.send = send_message,
	.receive = receive_message,
	.wait = wait_for_all,
};

PEER_WORK(transport);

const struct work *peer_one_sided(const char *test)
{
	return NULL;
}

bool peer_open(struct trial *trial)
{
	int ranks;
	int rank;

	MPI_Init(NULL, NULL);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (ranks != 2)
		return refuse("the job has %d ranks instead of 2", ranks);
	partner = !rank;
	trial->transport = &transport;
	trial->leader = !rank;
	return trial_pin(NULL, rank);
}

bool peer_close(void)
{
	return MPI_Finalize() == MPI_SUCCESS;
}
