/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks the RDMA devices, the state of their ports and their IP addresses, from sysfs. */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <unistd.h>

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

/* Takes the first address that is not link-local, and IPv4 before IPv6. */
static void take_address(const char *interface, char text[INET6_ADDRSTRLEN])
{
	size_t length = strlen(interface);
	struct ifaddrs *all;

	if (!length || getifaddrs(&all))
		return;
	for (const struct ifaddrs *at = all; at; at = at->ifa_next) {
		struct address address;

		/* An alias is named "interface:label". */
		if (!at->ifa_addr || strcspn(at->ifa_name, ":") != length ||
		    strncmp(at->ifa_name, interface, length) != 0 ||
		    !address_from_socket(&address, at->ifa_addr, sizeof(union socket_address)))
			continue;

		bool link_local = address.ip[0] == 0xfe && (address.ip[1] & 0xc0) == 0x80;

		if (address.family == AF_INET ? !*text || strchr(text, ':') : !*text && !link_local)
			inet_ntop(address.family, address.ip, text, INET6_ADDRSTRLEN);
	}
	freeifaddrs(all);
}

static void visit_roce_interface(const char *directory, const char *name, void *context)
{
	struct port *port = context;

	take_address(read_line(directory, name).text, port->found.address);
}

static void visit_infiniband_interface(const char *directory, const char *name, void *context)
{
	struct port *port = context;
	char *leaf = format_text("%s/dev_port", name);

	if (strtol(read_line(directory, leaf).text, NULL, 10) + 1 == strtol(port->number, NULL, 10))
		take_address(name, port->found.address);
	free(leaf);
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
	if (!*port->found.address) {
		finding(FINDING_WARNING, TOPIC,
			infiniband ? "load ib_ipoib, and give the port's interface an address"
				   : "give its network interface an address",
			"%s is active but has no IP address, which weft needs to connect", name);
		return false;
	}
	finding_ok(TOPIC, "%s is active: %s, %s, address %s", name, layer.text,
		   read_line(port->directory, "rate").text, port->found.address);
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
			"to reach other hosts, load the adapter's driver, or add Soft-RoCE with "
			"'rdma link add rxe0 type rxe netdev INTERFACE'",
			"there is no RDMA device, so weft reaches only this host");
	else if (settings.links & SETTING_LINK_VERBS && access(MANAGER_DEVICE, R_OK | W_OK))
		finding(FINDING_PROBLEM, TOPIC,
			"run 'modprobe rdma_ucm'; give a container all of /dev/infiniband",
			"cannot use " MANAGER_DEVICE ": %s", strerror(errno));
	return ports;
}
