/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Answers fi_getinfo(): each endpoint type that meets the hints, on each network that does. */
#include "api/getinfo.h"

#include "api/domain.h"
#include "api/network_choice.h"
#include "api/nic.h"
#include "api/offer.h"
#include "api/remote_comm.h"
#include "api/versions.h"

/* The most wanted first. */
static const enum fi_ep_type types[] = {FI_EP_RDM, FI_EP_MSG, FI_EP_DGRAM};

struct query {
	struct network_filter source;
	struct address destination;
	const struct api_domain *domain; /* an open one among the hints */
};

static int read_hinted_address(const char *field, const void *name, size_t length, int *family,
			       struct address *address)
{
	if (!name)
		return 0;
	if (address_from_socket(address, name, length) &&
	    (!*family || *family == address->family)) {
		*family = address->family;
		return 0;
	}
	log_info("%s, of %zu bytes, is not a socket address of the family asked for; weft offers "
		 "FI_SOCKADDR_IN and FI_SOCKADDR_IN6",
		 field, length);
	return -FI_ENODATA;
}

/* An open fabric or domain among the hints stands for its name. */
static void read_names(const struct fi_info *hints, struct query *query)
{
	struct network_filter *source = &query->source;

	if (hints->fabric_attr) {
		struct api_fabric *fabric = fabric_of(hints->fabric_attr->fabric);

		source->fabric = fabric && *fabric->name ? fabric->name : hints->fabric_attr->name;
	}
	if (hints->domain_attr) {
		struct api_domain *domain = api_domain_of(hints->domain_attr->domain);

		query->domain = domain;
		source->domain = domain ? domain->network.domain : hints->domain_attr->name;
		if (domain)
			source->fabric = domain->network.fabric;
	}
}

static int read_query(const char *node, const char *service, uint64_t flags,
		      const struct fi_info *hints, struct query *query)
{
	struct network_filter *source = &query->source;
	bool named = node || service;
	bool names_source = named && flags & FI_SOURCE;
	int error = 0;

	source->family = network_family(hints->addr_format);
	read_names(hints, query);
	if (!names_source)
		error = read_hinted_address("src_addr", hints->src_addr, hints->src_addrlen,
					    &source->family, &source->address);
	if (!error && (!named || names_source))
		error = read_hinted_address("dest_addr", hints->dest_addr, hints->dest_addrlen,
					    &source->family, &query->destination);
	if (!error && named)
		error = network_resolve(node, service, source->family, flags,
					names_source ? &source->address : &query->destination);
	/* A service alone is a port in either family. */
	if (names_source && !node)
		source->address.family = 0;
	/* Its interface may have other addresses, at which it can open no endpoint. */
	if (query->domain && address_is_wildcard(&source->address)) {
		uint16_t port = source->address.port;

		source->address = query->domain->network.address;
		source->address.port = port;
	}
	if (error || !query->destination.family)
		return error;
	source->family = query->destination.family;
	if (!address_is_wildcard(&source->address) || source->fabric || source->domain)
		return 0;
	/* The kernel cannot route it without a scope, which any such port gives. */
	if (address_is_link_local(&query->destination)) {
		source->fabric = "fe80::/64";
		return 0;
	}

	uint16_t port = source->address.port;

	error = network_route(&query->destination, &source->address);
	source->address.port = port;
	return error;
}

/* A passive endpoint that is given only a port hears every address. */
static struct address offered_source(const struct network *network,
				     const struct network_filter *asked, enum fi_ep_type type)
{
	struct address source = network->address;

	if (type == FI_EP_MSG && asked->address.port && address_is_wildcard(&asked->address) &&
	    !asked->fabric && !asked->domain)
		memset(source.ip, 0, sizeof(source.ip));
	return source;
}

static bool place(struct fi_info *info, const struct network *network, const struct query *query)
{
	struct address source = offered_source(network, &query->source, info->ep_attr->type);
	const struct address *destination = &query->destination;

	info->addr_format = network->address.family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
	info->fabric_attr->name = strdup(network->fabric);
	/* A domain that was asked for by its device's name keeps that. */
	info->domain_attr->name =
		strdup(query->source.domain ? query->source.domain : network->domain);
	info->nic = network->rdma ? nic_open(&network->adapter) : NULL;
	return info->fabric_attr->name && info->domain_attr->name &&
	       (info->nic || !network->rdma) &&
	       network_store(&source, &info->src_addr, &info->src_addrlen) &&
	       (!destination->family ||
		network_store(destination, &info->dest_addr, &info->dest_addrlen));
}

/* Returns how many. */
static size_t choose_types(const struct fi_info *hints, enum fi_ep_type *chosen)
{
	enum fi_ep_type asked = hints->ep_attr ? hints->ep_attr->type : FI_EP_UNSPEC;
	size_t count = 0;

	if (asked > FI_EP_RDM)
		log_info("ep_attr->type asks for %u; weft offers FI_EP_RDM, FI_EP_MSG and "
			 "FI_EP_DGRAM",
			 asked);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (asked && asked != types[i])
			continue;
		if (offer_meets(hints, types[i], LOG_LEVEL_INFO))
			chosen[count++] = types[i];
		else if (types[i] == FI_EP_RDM)
			break; /* the others offer less */
	}
	return count;
}

/* The mode of an open domain is settled. Open MPI 5 asks again about the one that it has. */
static bool keep_region_mode(struct fi_domain_attr *answer, const struct fi_info *hints,
			     uint32_t version)
{
	struct api_domain *domain = api_domain_of(answer->domain);

	if (!domain)
		return true;
	if (domain->basic_regions == !!(answer->mr_mode & (MR_MODE_BASIC | FI_MR_VIRT_ADDR)))
		return true;
	/* Until version 1.5, a mode of 0 means that either will do. */
	if (version < FI_VERSION(1, 5) && !hints->domain_attr->mr_mode) {
		answer->mr_mode = MR_MODE_BASIC;
		return true;
	}
	if (domain->basic_regions || answer->mr_mode == MR_MODE_BASIC) {
		log_info("domain_attr->mr_mode asks for one kind of region; the open domain among "
			 "the hints offers only %s ones",
			 domain->basic_regions ? "basic" : "scalable");
		return false;
	}
	answer->mr_mode = domain->info->domain_attr->mr_mode;
	return true;
}

int getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	    const struct fi_info *hints, struct fi_info **info)
{
	static const struct fi_info no_hints;
	enum fi_ep_type chosen[ARRAY_SIZE(types)];
	struct query query = {0};
	struct network *networks = NULL;

	if (flags & GETINFO_FOR_LAYERING)
		return -FI_ENODATA;
	hints = hints ? hints : &no_hints;

	size_t type_count = offer_meets_newer_hints(hints) ? choose_types(hints, chosen) : 0;
	int error = type_count ? read_query(node, service, flags, hints, &query) : -FI_ENODATA;
	ssize_t count = error ? error : network_find(&query.source, &networks);

	if (!networks)
		return (int)count;
	if (address_is_wildcard(&query.source.address) && !query.source.domain)
		count = (ssize_t)networks_shortlist(networks, count);
	count = (ssize_t)remote_comm_select(hints, &query.destination, networks, count);

	struct fi_info *first = NULL;
	struct fi_info **next = &first;

	for (size_t i = 0; i < type_count * count; i++, next = &(*next)->next) {
		*next = offer_make(hints, chosen[i / count], version);
		if (!*next || !place(*next, &networks[i % count], &query)) {
			fi_freeinfo(first);
			free(networks);
			return log_error(-FI_ENOMEM, "out of memory for fi_getinfo()'s answer");
		}
		if (!keep_region_mode((*next)->domain_attr, hints, version)) {
			fi_freeinfo(first);
			free(networks);
			return -FI_ENODATA;
		}
		remote_comm_answer(*next, hints, &networks[i % count]);
		(*next)->fabric_attr->fabric =
			hints->fabric_attr ? hints->fabric_attr->fabric : NULL;
		(*next)->tx_attr->tclass = hints->tx_attr ? hints->tx_attr->tclass : 0;
		(*next)->domain_attr->tclass = hints->domain_attr ? hints->domain_attr->tclass : 0;
	}
	free(networks);
	if (!first)
		return -FI_ENODATA;
	*info = first;
	return 0;
}
