/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This host's IP addresses, and the names by which users give addresses. */
#pragma once

#include <net/if.h>

#include <rdma/fabric.h>

#include "link/adapter.h"
#include "proto/proto.h"

/* One IP address of this host: what a domain is opened on. */
struct network {
	struct address address;
	unsigned int prefix_length;
	bool rdma;
	struct adapter adapter;				/* with "rdma" */
	char domain[IF_NAMESIZE];			/* the interface */
	char fabric[INET6_ADDRSTRLEN + sizeof("/128")]; /* the subnet */
};

/* Zero fields ask for nothing. */
struct network_filter {
	int family;
	struct address address; /* a wildcard asks only for its family; the port is passed on */
	const char *fabric;
	const char *domain; /* an interface, or an RDMA device */
};

/*
 * Returns how many networks match, the best first, in an array that the caller frees; or an error:
 * -FI_ENODATA, logged at level info, if none does.
 */
ssize_t network_find(const struct network_filter *filter, struct network **networks);
/* The best one for the source address and the names in an info. -FI_EINVAL if there is none. */
int network_of_info(const struct fi_info *info, struct network *network);
/* What a domain on that network may use, for domain_open(). Returns how many, or an error. */
ssize_t network_interfaces(const struct network *own,
			   struct interface_attributes interfaces[INTERFACES_MAX]);
/* An endpoint's name on a network, from a socket address whose IP address may be a wildcard. */
int network_choose_name(const struct network *network, const void *asked, size_t length,
			struct address *name);
/* The address from which this host reaches another. Sends nothing. */
int network_route(const struct address *to, struct address *from);

/* The DSCP that a domain's info asks for. A label asks for none: fabrics agree on no mapping. */
bool network_dscp(const struct fi_info *info, uint8_t *dscp);

/* AF_UNSPEC for a format that takes both families, and -1 for one that weft does not speak. */
int network_family(uint32_t address_format);
/*
 * Takes a node and a service as fi_getinfo(3) does, and its flags FI_NUMERICHOST and FI_SOURCE.
 * Prefers IPv4 for AF_UNSPEC. Returns 0 or -FI_ENODATA, logged at level info.
 */
int network_resolve(const char *node, const char *service, int family, uint64_t flags,
		    struct address *address);
/* Serves fi_getname() and its like. Returns 0 or -FI_ETOOSMALL. */
int network_copy_out(const struct address *address, void *to, size_t *size);
/* Replaces one of an info's addresses. Returns false when memory has run out. */
bool network_store(const struct address *address, void **field, size_t *length);

static inline size_t network_address_size(int family)
{
	return family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
}
