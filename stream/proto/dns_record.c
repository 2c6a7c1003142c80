// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Reads the questions and records of a DNS message (RFC 1035, section 4.1). */
#include "stream/proto/common.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <stdio.h>

/* No name needs more pointers than it can have labels. */
#define POINTERS_MAX 127

/* Not the struct's sizeof, which would refuse older callers once it has grown. */
#define SIZE_WITH(pointer, field) (offsetof(typeof(*(pointer)), field) + sizeof((pointer)->field))

static char *put_label(char *to, const uint8_t *label, uint32_t length)
{
	static const bool special[UINT8_MAX + 1] = { ['.'] = 1, ['\\'] = 1, ['"'] = 1, ['('] = 1,
						     [')'] = 1, [';'] = 1,  ['@'] = 1, ['$'] = 1 };

	for (const uint8_t *byte = label; byte < label + length; byte++) {
		bool visible = *byte > ' ' && *byte <= '~';

		if (!visible || special[*byte])
			*to++ = '\\';
		if (visible) {
			*to++ = *byte;
			continue;
		}
		*to++ = '0' + *byte / 100;
		*to++ = '0' + *byte / 10 % 10;
		*to++ = '0' + *byte % 10;
	}
	return to;
}

/*
 * Write the name at `at` into 1024 bytes, which hold the longest with each byte escaped. Returns
 * where the name ends, or 0 if it is damaged.
 */
static uint32_t read_name(const struct npf_dns_message *message, uint32_t at, char *text)
{
	uint32_t end = 0, size = 1, pointers = 0;
	const uint8_t *data = message->data;
	char *to = text;

	while (at < message->length && data[at]) {
		uint32_t length = data[at];

		if (length >= NS_CMPRSFLGS) {
			if (at + 2 > message->length || ++pointers > POINTERS_MAX)
				return 0;
			end = end ? end : at + 2;
			at = npf_be16(data + at) & 0x3fff;
			continue;
		}
		size += 1 + length;
		if (length > NS_MAXLABEL || size > NS_MAXCDNAME ||
		    at + 1 + length > message->length)
			return 0;
		if (to != text)
			*to++ = '.';
		to = put_label(to, data + at + 1, length);
		at += 1 + length;
	}
	if (at >= message->length)
		return 0;
	if (to == text)
		*to++ = '.';
	*to = '\0';
	return end ? end : at + 1;
}

/* Data that is `numbers` 16-bit numbers and then a name. */
static void write_target(const struct npf_dns_message *message, struct npf_dns_record *record,
			 size_t numbers)
{
	uint32_t at = record->data - message->data;
	char *to = record->text;

	if (record->length <= 2 * numbers)
		return;
	for (size_t i = 0; i < numbers; i++)
		to += snprintf(to, sizeof("65535 "), "%u ", npf_be16(record->data + 2 * i));
	if (read_name(message, at + 2 * numbers, to) != at + record->length)
		*record->text = '\0';
}

static void write_text(const struct npf_dns_message *message, struct npf_dns_record *record)
{
	uint32_t type = record->type;

	if (type == ns_t_a && record->length == NS_INADDRSZ)
		inet_ntop(AF_INET, record->data, record->text, sizeof(record->text));
	else if (type == ns_t_aaaa && record->length == NS_IN6ADDRSZ)
		inet_ntop(AF_INET6, record->data, record->text, sizeof(record->text));
	else if (type == ns_t_ns || type == ns_t_cname || type == ns_t_ptr || type == ns_t_dname)
		write_target(message, record, 0);
	else if (type == ns_t_mx || type == ns_t_srv)
		write_target(message, record, type == ns_t_mx ? 1 : 3);
}

int npf_dns_next(const struct npf_dns_message *message, struct npf_dns_record *record)
{
	uint32_t section = NPF_DNS_QUESTION, index, at, fixed;
	const uint8_t *fields;

	if (message->size < SIZE_WITH(message, counts) || record->size < SIZE_WITH(record, text))
		return -EINVAL;
	if (message->length < NS_HFIXEDSZ)
		return -EBADMSG;
	for (index = record->index; index >= message->counts[section]; section++) {
		if (section == NPF_DNS_ADDITIONAL)
			return 0;
		index -= message->counts[section];
	}
	at = read_name(message, record->index ? record->next : NS_HFIXEDSZ, record->name);
	fixed = section == NPF_DNS_QUESTION ? NS_QFIXEDSZ : NS_RRFIXEDSZ;
	if (!at || at + fixed > message->length) {
		*record->name = '\0';
		return -EBADMSG;
	}

	fields = message->data + at;
	record->section = section;
	record->type = npf_be16(fields);
	record->rclass = npf_be16(fields + 2);
	record->data = fields + fixed;
	record->ttl = record->length = 0;
	*record->text = '\0';
	if (section != NPF_DNS_QUESTION) {
		if (at + fixed + npf_be16(fields + 8) > message->length)
			return -EBADMSG;
		record->ttl = (uint32_t)npf_be16(fields + 4) << 16 | npf_be16(fields + 6);
		record->length = npf_be16(fields + 8);
		write_text(message, record);
	}
	record->next = at + fixed + record->length;
	record->index++;
	return 1;
}
