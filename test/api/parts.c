/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens single objects, and closes them in the opposite order. */
#include "parts.h"

#include <poll.h>

static struct fid *parts[64];
static size_t part_count;

void part_keep(struct fid *fid)
{
	check(part_count < COUNT_OF(parts));
	parts[part_count++] = fid;
}

void part_close(struct fid *fid)
{
	for (size_t i = 0; i < part_count; i++)
		if (parts[i] == fid)
			parts[i] = NULL;
	check_ok(fi_close(fid));
}

void parts_close(void)
{
	for (; part_count; part_count--)
		if (parts[part_count - 1])
			part_close(parts[part_count - 1]);
}

struct fid_cq *part_cq(struct node *node, enum fi_wait_obj wait, struct fid_wait *set)
{
	struct fi_cq_attr attributes = {
		.format = FI_CQ_FORMAT_TAGGED, .wait_obj = wait, .wait_set = set};
	struct fid_cq *cq;

	check_ok(fi_cq_open(node->domain, &attributes, &cq, CONTEXT(part_count + 1)));
	part_keep(&cq->fid);
	return cq;
}

struct fid_cntr *part_counter(struct node *node, enum fi_wait_obj wait, struct fid_wait *set)
{
	struct fi_cntr_attr attributes = {.wait_obj = wait, .wait_set = set};
	struct fid_cntr *counter;

	check_ok(fi_cntr_open(node->domain, &attributes, &counter, CONTEXT(part_count + 1)));
	part_keep(&counter->fid);
	return counter;
}

struct fid_eq *part_eq(struct node *node, enum fi_wait_obj wait, struct fid_wait *set)
{
	struct fi_eq_attr attributes = {.flags = FI_WRITE, .wait_obj = wait, .wait_set = set};
	struct fid_eq *eq;

	check_ok(fi_eq_open(node->fabric, &attributes, &eq, NULL));
	part_keep(&eq->fid);
	return eq;
}

struct fid_av *part_av(struct node *node, struct fi_av_attr attributes)
{
	struct fid_av *av;

	check_ok(fi_av_open(node->domain, &attributes, &av, NULL));
	part_keep(&av->fid);
	return av;
}

struct fid_ep *part_endpoint(struct node *node, struct fi_info *info, struct fid_av *av,
			     struct fid_cq *cq)
{
	struct fid_ep *ep;

	check_ok(fi_endpoint(node->domain, info, &ep, NULL));
	part_keep(&ep->fid);
	if (av)
		check_ok(fi_ep_bind(ep, &av->fid, 0));
	if (cq)
		check_ok(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	return ep;
}

fi_addr_t insert_name(struct fid_av *av, struct fid *endpoint)
{
	struct sockaddr_storage name;
	size_t size = sizeof(name);
	fi_addr_t address;

	check_ok(fi_getname(endpoint, &name, &size));
	check_equal(fi_av_insert(av, &name, 1, &address, 0, NULL), 1);
	return address;
}

bool is_readable(int fd, int timeout)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout) == 1;
}

void ask_for_connections(struct fi_info *hints)
{
	hints->ep_attr->type = FI_EP_MSG;
}
