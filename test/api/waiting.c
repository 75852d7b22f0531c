/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Completion and event queues: their formats, and every way of waiting for them. */
#include "parts.h"

#include <poll.h>
#include <pthread.h>

/* The headers of 2.x warn of wait and poll sets, which programs for 1.x use. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void receive_empty(struct fid_ep *ep, int context)
{
	post(fi_recv(ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(context)));
}

static int descriptor_of(struct fid *fid)
{
	int fd;

	check_ok(fi_control(fid, FI_GETWAIT, &fd));
	return fd;
}

static int try_wait(struct node *node, struct fid *fid)
{
	return fi_trywait(node->fabric, &fid, 1);
}

api_test(queues, each_format_fills_exactly_its_own_fields)
{
	static const size_t sizes[] = {
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};

	for (int format = FI_CQ_FORMAT_CONTEXT; format <= FI_CQ_FORMAT_TAGGED; format++) {
		struct node *node =
			node_open(&(struct options){.format = format, .counters = true});
		fi_addr_t self = node_insert(node, &node->name);
		char entries[3 * sizeof(struct fi_cq_tagged_entry)], room[8];
		size_t size = sizes[format];

		in_case("format %d", format);
		for (int i = 0; i < 2; i++) {
			post(fi_trecv(node->ep, room, 8, NULL, self, 7, 0, CONTEXT(1 + i)));
			post(fi_tinjectdata(node->ep, "hello", 5, 99, self, 7));
		}
		await_count(node->counters[RECEIVES], 2);
		memset(entries, 0xee, sizeof(entries));
		/* A counter moves just before its entry is written. */
		for (size_t count = 0; count < 2;) {
			ssize_t read;

			wait_until((read = fi_cq_read(node->receive_cq, entries + count * size,
						      3)) > 0);
			count += read;
		}
		check_filled(entries + 2 * size, sizeof(entries) - 2 * size, 0xee);

		struct fi_cq_tagged_entry entry = {
			NULL, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA, 5, NULL, 99, 7};

		memcpy(&entry, entries + size, size);
		check(entry.op_context == CONTEXT(2) && entry.len == 5);
		check_equal(entry.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
		check(entry.data == 99 && entry.tag == 7);
		node_close(node);
	}
}

api_test(queues, an_error_keeps_its_place_and_has_a_text)
{
	struct pair pair = pair_open(NULL);
	struct fid_cq *cq = pair.b->receive_cq;
	struct fi_cq_tagged_entry entries[3];
	struct fi_cq_err_entry error = {0};
	char text[5];

	check_equal(fi_cq_readerr(cq, &error, 0), -FI_EAGAIN);
	for (int i = 1; i <= 3; i++) {
		receive_empty(pair.b->ep, i);
		post(fi_inject(pair.a->ep, "x", i == 2, pair.to_b));
	}
	check_equal(fi_cq_sread(cq, entries, 3, NULL, PATIENCE_MS), 1);
	check_equal(fi_cq_sread(cq, entries, 3, NULL, PATIENCE_MS), -FI_EAVAIL);
	check_equal(fi_cq_readerr(cq, &error, 0), 1);
	check(error.op_context == CONTEXT(2) && error.err == FI_ETRUNC && error.olen == 1);
	check(!error.err_data && !error.err_data_size);
	check(!strcmp(fi_cq_strerror(cq, error.prov_errno, NULL, NULL, 0), fi_strerror(FI_ETRUNC)));
	check(!strcmp(fi_cq_strerror(cq, error.prov_errno, NULL, text, sizeof(text)), "Trun"));
	await(cq, CONTEXT(3));
}

static void *read_until_signalled(void *cq)
{
	struct fi_cq_tagged_entry entry;

	check_equal(fi_cq_sread(cq, &entry, 1, NULL, -1), -FI_EAGAIN);
	return NULL;
}

api_test(queues, a_blocking_read_ends_at_its_time_or_on_a_signal)
{
	struct node *node = node_open(&(struct options){.wait = FI_WAIT_UNSPEC});
	struct fi_cq_tagged_entry entry;
	pthread_t thread;

	check_ok(fi_cq_signal(node->receive_cq));
	read_until_signalled(node->receive_cq);

	/* The signal is spent. */
	double start = wall_seconds();

	check_equal(fi_cq_sread(node->receive_cq, &entry, 1, NULL, 30), -FI_EAGAIN);
	check(wall_seconds() - start >= 0.03);
	check_ok(pthread_create(&thread, NULL, read_until_signalled, node->receive_cq));
	check_equal(fi_cq_sread(node->send_cq, &entry, 1, NULL, 10), -FI_EAGAIN);
	check_ok(fi_cq_signal(node->receive_cq));
	pthread_join(thread, NULL);
}

parts_test(queues, a_blocking_read_waits_for_its_threshold)
{
	struct node *node = node_open(NULL);
	struct fi_cq_attr attributes = {.wait_obj = FI_WAIT_UNSPEC,
					.wait_cond = FI_CQ_COND_THRESHOLD};
	struct fi_cq_entry entries[3];
	struct fid_cq *cq;

	check_ok(fi_cq_open(node->domain, &attributes, &cq, NULL));
	part_keep(&cq->fid);

	struct fid_ep *ep = part_endpoint(node, node->info, node->av, cq);
	fi_addr_t to = insert_name(node->av, &ep->fid);

	check_ok(fi_enable(ep));
	for (int i = 1; i <= 3; i++) {
		receive_empty(ep, i);
		post(fi_inject(node->ep, NULL, 0, to));
	}
	check_equal(fi_cq_sread(cq, entries, 3, CONTEXT(3), PATIENCE_MS), 3);
	check(entries[2].op_context == CONTEXT(3));
}

api_test(queues, a_descriptor_is_readable_when_a_completion_follows_trywait)
{
	struct pair pair =
		pair_open(&(struct options){.wait = FI_WAIT_FD, .progress = FI_PROGRESS_MANUAL});
	struct fid *fid = &pair.b->receive_cq->fid;
	int fd = descriptor_of(fid);

	pair_settle(&pair);
	for (int round = 1; round <= 3; round++) {
		receive_empty(pair.b->ep, round);
		check_ok(try_wait(pair.b, fid));
		check(!is_readable(fd, 0));
		post(fi_inject(pair.a->ep, NULL, 0, pair.to_b));
		check(is_readable(fd, PATIENCE_MS));
		check_equal(try_wait(pair.b, fid), -FI_EAGAIN);
		await(pair.b->receive_cq, CONTEXT(round));
	}
	check_ok(try_wait(pair.b, fid));
	check_ok(fi_cq_signal(pair.b->receive_cq));
	check(is_readable(fd, 0));
}

parts_test(queues, a_counter_has_a_descriptor_too)
{
	struct node *node = node_open(NULL);
	struct fid_cntr *counter = part_counter(node, FI_WAIT_POLLFD, NULL);
	struct pollfd descriptor;
	struct fi_wait_pollfd list = {.fd = &descriptor};
	enum fi_wait_obj kind;

	check_ok(fi_control(&counter->fid, FI_GETWAITOBJ, &kind));
	check_equal(kind, FI_WAIT_POLLFD);
	check_equal(fi_control(&counter->fid, FI_GETWAIT, &list), -FI_ETOOSMALL);
	check_ok(fi_control(&counter->fid, FI_GETWAIT, &list));
	check_equal(try_wait(node, &node->send_cq->fid), -FI_EINVAL);
	for (int errors = 0; errors <= 1; errors++) {
		check_ok(try_wait(node, &counter->fid));
		check(!is_readable(descriptor.fd, 0));
		check_ok(errors ? fi_cntr_adderr(counter, 1) : fi_cntr_add(counter, 1));
		check(is_readable(descriptor.fd, 0));
		check_equal(try_wait(node, &counter->fid), -FI_EAGAIN);
	}
}

parts_test(queues, an_event_queue_returns_what_was_written_and_can_be_peeked_at)
{
	struct node *node = node_open(NULL);
	struct fid_eq *eq = part_eq(node, FI_WAIT_FD, NULL);
	struct fi_eq_entry entry;
	uint32_t type;

	check_equal(fi_eq_sread(eq, &type, &entry, sizeof(entry), 1, 0), -FI_EAGAIN);
	check_ok(try_wait(node, &eq->fid));
	check(!is_readable(descriptor_of(&eq->fid), 0));
	for (entry.data = 0; entry.data < 2; entry.data++)
		check_equal(fi_eq_write(eq, FI_NOTIFY, &entry, sizeof(entry), 0), sizeof(entry));
	check(is_readable(descriptor_of(&eq->fid), 0));
	check_equal(try_wait(node, &eq->fid), -FI_EAGAIN);
	check_equal(fi_eq_readerr(eq, &(struct fi_eq_err_entry){0}, 0), -FI_EAGAIN);
	check_equal(fi_eq_read(eq, &type, &entry, 8, 0), -FI_ETOOSMALL);
	for (int i = 0; i < 4; i++) {
		check_equal(fi_eq_sread(eq, &type, &entry, sizeof(entry), -1, i % 2 ? 0 : FI_PEEK),
			    sizeof(entry));
		check(type == FI_NOTIFY && entry.data == (uint64_t)i / 2);
	}
	check_equal(fi_eq_read(eq, &type, &entry, sizeof(entry), 0), -FI_EAGAIN);
}

parts_test(sets, a_wait_set_wakes_for_each_kind_of_member)
{
	struct node *node = node_open(NULL);
	struct fid_wait *set;

	check_ok(fi_wait_open(node->fabric, &(struct fi_wait_attr){.wait_obj = FI_WAIT_FD}, &set));
	part_keep(&set->fid);

	struct fid_cq *cq = part_cq(node, FI_WAIT_SET, set);
	struct fid_cntr *counter = part_counter(node, FI_WAIT_SET, set);
	struct fid_eq *eq = part_eq(node, FI_WAIT_SET, set);
	struct fid_ep *ep = part_endpoint(node, node->info, node->av, cq);
	fi_addr_t to = insert_name(node->av, &ep->fid);
	int fd = descriptor_of(&set->fid);

	check_ok(fi_enable(ep));
	check_equal(fi_close(&set->fid), -FI_EBUSY);
	check_equal(fi_wait(set, 1), -FI_ETIMEDOUT);
	for (int by_descriptor = 0; by_descriptor <= 1; by_descriptor++) {
		receive_empty(ep, 1);
		check_ok(try_wait(node, &set->fid));
		check(!is_readable(fd, 0));
		post(fi_inject(node->ep, NULL, 0, to));
		check(by_descriptor ? is_readable(fd, PATIENCE_MS) : !fi_wait(set, PATIENCE_MS));
		await(cq, CONTEXT(1));
	}
	check_ok(try_wait(node, &set->fid));
	check_ok(fi_cntr_add(counter, 1));
	check(is_readable(fd, 0));
	check_ok(fi_wait(set, 0));
	check_equal(fi_wait(set, 0), -FI_ETIMEDOUT);
	check_equal(fi_eq_write(eq, FI_NOTIFY, &fd, sizeof(fd), 0), sizeof(fd));
	check_ok(fi_wait(set, 0));
}

parts_test(sets, a_poll_set_names_the_members_that_have_news)
{
	struct node *node = node_open(NULL);
	struct fid_cq *cq = part_cq(node, FI_WAIT_NONE, NULL);
	struct fid_cntr *counter = part_counter(node, FI_WAIT_NONE, NULL);
	struct fid_ep *ep = part_endpoint(node, node->info, node->av, cq);
	struct fid_poll *set;
	void *found[2];

	check_ok(fi_enable(ep));
	check_ok(fi_poll_open(node->domain, &(struct fi_poll_attr){0}, &set));
	check_ok(fi_poll_add(set, &cq->fid, 0));
	check_ok(fi_poll_add(set, &counter->fid, 0));
	check_equal(fi_poll_add(set, &ep->fid, 0), -FI_EINVAL);
	check_equal(fi_close(&counter->fid), -FI_EBUSY);
	check_equal(fi_poll(set, found, 2), 0);

	receive_empty(ep, 1);
	post(fi_inject(node->ep, NULL, 0, insert_name(node->av, &ep->fid)));
	wait_until(fi_poll(set, found, 2) == 1);
	check(found[0] == cq->fid.context);
	/* With room for one, the queue that is never read does not hide the counter. */
	check_ok(fi_cntr_add(counter, 1));
	check_equal(fi_poll(set, found, 1), 1);
	check(found[0] == counter->fid.context);
	await(cq, CONTEXT(1));
	check_equal(fi_poll(set, found, 2), 0);

	check_ok(fi_poll_del(set, &cq->fid, 0));
	check_equal(fi_poll_del(set, &cq->fid, 0), -FI_EINVAL);
	check_ok(fi_poll_del(set, &counter->fid, 0));
	check_ok(fi_close(&set->fid));
}

parts_test(sets, a_counter_that_is_reset_and_counts_to_its_old_value_has_news)
{
	struct pair pair = pair_open(&(struct options){.disabled = true});
	struct fid_cntr *counter = part_counter(pair.a, FI_WAIT_FD, NULL);
	struct fid_poll *set;
	void *found;

	check_ok(fi_ep_bind(pair.a->ep, &counter->fid, FI_SEND));
	check_ok(fi_enable(pair.a->ep));
	check_ok(fi_enable(pair.b->ep));
	check_ok(fi_poll_open(pair.a->domain, &(struct fi_poll_attr){0}, &set));
	check_ok(fi_poll_add(set, &counter->fid, 0));
	for (int round = 0; round < 3; round++) {
		in_case("round %d", round);
		check_ok(fi_cntr_set(counter, 0));
		pair_settle(&pair);
		check_equal(fi_cntr_read(counter), 1);
		check_equal(fi_poll(set, &found, 1), 1);
		check_equal(fi_poll(set, &found, 1), 0);
		check_equal(try_wait(pair.a, &counter->fid), -FI_EAGAIN);
		check_ok(try_wait(pair.a, &counter->fid));
	}
	check_ok(fi_poll_del(set, &counter->fid, 0));
	check_ok(fi_close(&set->fid));
	check_ok(fi_close(&pair.a->ep->fid));
	pair.a->ep = NULL;
}
