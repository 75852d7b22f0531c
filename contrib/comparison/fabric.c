/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The provider in FI_PROVIDER, on any PEER_ADDRESS, for the one test that weft bench lacks: threads
 * on one endpoint.
 */
#include <stdlib.h>

#include "peer.h"
#include "weft/oob.h"
#include "weft/output.h"
#include "weft/tester.h"

const char peer_name[] = "fabric";

static struct oob oob;
static struct tester tester;

/* Any thread may read the completion of another's operation. */
struct operation {
	struct fi_context2 context;
	atomic_bool done;
};

static __thread struct operation operations[WINDOW + 1];
static __thread size_t unfinished;

static void require(ssize_t result, const char *what)
{
	if (result < 0 && result != -FI_EAGAIN)
		exit(fail("cannot %s: %s", what, fi_strerror((int)-result)));
}

static inline void spin(void)
{
	struct fi_cq_entry entries[WINDOW];
	ssize_t count = fi_cq_read(tester.cq, entries, ARRAY_SIZE(entries));

	require(count, "read a completion");
	for (ssize_t i = 0; i < count; i++)
		store_release(&((struct operation *)entries[i].op_context)->done, true);
	peer_note_poll(count > 0);
}

static inline void send_message(void *self, const struct buffer *buffer, size_t offset,
				size_t length, uint64_t tag)
{
	for (ssize_t result; (result = fi_tinject(tester.endpoint, buffer->bytes + offset, length,
						  tester.peer, peer_tag(tag)));
	     spin())
		require(result, "send");
}

static inline void receive_message(void *self, const struct buffer *buffer, size_t offset,
				   size_t length, uint64_t tag)
{
	struct operation *operation = &operations[unfinished++];

	store_relaxed(&operation->done, false);
	for (ssize_t result; (result = fi_trecv(tester.endpoint, buffer->bytes + offset, length,
						NULL, FI_ADDR_UNSPEC, peer_tag(tag), 0, operation));
	     spin())
		require(result, "post a receive");
}

static inline bool wait_for_all(void *self)
{
	for (size_t i = 0; i < unfinished; i++)
		while (!load_acquire(&operations[i].done))
			spin();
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
	struct tester_wish wish = {.provider = getenv("FI_PROVIDER"),
				   .address = getenv("PEER_ADDRESS"),
				   .descriptors = DESCRIPTORS_NEVER};
	struct fi_info *info;

	if (!wish.provider || !peer_threaded)
		return refuse("set FI_PROVIDER, and ask for threads");
	if (!oob_fork(&oob))
		return false;
	if (tester_find(&wish, &info))
		return refuse("there is no provider '%s'", wish.provider);
	info->domain_attr->threading = FI_THREAD_SAFE;
	trial->transport = &transport;
	trial->leader = oob.leader;
	return tester_open(&tester, info, &oob) && tester_meet(&tester);
}

bool peer_close(void)
{
	oob.idle = tester_idle;
	oob.idle_argument = &tester;

	bool good = oob_barrier(&oob);

	tester_close(&tester);
	return oob_close(&oob) && good;
}
