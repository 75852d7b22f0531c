/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens an endpoint with all that it needs, and closes it again. */
#include "fixture.h"

static const struct options defaults;
static _Thread_local struct node *nodes;

struct fi_info *hints_make(const struct options *options)
{
	struct fi_info *hints = fi_allocinfo();

	if (!options)
		options = &defaults;
	check(hints);
	hints->caps = (options->caps ? options->caps : DEFAULT_CAPS) | options->extra_caps;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAS | options->order;
	hints->rx_attr->msg_order = FI_ORDER_SAS | options->order;
	hints->tx_attr->op_flags = options->send_flags;
	if (options->mode == BASIC)
		hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->threading = options->threading;
	hints->domain_attr->data_progress = options->progress;
	hints->domain_attr->av_type = options->av_type;
	if (options->adjust)
		options->adjust(hints);
	return hints;
}

struct fi_info *info_get(const struct options *options)
{
	struct fi_info *hints = hints_make(options);
	const char *service = options ? options->service : NULL;
	uint32_t version = options && options->version ? options->version : API_VERSION;
	struct fi_info *info;

	check_ok(fi_getinfo(version, test_address(), service, FI_SOURCE, hints, &info));
	fi_freeinfo(hints);
	return info;
}

static struct fid_cq *bind_queue(struct node *node, uint64_t direction)
{
	const struct options *options = &node->options;
	struct fi_cq_attr attributes = {
		.size = options->cq_size,
		.format = options->format ? options->format : FI_CQ_FORMAT_TAGGED,
		.wait_obj = options->wait,
	};
	struct fid_cq *cq;

	check_ok(fi_cq_open(node->domain, &attributes, &cq, NULL));
	check_ok(fi_ep_bind(node->ep, &cq->fid,
			    direction | (options->selective ? FI_SELECTIVE_COMPLETION : 0)));
	return cq;
}

static void bind_counters(struct node *node)
{
	static const uint64_t events[COUNTER_KINDS] = {
		FI_SEND, FI_RECV, FI_READ, FI_WRITE, FI_REMOTE_READ, FI_REMOTE_WRITE,
	};
	struct fi_cntr_attr attributes = {.events = FI_CNTR_EVENTS_COMP,
					  .wait_obj = FI_WAIT_UNSPEC};
	int kinds = node->options.extra_caps & FI_RMA_EVENT ? COUNTER_KINDS : REMOTE_READS;

	for (int kind = 0; kind < kinds; kind++) {
		check_ok(fi_cntr_open(node->domain, &attributes, &node->counters[kind], NULL));
		check_ok(fi_ep_bind(node->ep, &node->counters[kind]->fid, events[kind]));
	}
}

struct node *node_open(const struct options *options)
{
	struct node *node = calloc(1, sizeof(*node));
	struct fi_av_attr av_attributes = {0};

	check(node);
	node->options = options ? *options : defaults;
	options = &node->options;
	node->info = info_get(options);
	if (options->neighbor) {
		node->fabric = options->neighbor->fabric;
		node->domain = options->neighbor->domain;
	} else {
		check_ok(fi_fabric(node->info->fabric_attr, &node->fabric, NULL));
		check_ok(fi_domain(node->fabric, node->info, &node->domain, NULL));
	}
	av_attributes.type = options->av_type ? options->av_type : FI_AV_TABLE;
	check_ok(fi_av_open(node->domain, &av_attributes, &node->av, NULL));
	check_ok(fi_endpoint(node->domain, node->info, &node->ep, NULL));
	check_ok(fi_ep_bind(node->ep, &node->av->fid, 0));
	if (!options->no_cq) {
		node->send_cq = bind_queue(node, FI_TRANSMIT);
		node->receive_cq = bind_queue(node, FI_RECV);
	}
	if (options->counters)
		bind_counters(node);
	if (!options->disabled)
		check_ok(fi_enable(node->ep));
	node->name_size = sizeof(node->name);
	check_ok(fi_getname(&node->ep->fid, &node->name, &node->name_size));
	node->next = nodes;
	nodes = node;
	return node;
}

#define close_if_open(object) check_ok((object) ? fi_close(&(object)->fid) : 0)

void node_close(struct node *node)
{
	struct node **link = &nodes;

	while (*link && *link != node)
		link = &(*link)->next;
	check(*link);
	*link = node->next;

	close_if_open(node->ep);
	while (node->regions) {
		struct region *region = node->regions;

		node->regions = region->next;
		close_if_open(region->mr);
		free(region);
	}
	for (int kind = 0; kind < COUNTER_KINDS; kind++)
		close_if_open(node->counters[kind]);
	close_if_open(node->send_cq);
	close_if_open(node->receive_cq);
	close_if_open(node->av);
	if (!node->options.neighbor) {
		close_if_open(node->domain);
		close_if_open(node->fabric);
	}
	fi_freeinfo(node->info);
	free(node);
}

/* Newest first, so that a domain outlives the neighbors that share it. */
void nodes_close(void)
{
	while (nodes)
		node_close(nodes);
}

fi_addr_t node_insert(struct node *node, const void *name)
{
	fi_addr_t address;

	check_equal(fi_av_insert(node->av, name, 1, &address, 0, NULL), 1);
	return address;
}

struct pair pair_join(struct node *a, struct node *b)
{
	return (struct pair){a, b, node_insert(b, &a->name), node_insert(a, &b->name)};
}

struct pair pair_open(const struct options *options)
{
	struct node *a = node_open(options);

	return pair_join(a, node_open(options));
}

void nodes_poll(void)
{
	for (struct node *node = nodes; node; node = node->next) {
		if (node->options.unpolled)
			continue;
		if (node->send_cq)
			fi_cq_read(node->send_cq, NULL, 0);
		else if (node->counters[SENDS])
			fi_cntr_read(node->counters[SENDS]);
	}
}
