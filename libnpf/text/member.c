// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/text/member.h"

#include "libnpf/abi.h"

#include <arpa/inet.h>
#include <stdio.h>

#define NO_MEMBER "expected an IP address, a prefix, a range, a port or a MAC address"

/* The functions that return a string return NULL, or why they failed. */

static bool take_number(struct npf_slice *text, u64 most, u64 *value)
{
	bool overflow;

	return npf_take_decimal(text, value, &overflow) && !overflow && *value <= most;
}

/* inet_pton() refuses the zeros that lists pad with, and inet_aton() takes them for octal. */
static const char *take_ipv4(struct npf_slice *text, u8 *bytes)
{
	for (int i = 0; i < 4; i++) {
		u64 value;

		if ((i && !npf_take(text, ".")) || !npf_is_digit(npf_first(*text)))
			return "an IPv4 address has four numbers";
		if (!take_number(text, UINT8_MAX, &value))
			return "the numbers of an IPv4 address go up to 255";
		bytes[i] = (u8)value;
	}
	return NULL;
}

static const char *take_ipv6(struct npf_slice *text, u8 *bytes)
{
	char copy[INET6_ADDRSTRLEN];
	size_t size = 0;

	while (size < sizeof(copy) - 1 &&
	       (npf_is_hex(npf_first(*text)) || npf_is_one_of(npf_first(*text), ":.")))
		copy[size++] = *text->at++;
	copy[size] = '\0';
	return inet_pton(AF_INET6, copy, bytes) == 1 ? NULL : "it is no IPv6 or MAC address";
}

/* Six bytes in groups of `width`, each written with at least `least` digits. */
static bool take_groups(struct npf_slice *text, const char *separator, int width, int least,
			u8 *bytes)
{
	struct npf_slice rest = *text;
	u8 mac[6];

	for (int i = 0; i < 6; i += width) {
		u32 value = 0;
		int digits = 0;

		if (i && !npf_take(&rest, separator))
			return false;
		for (; digits < 2 * width && npf_is_hex(npf_first(rest)); digits++, rest.at++)
			value = value << 4 | ((*rest.at & 0xf) + (*rest.at > '9' ? 9 : 0));
		if (digits < least)
			return false;
		mac[i] = (u8)(value >> 8);
		mac[i + width - 1] = (u8)value;
	}
	/* An IP address may start in the same way. */
	if (npf_is_hex(npf_first(rest)) || npf_is_one_of(npf_first(rest), ":."))
		return false;
	memcpy(bytes, mac, sizeof(mac));
	*text = rest;
	return true;
}

/* `after` is what follows the first group. */
static bool take_mac(struct npf_slice *text, struct npf_slice after, u8 *bytes)
{
	switch (npf_first(after)) {
	case ':':
		return take_groups(text, ":", 1, 1, bytes);
	case '-':
		return take_groups(text, "-", 1, 2, bytes);
	default:
		return after.at - text->at == 4 && take_groups(text, ".", 2, 4, bytes);
	}
}

static const char *take_value(struct npf_slice *text, u32 *kind, u8 *bytes)
{
	struct npf_slice after = *text;
	bool decimal = true;
	u64 port;

	for (; npf_is_hex(npf_first(after)); after.at++)
		decimal &= npf_is_digit(*after.at);

	*kind = NPF_MEMBER_MAC;
	if (take_mac(text, after, bytes))
		return NULL;
	*kind = NPF_MEMBER_IPV6;
	if (npf_first(after) == ':')
		return take_ipv6(text, bytes);
	if (!decimal || after.at == text->at)
		return NO_MEMBER;
	*kind = NPF_MEMBER_IPV4;
	if (npf_first(after) == '.')
		return take_ipv4(text, bytes);
	*kind = NPF_MEMBER_PORT;
	if (!take_number(text, UINT16_MAX, &port))
		return "ports go up to 65535";
	bytes[0] = (u8)(port >> 8);
	bytes[1] = (u8)port;
	return NULL;
}

int npf_netmask_length(const u8 mask[4])
{
	u32 host;

	memcpy(&host, mask, sizeof(host));
	host = ~ntohl(host);
	return host & (host + 1) ? -1 : 32 - __builtin_popcount(host);
}

void npf_member_widen(struct npf_member *member, u32 length)
{
	for (u32 i = length / 8; i < npf_member_bytes(member->kind); i++) {
		u8 host = i == length / 8 ? 0xff >> length % 8 : 0xff;

		member->high[i] = member->low[i] | host;
		member->low[i] &= ~host;
	}
}

static const char *take_length(struct npf_slice *text, struct npf_member *member)
{
	struct npf_slice dotted = *text;
	u64 length;
	u8 mask[4];

	if (member->kind == NPF_MEMBER_PORT)
		return "a port takes no '/'; a set holds its number alone";
	if (member->kind == NPF_MEMBER_IPV4 && !take_ipv4(&dotted, mask)) {
		*text = dotted;
		if (npf_netmask_length(mask) < 0)
			return "a netmask has all its ones before its zeros";
		length = (u64)npf_netmask_length(mask);
	} else if (!take_number(text, 8 * npf_member_bytes(member->kind), &length)) {
		return "a prefix length goes from 0 to 32 for IPv4, 128 for IPv6 and 48 for MAC";
	}
	npf_member_widen(member, (u32)length);
	return NULL;
}

static const char *take_high(struct npf_slice *text, struct npf_member *member)
{
	u32 kind;
	const char *why = take_value(text, &kind, member->high);

	if (why)
		return why;
	if (kind != member->kind)
		return "the ends of a range must be of one kind, and written in full";
	if (memcmp(member->low, member->high, sizeof(member->low)) > 0)
		return "the range ends before it starts";
	return NULL;
}

static void skip_spaces(struct npf_slice *text)
{
	while (npf_take_space(text))
		;
}

/* Also the en and em dashes that word processors put in, in UTF-8 and in Windows-1252. */
static bool take_dash(struct npf_slice *text)
{
	return npf_take(text, "-") || npf_take(text, "\xe2\x80\x93") ||
	       npf_take(text, "\xe2\x80\x94") || npf_take(text, "\x96") || npf_take(text, "\x97");
}

/* What follows a spaced dash is either the end of a range or a remark. */
static bool starts_value(struct npf_slice text)
{
	if (npf_is_digit(npf_first(text)))
		return true;
	while (npf_is_hex(npf_first(text)))
		text.at++;
	return npf_is_one_of(npf_first(text), ":.-") && ++text.at < text.end &&
	       (npf_is_hex(*text.at) || *text.at == ':');
}

static const char *take_member(struct npf_slice *text, struct npf_member *member)
{
	bool bracket = npf_take(text, "["), spaced;
	const char *why = take_value(text, &member->kind, member->low);
	struct npf_slice rest;
	u64 port;

	if (why)
		return why;
	memcpy(member->high, member->low, sizeof(member->high));
	if (bracket && (member->kind != NPF_MEMBER_IPV6 || !npf_take(text, "]")))
		return "only an IPv6 address goes in brackets";
	if (npf_take(text, ":"))
		return take_number(text, UINT16_MAX, &port) ? NULL : "expected a port after ':'";

	rest = *text;
	skip_spaces(&rest);
	spaced = rest.at != text->at;
	if (npf_take(&rest, "/") && npf_first(rest) != '/') {
		skip_spaces(&rest);
		*text = rest;
		return take_length(text, member);
	}
	if (!take_dash(&rest))
		return NULL;
	skip_spaces(&rest);
	if (spaced && rest.at < rest.end && !starts_value(rest))
		return NULL;
	*text = rest;
	return take_high(text, member);
}

static bool at_boundary(struct npf_slice text)
{
	return text.at == text.end || npf_is_one_of(*text.at, ",\t;|#\"") || npf_take_space(&text);
}

bool npf_member_take(struct npf_slice *text, struct npf_member *member, struct npf_flaw *flaw)
{
	struct npf_slice rest = *text;

	*member = (struct npf_member){ 0 };
	flaw->why = take_member(&rest, member);
	if (!flaw->why && at_boundary(rest)) {
		*text = rest;
		return true;
	}
	if (!flaw->why)
		flaw->why = NO_MEMBER;
	while (rest.at < rest.end && (rest.at == text->at || !at_boundary(rest)))
		rest.at++;
	flaw->place = (struct npf_slice){ text->at, rest.at };
	return false;
}

/* As npf_member_take(), for a text that holds nothing else but blanks. */
static bool take_whole(struct npf_slice text, struct npf_member *member, struct npf_flaw *flaw)
{
	struct npf_slice rest = text;

	npf_skip_blanks(&rest);
	if (!npf_member_take(&rest, member, flaw))
		return false;
	npf_skip_blanks(&rest);
	if (rest.at == rest.end)
		return true;
	*flaw = (struct npf_flaw){ npf_trim(text), "expected one member and nothing else" };
	return false;
}

int npf_member_parse(const char *text, struct npf_member *member, struct npf_diag *diag)
{
	struct npf_diag fault = { .line = 1 };
	struct npf_member ours;
	struct npf_flaw flaw;

	if (take_whole((struct npf_slice){ text, text + strlen(text) }, &ours, &flaw)) {
		*member = ours;
		return 0;
	}
	fault.offset = (u64)(flaw.place.at - text);
	fault.column = (u32)fault.offset + 1;
	fault.length = (u32)npf_slice_size(flaw.place);
	snprintf(fault.message, sizeof(fault.message), NPF_FLAW_FORMAT, NPF_SHOW(flaw.place),
		 flaw.why);
	npf_abi_write(diag, &fault, sizeof(fault));
	return -EINVAL;
}

static char *put_value(char *at, u32 kind, const u8 *b)
{
	if (kind == NPF_MEMBER_PORT)
		return at + sprintf(at, "%u", b[0] << 8 | b[1]);
	if (kind == NPF_MEMBER_MAC)
		return at + sprintf(at, "%02x:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3],
				    b[4], b[5]);
	inet_ntop(kind == NPF_MEMBER_IPV4 ? AF_INET : AF_INET6, b, at, INET6_ADDRSTRLEN);
	return at + strlen(at);
}

int npf_member_format(const struct npf_member *member, char text[NPF_MEMBER_TEXT])
{
	struct npf_member prefix = *member;
	u32 size, shared = 0;
	char *at;

	*text = '\0';
	if (member->kind > NPF_MEMBER_MAC)
		return -EINVAL;
	size = npf_member_bytes(member->kind);
	if (memcmp(member->low, member->high, size) > 0)
		return -EINVAL;
	while (shared < 8 * size &&
	       !((member->low[shared / 8] ^ member->high[shared / 8]) & 0x80 >> shared % 8))
		shared++;

	at = put_value(text, member->kind, member->low);
	if (shared == 8 * size)
		return 0;
	npf_member_widen(&prefix, shared);
	if (member->kind != NPF_MEMBER_PORT && !memcmp(&prefix, member, sizeof(prefix)))
		sprintf(at, "/%u", shared);
	else
		put_value(stpcpy(at, "-"), member->kind, member->high);
	return 0;
}
