/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Endpoints with tagged messages. Those of one process share a domain. */
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include "scale.h"

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;

ssize_t must_at(ssize_t result, const char *what)
{
	if (result < 0)
		give_up(what, fi_strerror((int)-result));
	return result;
}

void sites_prepare(const char *address)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		give_up("fi_allocinfo", "no memory");
	hints->caps = FI_TAGGED | FI_SOURCE;
	hints->addr_format = FI_SOCKADDR_IN;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = strdup("weft");
	must(fi_getinfo(FI_VERSION(1, 17), address, NULL, FI_SOURCE, hints, &info));
	fi_freeinfo(hints);
}

void site_open(struct site *site)
{
	size_t length = sizeof(site->name);

	if (!domain) {
		must(fi_fabric(info->fabric_attr, &fabric, NULL));
		must(fi_domain(fabric, info, &domain, NULL));
	}
	must(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &site->av, NULL));
	must(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &site->cq,
			NULL));
	must(fi_endpoint(domain, info, &site->endpoint, NULL));
	must(fi_ep_bind(site->endpoint, &site->av->fid, 0));
	must(fi_ep_bind(site->endpoint, &site->cq->fid, FI_TRANSMIT | FI_RECV));
	must(fi_enable(site->endpoint));
	must(fi_getname(&site->endpoint->fid, &site->name, &length));
}

void site_close(struct site *site)
{
	must(fi_close(&site->endpoint->fid));
	must(fi_close(&site->cq->fid));
	must(fi_close(&site->av->fid));
}

fi_addr_t site_insert(struct site *site, const struct sockaddr_in *name)
{
	fi_addr_t address;

	if (must(fi_av_insert(site->av, name, 1, &address, 0, NULL)) != 1)
		give_up("fi_av_insert", "the address was refused");
	return address;
}

static int await_from(struct site *site, fi_addr_t *source)
{
	struct fi_cq_err_entry failure = {0};
	struct fi_cq_entry entry;
	ssize_t result;

	wait_for((result = fi_cq_readfrom(site->cq, &entry, 1, source)) != -FI_EAGAIN);
	must(result == -FI_EAVAIL ? fi_cq_readerr(site->cq, &failure, 0) : result);
	return failure.err;
}

int site_await(struct site *site)
{
	fi_addr_t source;

	return await_from(site, &source);
}

void site_inject(struct site *site, fi_addr_t peer, uint64_t tag, const void *bytes, size_t length)
{
	ssize_t result;

	wait_for((result = fi_tinject(site->endpoint, bytes, length, peer, tag)) != -FI_EAGAIN);
	must_at(result, "fi_tinject");
}

fi_addr_t site_receive(struct site *site, uint64_t tag, void *bytes, size_t length)
{
	fi_addr_t source = FI_ADDR_NOTAVAIL;

	must(fi_trecv(site->endpoint, bytes, length, NULL, FI_ADDR_UNSPEC, tag, 0, NULL));
	must_at(-await_from(site, &source), "a receive, or an inject before it");
	return source;
}
