// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Spread packets over queues by their pair of IP addresses. The kernel's own hash takes in the
 * ports, and so parts a flow from its fragments, unless it is allowed to join them first; and an
 * FTP session from its data.
 */
#include "libnpf/packet/packet.h"

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <net/if_arp.h>

#define TAGS_MAX 4
#define PROGRAM_MAX 96

struct program {
	struct sock_filter insns[PROGRAM_MAX];
	u16 count;
};

static void emit(struct program *program, u16 code, u32 k)
{
	program->insns[program->count++] = (struct sock_filter)BPF_STMT(code, k);
}

static void emit_if(struct program *program, u32 value, u8 equal, u8 other)
{
	program->insns[program->count++] =
		(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, equal, other);
}

/* Leaves the EtherType in A, and where its header starts in X. */
static void find_network(struct program *program)
{
	emit(program, BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_HATYPE);
	emit_if(program, ARPHRD_ETHER, 3, 0);
	emit(program, BPF_LDX | BPF_IMM, SKF_NET_OFF);
	emit(program, BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PROTOCOL);
	emit(program, BPF_JMP | BPF_JA, 2);
	/* Where the network header is said to be, behind tags, depends on the direction. */
	emit(program, BPF_LDX | BPF_IMM, SKF_LL_OFF + ETH_HLEN);
	emit(program, BPF_LD | BPF_H | BPF_ABS, SKF_LL_OFF + 2 * ETH_ALEN);
	for (u32 i = 0; i < TAGS_MAX; i++) {
		emit_if(program, ETH_P_8021Q, 2, 0);
		emit_if(program, ETH_P_8021AD, 1, 0);
		emit_if(program, ETH_P_QINQ1, 0, 4);
		emit(program, BPF_MISC | BPF_TXA, 0);
		emit(program, BPF_ALU | BPF_ADD, 4);
		emit(program, BPF_MISC | BPF_TAX, 0);
		emit(program, BPF_LD | BPF_H | BPF_IND, (u32)-2);
	}
}

/* For this EtherType, return a hash of the sum of the words that hold both addresses. */
static void hash_addresses(struct program *program, u32 type, u32 offset, u32 words)
{
	u32 branch = program->count;

	emit_if(program, type, 0, 0);
	for (u32 i = 0; i < words; i++) {
		emit(program, BPF_LD | BPF_W | BPF_IND, offset + 4 * i);
		emit(program, BPF_ST, i);
	}
	for (u32 i = 0; i + 1 < words; i++) {
		emit(program, BPF_LDX | BPF_MEM, i);
		emit(program, BPF_ALU | BPF_ADD | BPF_X, 0);
	}
	/* Fold first, since a product carries a difference only upwards. */
	emit(program, BPF_MISC | BPF_TAX, 0);
	emit(program, BPF_ALU | BPF_RSH | BPF_K, 16);
	emit(program, BPF_ALU | BPF_XOR | BPF_X, 0);
	emit(program, BPF_ALU | BPF_MUL | BPF_K, 0x9e3779b1);
	emit(program, BPF_ALU | BPF_RSH | BPF_K, 16);
	emit(program, BPF_RET | BPF_A, 0);
	program->insns[branch].jf = (u8)(program->count - branch - 1);
}

/* The kernel takes the result modulo the number of sockets, in the order of their joining. */
static int attach_program(int fd)
{
	struct program program = { .count = 0 };
	struct sock_fprog code = { .filter = program.insns };

	find_network(&program);
	hash_addresses(&program, ETH_P_IP, 12, 2);
	hash_addresses(&program, ETH_P_IPV6, 8, 8);
	emit(&program, BPF_RET | BPF_K, 0);
	code.len = program.count;
	return setsockopt(fd, SOL_PACKET, PACKET_FANOUT_DATA, &code, sizeof(code));
}

int npf_fanout_join(int fd, bool first, u32 *group)
{
	u32 request = PACKET_FANOUT_CBPF << 16;
	socklen_t size = sizeof(*group);

	request |= first ? PACKET_FANOUT_FLAG_UNIQUEID << 16 : *group & 0xffff;
	if (setsockopt(fd, SOL_PACKET, PACKET_FANOUT, &request, sizeof(request)))
		return -errno;
	if (first &&
	    (getsockopt(fd, SOL_PACKET, PACKET_FANOUT, group, &size) || attach_program(fd)))
		return -errno;
	return 0;
}
