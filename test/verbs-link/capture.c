/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* capture INTERFACE: prints the traffic class of each RoCE packet of an RC queue pair, over IPv4.
 */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdio.h>

#define ROCE_PORT 4791
#define RC_OPCODES 0x20

int main(int count, char **arguments)
{
	struct sockaddr_ll interface = {.sll_family = AF_PACKET,
					.sll_protocol = htons(ETH_P_ALL),
					.sll_ifindex =
						count == 2 ? (int)if_nametoindex(arguments[1]) : 0};
	int fd = socket(AF_PACKET, SOCK_DGRAM, 0);
	struct {
		struct iphdr ip;
		struct udphdr udp;
		uint8_t opcode;
	} packet;

	if (fd < 0 || !interface.sll_ifindex || bind(fd, (void *)&interface, sizeof(interface))) {
		perror("cannot capture");
		return 1;
	}
	puts("capturing");
	while (!fflush(stdout) && recv(fd, &packet, sizeof(packet), 0) > 0)
		if (packet.ip.version == 4 && packet.ip.protocol == IPPROTO_UDP &&
		    ntohs(packet.udp.dest) == ROCE_PORT && packet.opcode < RC_OPCODES)
			printf("%u\n", packet.ip.tos);
	return 1;
}
