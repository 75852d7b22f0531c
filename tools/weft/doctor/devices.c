/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks the RDMA devices, the state of their ports and their IP addresses, from sysfs. */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/interface_list.h"
#include "base/path.h"
#include "base/settings.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/finding.h"
#include "weft/output.h"

#define TOPIC "devices"
#define MANAGER_DEVICE "/dev/infiniband/rdma_cm"

struct line {
	char text[64];
};

struct port {
	const char *device;    /* its directory */
	const char *directory; /* the port's */
	const char *number;
	struct rdma_port found;
	struct line interface; /* the one with the address, or else any; or empty */
	int rank;	       /* of the address */
};

/* Empty if the file cannot be read. */
static struct line read_line(const char *directory, const char *leaf)
{
	char *path = format_text("%s/%s", directory, leaf);
	struct line line;

	path_read_line(path, line.text, sizeof(line.text));
	free(path);
	return line;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* Calls visit() for each entry of a directory, in order, and returns their number. */
static int walk(const char *parent, const char *leaf,
		void (*visit)(const char *directory, const char *name, void *context),
		void *context)
{
	char *directory = format_text("%s/%s", parent, leaf);
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_visible, versionsort);

	for (int i = 0; i < count; i++) {
		visit(directory, entries[i]->d_name, context);
		free(entries[i]);
	}
	free(entries);
	free(directory);
	return count < 0 ? 0 : count;
}

static uint8_t prefix_length_of(const struct sockaddr *mask)
{
	struct address address;
	uint8_t length = 0;

	if (mask && address_from_socket(&address, mask, sizeof(union socket_address)))
		for (size_t i = 0; i < sizeof(address.ip); i++)
			length += __builtin_popcount(address.ip[i]);
	return length;
}

/* Takes IPv4 before IPv6, and a link-local address last. */
static void take_address(const char *interface, struct port *port)
{
	size_t length = strlen(interface);
	struct ifaddrs *all;

	if (!length || getifaddrs(&all))
		return;
	if (!port->rank)
		snprintf(port->interface.text, sizeof(port->interface.text), "%.63s", interface);
	for (const struct ifaddrs *at = all; at; at = at->ifa_next) {
		struct address address;

		/* An alias is named "interface:label". */
		if (!at->ifa_addr || !(at->ifa_flags & IFF_UP) ||
		    strcspn(at->ifa_name, ":") != length ||
		    strncmp(at->ifa_name, interface, length) != 0 ||
		    !address_from_socket(&address, at->ifa_addr, sizeof(union socket_address)))
			continue;

		int rank = address.family == AF_INET ? 3 : 2 - address_is_link_local(&address);

		if (rank > port->rank) {
			port->rank = rank;
			port->found.prefix_length = prefix_length_of(at->ifa_netmask);
			snprintf(port->interface.text, sizeof(port->interface.text), "%.63s",
				 interface);
			inet_ntop(address.family, address.ip, port->found.address,
				  INET6_ADDRSTRLEN);
		}
	}
	freeifaddrs(all);
}

static void visit_roce_interface(const char *directory, const char *name, void *context)
{
	struct port *port = context;

	take_address(read_line(directory, name).text, port);
}

static void visit_infiniband_interface(const char *directory, const char *name, void *context)
{
	struct port *port = context;
	char *leaf = format_text("%s/dev_port", name);

	if (strtol(read_line(directory, leaf).text, NULL, 10) + 1 == strtol(port->number, NULL, 10))
		take_address(name, port);
	free(leaf);
}

static struct line read_fact(const char *directory, const char *leaf)
{
	struct line line = read_line(directory, leaf);

	return *line.text ? line : (struct line){"unknown"};
}

static void report_no_address(const struct port *port, bool infiniband)
{
	const char *interface = *port->interface.text ? port->interface.text : "INTERFACE";
	char *remedy = format_text(
		"on every host, as root: %s'ip link set %s up', which gives it a link-local IPv6 "
		"address that weft can use; if IPv6 is off, also 'ip address add ADDRESS/PREFIX "
		"dev %s'",
		infiniband && !*port->interface.text
			? "'modprobe ib_ipoib' (and add it to /etc/modules-load.d); find the "
			  "port's INTERFACE with 'ip link show type ipoib'; then "
			: "",
		interface, interface);

	finding(FINDING_WARNING, TOPIC, remedy,
		"%s is active but has no IP address, which weft needs to connect%s",
		port->found.name, infiniband ? " (its data does not pass through IPoIB)" : "");
	free(remedy);
}

static bool check_port(struct port *port)
{
	struct line state = read_line(port->directory, "state");
	struct line layer = read_line(port->directory, "link_layer");
	bool infiniband = !strcmp(layer.text, "InfiniBand");
	const char *name = port->found.name;

	if (!strstr(state.text, "ACTIVE")) {
		finding(FINDING_WARNING, TOPIC,
			infiniband
				? "check the cable, and that a subnet manager such as opensm runs"
				: "check the cable, and bring its network interface up",
			"%s is not active: its state is %s", name,
			state.text + strspn(state.text, "0123456789: "));
		return false;
	}
	if (infiniband)
		walk(port->device, "device/net", visit_infiniband_interface, port);
	else
		walk(port->directory, "gid_attrs/ndevs", visit_roce_interface, port);
	if (!interface_is_allowed(settings.devices, port->interface.text,
				  strrchr(port->device, '/') + 1,
				  strtoul(port->number, NULL, 10))) {
		finding(FINDING_NOTE, TOPIC, "change FI_WEFT_DEVICES to use it",
			"%s is left out by FI_WEFT_DEVICES", name);
		return false;
	}
	if (!port->rank) {
		report_no_address(port, infiniband);
		return false;
	}
	memcpy(port->found.interface, port->interface.text, sizeof(port->found.interface));
	port->found.infiniband = infiniband;
	finding_ok(TOPIC, "%s is active: %s, %s, address %s; adapter %s, board %s, firmware %s",
		   name, layer.text, read_line(port->directory, "rate").text, port->found.address,
		   read_fact(port->device, "hca_type").text,
		   read_fact(port->device, "board_id").text,
		   read_fact(port->device, "fw_ver").text);
	return true;
}

static void visit_port(const char *directory, const char *number, void *context)
{
	struct rdma_ports *ports = context;
	char *device = format_text("%.*s", (int)(strrchr(directory, '/') - directory), directory);
	char *own = format_text("%s/%s", directory, number);
	struct port port = {.device = device, .directory = own, .number = number};

	snprintf(port.found.name, sizeof(port.found.name), "%.64s port %.8s",
		 strrchr(device, '/') + 1, number);
	if (check_port(&port)) {
		ports->items = reallocate(ports->items, ports->count + 1, sizeof(port.found));
		ports->items[ports->count++] = port.found;
	}
	free(own);
	free(device);
}

static void visit_device(const char *directory, const char *name, void *ports)
{
	char *device = format_text("%s/%s", directory, name);

	walk(device, "ports", visit_port, ports);
	free(device);
}

struct rdma_ports check_devices(void)
{
	const char *sysfs = getenv("SYSFS_PATH"); /* as libibverbs does */
	struct rdma_ports ports = {0};

	if (!walk(sysfs ? sysfs : "/sys", "class/infiniband", visit_device, &ports))
		finding(FINDING_NOTE, TOPIC,
			"for RDMA, load the adapter's driver, or add Soft-RoCE with "
			"'rdma link add rxe0 type rxe netdev INTERFACE'",
			"there is no RDMA device, so weft reaches other hosts only by TCP");
	else if (settings.links & SETTING_LINK_VERBS && access(MANAGER_DEVICE, R_OK | W_OK))
		finding(FINDING_PROBLEM, TOPIC,
			"run 'modprobe rdma_ucm'; give a container all of /dev/infiniband",
			"cannot use " MANAGER_DEVICE ": %s", strerror(errno));
	return ports;
}
