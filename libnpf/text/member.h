/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Members of sets, from text. */
#ifndef NPF_TEXT_MEMBER_H
#define NPF_TEXT_MEMBER_H

#include "libnpf/text/scan.h"

#include <npf/set.h>

/* The bytes that count in a member of this kind. */
static inline u32 npf_member_bytes(u32 kind)
{
	return (const u8[]){ [NPF_MEMBER_IPV4] = 4,
			     [NPF_MEMBER_IPV6] = 16,
			     [NPF_MEMBER_PORT] = 2,
			     [NPF_MEMBER_MAC] = 6 }[kind];
}

/* Consume a member that a blank, one of , ; | # " or the end follows. Else describe the flaw. */
bool npf_member_take(struct npf_slice *text, struct npf_member *member, struct npf_flaw *flaw);

/* Make a member the prefix of this length that holds `low`. */
void npf_member_widen(struct npf_member *member, u32 length);

/* The length of the prefix that an IPv4 netmask stands for, or -1. */
int npf_netmask_length(const u8 mask[4]);

/* The arguments that go with it are NPF_SHOW(flaw.place) and flaw.why. */
#define NPF_FLAW_FORMAT "cannot read '%.*s': %s"

#define NPF_NO_PORT \
	"it has no address, and a number is a port only alone on its line or under the header 'port'"

#endif
