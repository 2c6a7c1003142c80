/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A model of the 82599's Flow Director behind Linux's ixgbe, for userspace and for a test driver.
 * It refuses what the driver refuses. Where the hardware's behaviour is not known, it matches as
 * much as it could: behind a tag or SNAP, in a first fragment, and with missing ports as zeros.
 */
#ifndef TESTS_SUPPORT_I82599_H
#define TESTS_SUPPORT_I82599_H

#include "vm/port.h"

#include <linux/ethtool.h>

enum {
	I82599_RULES = 2046,
	I82599_BUCKETS = 2048,
	I82599_KEY = 40,
	I82599_TABLE = 128,
	I82599_DROPPED = -1,
	/* Of the flex bytes: the stock driver's, and Scap's. */
	I82599_ETHERTYPE = 12,
	I82599_TCP_FLAGS = 46,
};

/* In network byte order. */
struct i82599_input {
	u8 src[4], dst[4], sport[2], dport[2], vlan[2], flex[2];
	u8 protocol, pool;
};

struct i82599 {
	bool ntuple;
	u32 flex_offset, queues;
	u8 key[I82599_KEY];
	u32 table[I82599_TABLE];

	u32 count;
	/* The driver accepts these two in silence. */
	u32 duplicates, replaced;
	struct i82599_input mask;
	struct i82599_rule {
		struct i82599_input input;
		bool used;
		u16 next;
		u64 action;
	} rules[I82599_RULES];
	u16 buckets[I82599_BUCKETS]; /* locations, plus 1 */
};

static inline void i82599_init(struct i82599 *nic, u32 flex_offset, u32 queues)
{
	memset(nic, 0, sizeof(*nic));
	nic->ntuple = true;
	nic->flex_offset = flex_offset;
	nic->queues = queues;
	for (u32 i = 0; i < I82599_KEY; i++)
		nic->key[i] = 37 * i + 11;
	for (u32 i = 0; i < I82599_TABLE; i++)
		nic->table[i] = i % queues;
}

/* Apply the port's mask, and find the bucket. */
static inline u16 *i82599_bucket(struct i82599 *nic, struct i82599_input *input)
{
	u32 hash = 0;

	for (u32 i = 0; i < sizeof(*input); i++) {
		((u8 *)input)[i] &= ((const u8 *)&nic->mask)[i];
		hash = (hash + ((u8 *)input)[i]) * 0x01000193;
	}
	return &nic->buckets[(hash ^ hash >> 16) % I82599_BUCKETS];
}

static inline const struct i82599_rule *i82599_find(struct i82599 *nic, struct i82599_input input)
{
	for (u32 at = *i82599_bucket(nic, &input); at; at = nic->rules[at - 1].next) {
		if (!memcmp(&nic->rules[at - 1].input, &input, sizeof(input)))
			return &nic->rules[at - 1];
	}
	return NULL;
}

static inline int i82599_delete(struct i82599 *nic, u32 location)
{
	u16 *link;

	if (location >= I82599_RULES || !nic->rules[location].used)
		return -EINVAL;
	link = i82599_bucket(nic, &nic->rules[location].input);
	while (*link != location + 1)
		link = &nic->rules[*link - 1].next;
	*link = nic->rules[location].next;
	nic->rules[location].used = false;
	nic->count--;
	return 0;
}

/* 0 for any, or -1 for a type that the driver does not know. */
static inline int i82599_protocol(const struct ethtool_rx_flow_spec *spec)
{
	u32 type = spec->flow_type & ~FLOW_EXT, named = spec->h_u.usr_ip4_spec.proto;

	if (type != IP_USER_FLOW)
		return type == TCP_V4_FLOW    ? 6
		       : type == UDP_V4_FLOW  ? 17
		       : type == SCTP_V4_FLOW ? 132
					      : -1;
	if (named == 6 || named == 17 || named == 132)
		return (int)named;
	return named || spec->m_u.usr_ip4_spec.proto ? -1 : 0;
}

static inline struct i82599_input i82599_read(const union ethtool_flow_union *ip,
					      const struct ethtool_flow_ext *more, bool extended)
{
	struct i82599_input input = { 0 };

	memcpy(&input, &ip->tcp_ip4_spec, offsetof(struct i82599_input, vlan));
	if (extended) {
		memcpy(input.vlan, &more->vlan_tci, 2);
		memcpy(input.flex, &more->vlan_etype, 2);
		input.pool = ((const u8 *)&more->data[1])[3];
	}
	return input;
}

static inline bool i82599_mask_is_legal(const struct i82599_input *mask)
{
	u32 vlan = npf_load(mask->vlan, 2) & 0xefff, flex = npf_load(mask->flex, 2);

	return (vlan == 0 || vlan == 0xfff || vlan == 0xe000 || vlan == 0xefff) &&
	       (flex == 0 || flex == 0xffff) &&
	       (!(mask->pool & 0x7f) || (mask->pool & 0x7f) == 0x7f) &&
	       (mask->protocol || !(npf_load(mask->sport, 2) | npf_load(mask->dport, 2)));
}

static inline int i82599_insert(struct i82599 *nic, const struct ethtool_rx_flow_spec *spec)
{
	struct i82599_input input =
		i82599_read(&spec->h_u, &spec->h_ext, spec->flow_type & FLOW_EXT);
	struct i82599_input mask =
		i82599_read(&spec->m_u, &spec->m_ext, spec->flow_type & FLOW_EXT);
	int protocol = i82599_protocol(spec);
	u16 *bucket;

	if (!nic->ntuple)
		return -EOPNOTSUPP;
	if (protocol < 0 || spec->location >= I82599_RULES ||
	    (spec->ring_cookie != RX_CLS_FLOW_DISC && spec->ring_cookie >= nic->queues))
		return -EINVAL;
	input.protocol = protocol;
	mask.protocol = protocol ? 0xff : 0;
	if (nic->count ? memcmp(&mask, &nic->mask, sizeof(mask)) != 0
		       : !i82599_mask_is_legal(&mask))
		return -EINVAL;
	nic->mask = mask;
	nic->replaced += !i82599_delete(nic, spec->location);
	nic->duplicates += !!i82599_find(nic, input);
	bucket = i82599_bucket(nic, &input);
	nic->rules[spec->location] =
		(struct i82599_rule){ input, true, *bucket, spec->ring_cookie };
	*bucket = spec->location + 1;
	nic->count++;
	return 0;
}

static inline void i82599_write(const struct i82599_input *input, union ethtool_flow_union *ip,
				struct ethtool_flow_ext *more)
{
	memcpy(&ip->tcp_ip4_spec, input, offsetof(struct i82599_input, vlan));
	memcpy(&more->vlan_tci, input->vlan, 2);
	memcpy(&more->vlan_etype, input->flex, 2);
	((u8 *)&more->data[1])[3] = input->pool;
}

static inline int i82599_get(const struct i82599 *nic, struct ethtool_rx_flow_spec *spec)
{
	const struct i82599_rule *rule = &nic->rules[spec->location % I82599_RULES];
	u32 protocol = rule->input.protocol;

	if (spec->location >= I82599_RULES || !rule->used)
		return -EINVAL;
	i82599_write(&rule->input, &spec->h_u, &spec->h_ext);
	i82599_write(&nic->mask, &spec->m_u, &spec->m_ext);
	spec->flow_type = FLOW_EXT | (protocol == 6    ? TCP_V4_FLOW
				      : protocol == 17 ? UDP_V4_FLOW
				      : protocol       ? SCTP_V4_FLOW
						       : IP_USER_FLOW);
	if (!protocol)
		spec->h_u.usr_ip4_spec.ip_ver = ETH_RX_NFC_IP4;
	spec->ring_cookie = rule->action;
	return 0;
}

static inline int i82599_list(const struct i82599 *nic, struct ethtool_rxnfc *request,
			      u32 *locations)
{
	if (request->rule_cnt < nic->count)
		return -EMSGSIZE;
	request->data = I82599_RULES;
	request->rule_cnt = 0;
	for (u32 i = 0; i < I82599_RULES; i++) {
		if (nic->rules[i].used)
			locations[request->rule_cnt++] = i;
	}
	return 0;
}

/* The driver's get_rxnfc() and set_rxnfc(). */
static inline int i82599_rxnfc(struct i82599 *nic, struct ethtool_rxnfc *request, u32 *locations)
{
	switch (request->cmd) {
	case ETHTOOL_GRXRINGS:
		request->data = nic->queues;
		return 0;
	case ETHTOOL_GRXCLSRLCNT:
		request->rule_cnt = nic->count;
		return 0;
	case ETHTOOL_GRXCLSRULE:
		return i82599_get(nic, &request->fs);
	case ETHTOOL_GRXCLSRLALL:
		return i82599_list(nic, request, locations);
	case ETHTOOL_SRXCLSRLINS:
		return i82599_insert(nic, &request->fs);
	case ETHTOOL_SRXCLSRLDEL:
		return i82599_delete(nic, request->fs.location);
	default:
		return -EOPNOTSUPP;
	}
}

/* False for a frame that is no IPv4. */
static inline bool i82599_parse(const struct i82599 *nic, const u8 *frame, u32 length,
				struct i82599_input *input)
{
	u32 at = 12, ports;
	const u8 *ip;

	memset(input, 0, sizeof(*input));
	if (length >= 18 && npf_load(frame + at, 2) == 0x8100) {
		memcpy(input->vlan, frame + 14, 2);
		at += 4;
	}
	if (length >= at + 10 && npf_load(frame + at, 2) <= 1500 &&
	    !memcmp(frame + at + 2, "\xaa\xaa\3\0\0", 6))
		at += 8;
	if (length < at + 22 || npf_load(frame + at, 2) != 0x0800)
		return false;
	ip = frame + at + 2;
	if (ip[0] >> 4 != 4 || (ip[0] & 15) < 5)
		return false;
	memcpy(input, ip + 12, 8);
	input->protocol = ip[9];
	ports = at + 2 + 4 * (ip[0] & 15);
	if ((ip[9] == 6 || ip[9] == 17) && !(npf_load(ip + 6, 2) & 0x1fff) && length >= ports + 4)
		memcpy((u8 *)input + offsetof(struct i82599_input, sport), frame + ports, 4);
	if (length >= nic->flex_offset + 2)
		memcpy(input->flex, frame + nic->flex_offset, 2);
	return true;
}

/* Toeplitz's hash. Only TCP has its ports hashed. */
static inline int i82599_rss(const struct i82599 *nic, const struct i82599_input *input)
{
	u32 hash = 0, window = npf_load(nic->key, 4);

	for (u32 bit = 0; bit < (input->protocol == 6 ? 96 : 64); bit++) {
		if (((const u8 *)input)[bit / 8] << bit % 8 & 0x80)
			hash ^= window;
		window = window << 1 | (nic->key[4 + bit / 8] >> (7 - bit % 8) & 1);
	}
	return (int)nic->table[hash % I82599_TABLE];
}

/* The rule that a frame matches, or NULL. */
static inline const struct i82599_rule *i82599_match(struct i82599 *nic, const u8 *frame,
						     u32 length)
{
	struct i82599_input input;

	return nic->ntuple && i82599_parse(nic, frame, length, &input) ? i82599_find(nic, input)
								       : NULL;
}

/* A frame's queue, or I82599_DROPPED. */
static inline int i82599_receive(struct i82599 *nic, const u8 *frame, u32 length)
{
	const struct i82599_rule *rule = i82599_match(nic, frame, length);
	struct i82599_input input;

	if (rule)
		return rule->action == RX_CLS_FLOW_DISC ? I82599_DROPPED : (int)rule->action;
	return i82599_parse(nic, frame, length, &input) ? i82599_rss(nic, &input) : 0;
}

#endif
