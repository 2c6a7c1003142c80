// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/veth.h"

#include "tests/support/test.h"

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

void veth_ip(const char *format, ...)
{
	char line[256], *words[32] = { "ip" }, *rest = line;
	size_t count = 1;
	va_list args;
	int status;
	pid_t pid;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	while (rest && count < ARRAY_SIZE(words) - 1)
		words[count++] = strsep(&rest, " ");
	assert_int_equal(posix_spawnp(&pid, "ip", NULL, NULL, words, environ), 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

void veth_enter(void)
{
	if (unshare(CLONE_NEWNET)) {
		assert_int_equal(errno, EPERM);
		skip();
	}
	veth_ip("link set lo up");
}

void veth_pair(const char *name, const char *peer, unsigned int queues)
{
	/* Without an IPv6 address there is no neighbour discovery, and no multicast report. */
	veth_ip("link add name %s numtxqueues %u numrxqueues %u type veth peer name %s "
		"numtxqueues %u numrxqueues %u",
		name, queues, queues, peer, queues, queues);
	veth_ip("link set dev %s addrgenmode none", name);
	veth_ip("link set dev %s addrgenmode none", peer);
	veth_ip("link set dev %s up", name);
	veth_ip("link set dev %s up", peer);
	/* Asking for a link makes the kernel act on its carrier now; until then it drops frames. */
	for (int i = 0; i < 2; i++) {
		char command[128];

		snprintf(command, sizeof(command),
			 "until ip link show dev %s | grep -q 'state UP'; do sleep 0.01; done",
			 i ? peer : name);
		assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
	}
}

int veth_socket(const char *name)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_ifindex = (int)if_nametoindex(name) };
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	assert_true(fd >= 0 && address.sll_ifindex);
	assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

void veth_send(int fd, const void *frame, size_t size)
{
	ssize_t sent;

	/* A peer whose ring or backlog is full refuses the frame, and has not seen it. */
	while ((sent = send(fd, frame, size, 0)) < 0 && (errno == ENOBUFS || errno == EINTR))
		usleep(100);
	assert_int_equal(sent, size);
}

void veth_udp(uint8_t *frame, size_t size, uint32_t from, uint32_t to, uint16_t port,
	      uint32_t serial)
{
	struct ether_header ether = { { 2, 0, 0, 0, 0, 2 },
				      { 2, 0, 0, 0, 0, 1 },
				      htons(ETHERTYPE_IP) };
	struct iphdr ip = {
		.version = 4,
		.ihl = 5,
		.tot_len = htons(size - sizeof(ether)),
		.ttl = 64,
		.protocol = IPPROTO_UDP,
		.saddr = htonl(0x0a000000 + from),
		.daddr = htonl(0x0a000000 + to),
	};
	struct udphdr udp = {
		.source = htons(1024),
		.dest = htons(port),
		.len = htons(size - sizeof(ether) - sizeof(ip)),
	};
	uint8_t *at = memset(frame, 0, size);

	at = mempcpy(at, &ether, sizeof(ether));
	at = mempcpy(at, &ip, sizeof(ip));
	at = mempcpy(at, &udp, sizeof(udp));
	memcpy(at, &serial, sizeof(serial));
}
