/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A scalable endpoint's context is opened while the other context of its index is closing. */
#include <pthread.h>
#include <unistd.h>

#include "parts.h"
#include "trouble.h"

struct scene {
	struct node *sender;
	struct fid_ep *scalable;
	struct fid_av *av;
	struct fid_cq *cq;
	fi_addr_t address;
};

static struct scene scene_open(void)
{
	struct node *owner = node_open(&(struct options){.threading = FI_THREAD_SAFE});
	struct scene scene = {.sender = node_open(NULL),
			      .av = part_av(owner, (struct fi_av_attr){0}),
			      .cq = part_cq(owner, FI_WAIT_UNSPEC, NULL)};

	check_ok(fi_scalable_ep(owner->domain, owner->info, &scene.scalable, NULL));
	part_keep(&scene.scalable->fid);
	check_ok(fi_scalable_ep_bind(scene.scalable, &scene.av->fid, 0));
	check_ok(fi_enable(scene.scalable));
	scene.address = insert_name(scene.sender->av, &scene.scalable->fid);
	return scene;
}

static struct fid_ep *open_context(const struct scene *scene, uint64_t side)
{
	struct fid_ep *context;

	check_ok(side == FI_RECV ? fi_rx_context(scene->scalable, 0, NULL, &context, NULL)
				 : fi_tx_context(scene->scalable, 0, NULL, &context, NULL));
	check_ok(fi_ep_bind(context, &scene->cq->fid, side));
	check_ok(fi_enable(context));
	return context;
}

static void *close_context(void *context)
{
	check_ok(fi_close(context));
	return NULL;
}

/* Returns the receive context, once the transmit context has closed. */
static struct fid_ep *open_beside_close(const struct scene *scene, struct fid_ep *transmit,
					useconds_t delay)
{
	pthread_t closer;

	check_ok(pthread_create(&closer, NULL, close_context, transmit));
	usleep(delay);

	struct fid_ep *receive = open_context(scene, FI_RECV);

	check_ok(pthread_join(closer, NULL));
	return receive;
}

parts_test(reopening, a_context_is_reached_after_its_lingering_predecessor_has_gone)
{
	trouble_begin();
	setenv("FI_WEFT_LINGER", "500ms", 1);

	struct scene scene = scene_open();
	struct node *deaf = node_open(&(struct options){.disabled = true});
	struct fid_ep *transmit = open_context(&scene, FI_TRANSMIT);
	uint64_t sent = 7, received = 0;

	check_ok(fi_inject(transmit, &sent, 8, insert_name(scene.av, &deaf->ep->fid)));

	struct fid_ep *receive = open_beside_close(&scene, transmit, 200000);

	part_keep(&receive->fid);
	check_ok(fi_recv(receive, &received, 8, NULL, ANY, NULL));
	start(SEND, scene.sender, scene.address, &sent, 8);
	await(scene.sender->send_cq, NULL);
	await(scene.cq, NULL);
	check_equal(received, sent);
}

parts_test(reopening, a_context_that_opens_at_any_moment_of_the_close_works)
{
	struct scene scene = scene_open();

	for (size_t round = 0; round < rounds_of(200, 20, 5000, 200); round++) {
		struct fid_ep *receive =
			open_beside_close(&scene, open_context(&scene, FI_TRANSMIT), round % 50);

		check_ok(fi_recv(receive, NULL, 0, NULL, ANY, CONTEXT(1)));
		check_ok(fi_cancel(&receive->fid, CONTEXT(1)));
		await_error(scene.cq, CONTEXT(1), FI_ECANCELED);
		check_ok(fi_close(&receive->fid));
	}
}
