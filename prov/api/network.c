/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lists the interfaces' addresses and resolves names. */
#include "api/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "api/network_choice.h"
#include "api/object.h"
#include "api/versions.h"
#include "base/settings.h"

static void name_subnet(struct network *network, const struct sockaddr *netmask)
{
	struct address mask = {0};
	struct address subnet = network->address;
	char text[INET6_ADDRSTRLEN] = "";

	if (netmask)
		address_from_socket(&mask, netmask, network_address_size(subnet.family));
	for (size_t i = 0; i < sizeof(mask.ip); i++) {
		subnet.ip[i] &= mask.ip[i];
		network->prefix_length += __builtin_popcount(mask.ip[i]);
	}
	inet_ntop(subnet.family, subnet.ip, text, sizeof(text));
	(void)snprintf(network->fabric, sizeof(network->fabric), "%s/%u", text,
		       (uint8_t)network->prefix_length);
}

static bool is_usable(const struct ifaddrs *interface, struct address *address)
{
	const struct sockaddr *own = interface->ifa_addr;

	return own && interface->ifa_flags & IFF_UP &&
	       (own->sa_family == AF_INET || own->sa_family == AF_INET6) &&
	       address_from_socket(address, own, network_address_size(own->sa_family));
}

static bool has_address(const struct address *own, const struct network_filter *filter)
{
	const struct address *wanted = &filter->address;

	if ((filter->family && filter->family != own->family) ||
	    (wanted->family && wanted->family != own->family))
		return false;
	/* The loopback interface has all of 127.0.0.0/8. */
	return address_is_wildcard(wanted) || address_same_ip(own, wanted) ||
	       (address_is_loopback(own) && address_is_loopback(wanted));
}

static bool describe(const struct ifaddrs *interface, const struct network_filter *filter,
		     struct network *network)
{
	*network = (struct network){0};
	if (!is_usable(interface, &network->address) || !has_address(&network->address, filter))
		return false;
	name_subnet(network, interface->ifa_netmask);
	if (!address_is_wildcard(&filter->address))
		network->address = filter->address;
	network->address.port = 0;
	(void)snprintf(network->domain, sizeof(network->domain), "%s", interface->ifa_name);
	network->rdma = settings.links & SETTING_LINK_VERBS &&
			adapter_describe(&network->address, network->domain, &network->adapter);
	network->address.port = filter->address.port;
	/* A name has no room for a link-local address's scope, which only an RDMA port implies. */
	if (!network->rdma &&
	    (address_is_link_local(&network->address) || !(settings.links & ~SETTING_LINK_VERBS)))
		return false;
	return network_is_allowed(network) &&
	       (!filter->fabric || !strcmp(filter->fabric, network->fabric)) &&
	       (!filter->domain || !strcmp(filter->domain, network->domain) ||
		(network->rdma && !strcmp(filter->domain, network->adapter.name)));
}

static void explain_no_match(const struct network_filter *filter)
{
	int family = filter->family ? filter->family : filter->address.family;

	log_info("no interface is up with %s%s %s, fabric_attr->name %.64s and domain_attr->name "
		 "%.64s%s; \"fi_info -p weft\" lists what is offered",
		 settings.links & ~SETTING_LINK_VERBS ? "" : "an RDMA device (FI_WEFT_LINKS), ",
		 family == AF_INET6 ? "IPv6 address" : "address",
		 filter->address.family ? address_text(&filter->address).text : "(any)",
		 filter->fabric ? filter->fabric : "(any)",
		 filter->domain ? filter->domain : "(any)",
		 *settings.devices ? " among FI_WEFT_DEVICES" : "");
}

ssize_t network_find(const struct network_filter *filter, struct network **networks)
{
	struct ifaddrs *interfaces;
	size_t room = 1;
	size_t count = 0;

	if (getifaddrs(&interfaces))
		return log_errno("list the network interfaces");
	for (struct ifaddrs *at = interfaces; at; at = at->ifa_next)
		room++;

	struct network *found = object_allocate(room * sizeof(*found), "the list of interfaces");

	for (struct ifaddrs *at = interfaces; found && at; at = at->ifa_next)
		count += describe(at, filter, &found[count]);
	freeifaddrs(interfaces);
	if (!found)
		return -FI_ENOMEM;
	if (!count) {
		explain_no_match(filter);
		free(found);
		return -FI_ENODATA;
	}
	networks_rank(found, count);
	*networks = found;
	return (ssize_t)count;
}

int network_of_info(const struct fi_info *info, struct network *network)
{
	struct network_filter filter = {.family = network_family(info->addr_format)};
	struct network *found = NULL;

	if (filter.family < 0)
		return log_error(-FI_EINVAL, "addr_format %u is not one of IP", info->addr_format);
	if (info->src_addr &&
	    !address_from_socket(&filter.address, info->src_addr, info->src_addrlen))
		return log_error(-FI_EINVAL, "src_addr is not an IPv4 or IPv6 socket address");
	if (address_is_wildcard(&filter.address)) {
		filter.fabric = info->fabric_attr ? info->fabric_attr->name : NULL;
		filter.domain = info->domain_attr ? info->domain_attr->name : NULL;
	}

	ssize_t count = network_find(&filter, &found);

	if (count == -FI_ENODATA)
		return log_error(-FI_EINVAL, "the info names no usable address of this host");
	if (!found)
		return (int)count;
	*network = *found;
	free(found);
	return 0;
}

static struct interface_attributes interface_of(const struct network *network)
{
	struct interface_attributes interface = {network->address, network->prefix_length,
						 network->rdma, network->adapter.speed / 1000000,
						 ""};
	char text[INET6_ADDRSTRLEN] = "";

	inet_ntop(network->address.family, network->address.ip, text, sizeof(text));
	(void)snprintf(interface.name, sizeof(interface.name), "%.63s (%s)",
		       network->rdma ? network->adapter.name : network->domain, text);
	return interface;
}

ssize_t network_interfaces(const struct network *own,
			   struct interface_attributes interfaces[INTERFACES_MAX])
{
	struct network *found = NULL;

	interfaces[0] = interface_of(own);
	if (!own->rdma)
		return 1;

	ssize_t count =
		network_find(&(struct network_filter){.family = own->address.family}, &found);

	if (!found)
		return count < 0 ? count : 1;
	count = (ssize_t)networks_beside(found, count, own);
	for (ssize_t i = 0; i < count; i++)
		interfaces[1 + i] = interface_of(&found[i]);
	free(found);
	return 1 + count;
}

int network_choose_name(const struct network *network, const void *asked, size_t length,
			struct address *name)
{
	const struct address *own = &network->address;
	struct address address;

	if (!asked || !address_from_socket(&address, asked, length) ||
	    address.family != own->family)
		return log_error(-FI_EINVAL, "a name must be a socket address of the family of %s",
				 address_text(own).text);
	if (address_is_wildcard(&address))
		memcpy(address.ip, own->ip, sizeof(address.ip));
	if (!address_same_ip(&address, own) &&
	    !(address_is_loopback(&address) && address_is_loopback(own)))
		return log_error(-FI_EADDRNOTAVAIL, "%s lies outside the domain of %s",
				 address_text(&address).text, address_text(own).text);
	*name = address;
	return 0;
}

int network_route(const struct address *to, struct address *from)
{
	struct address target = *to;
	union socket_address name;

	target.port = 1;

	socklen_t length = address_to_socket(&target, &name);
	int fd = socket(to->family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool found = fd >= 0 && !connect(fd, &name.any, length) && address_of_socket(from, fd);

	if (found)
		from->port = 0;
	else
		log_info("no route to %s: %s", address_text(to).text, strerror(errno));
	if (fd >= 0)
		close(fd);
	return found ? 0 : -FI_ENODATA;
}

bool network_dscp(const struct fi_info *info, uint8_t *dscp)
{
	uint32_t tclass = info->tx_attr && info->tx_attr->tclass ? info->tx_attr->tclass
								 : info->domain_attr->tclass;

	if (tclass < FI_TC_DSCP || tclass >= FI_TC_DSCP + 64)
		return false;
	*dscp = fi_tc_dscp_get(tclass);
	return true;
}

int network_family(uint32_t address_format)
{
	switch (address_format) {
	case FI_FORMAT_UNSPEC:
	case FI_SOCKADDR:
	case FORMAT_SOCKADDR_IP:
		return AF_UNSPEC;
	case FI_SOCKADDR_IN:
		return AF_INET;
	case FI_SOCKADDR_IN6:
		return AF_INET6;
	default:
		return -1;
	}
}

/* Splits "fi_sockaddr_in://10.0.0.1:4000" or "fi_sockaddr_in6://[fd00::1]:4000" in place. */
static void split_address_string(char *text, const char **node, const char **service)
{
	char *host = strstr(text, "://") + strlen("://");
	char *end = *host == '[' ? strchr(host, ']') : NULL;

	host[strcspn(host, "/?")] = '\0';
	if (end) {
		host++;
		*end++ = '\0';
	}

	char *colon = strchr(end ? end : host, ':');

	if (colon)
		*colon++ = '\0';
	*node = *host ? host : NULL;
	*service = colon && *colon ? colon : NULL;
}

/* getaddrinfo() takes a larger number modulo 65,536. */
static bool is_port_too_large(const char *service)
{
	return service && strtoul(service, NULL, 10) > UINT16_MAX;
}

int network_resolve(const char *node, const char *service, int family, uint64_t flags,
		    struct address *address)
{
	struct addrinfo wanted = {.ai_family = family,
				  .ai_socktype = SOCK_STREAM,
				  .ai_flags = (flags & FI_SOURCE ? AI_PASSIVE : 0) |
					      (flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0)};
	struct addrinfo *answers;
	char text[NI_MAXHOST];

	if (node && !service && !strncmp(node, "fi_sockaddr", strlen("fi_sockaddr")) &&
	    strlen(node) < sizeof(text) && strstr(node, "://"))
		split_address_string(memcpy(text, node, strlen(node) + 1), &node, &service);

	int error = is_port_too_large(service) ? EAI_SERVICE
					       : getaddrinfo(node, service, &wanted, &answers);

	if (error) {
		log_info("cannot resolve node %.128s and service %.32s: %s", node ? node : "(none)",
			 service ? service : "(none)", gai_strerror(error));
		return -FI_ENODATA;
	}

	struct addrinfo *best = answers;

	while (best && best->ai_family != AF_INET)
		best = best->ai_next;
	best = best ? best : answers;

	bool found = best && address_from_socket(address, best->ai_addr, best->ai_addrlen);

	freeaddrinfo(answers);
	return found ? 0 : -FI_ENODATA;
}

int network_copy_out(const struct address *address, void *to, size_t *size)
{
	union socket_address name;
	size_t length = address_to_socket(address, &name);

	return size ? object_copy_out(to, size, &name, length) : -FI_EINVAL;
}

bool network_store(const struct address *address, void **field, size_t *length)
{
	size_t size = network_address_size(address->family);
	void *copy = malloc(size);

	if (!copy)
		return false;
	network_copy_out(address, copy, &size);
	free(*field);
	*field = copy;
	*length = size;
	return true;
}
