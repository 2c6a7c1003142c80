// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/text/plain.h"

#include "vm/set.h"

#include <endian.h>

/* No address that is taken here reads further. */
#define REACH_IPV4 sizeof("255.255.255.255/255\r\n")
#define REACH_IPV6 sizeof("ffff:ffff:ffff::ffff:ffff:ffff:ffff:ffff/255\r\n")
#define GROUPS 8

/*
 * Read up to three digits and return what follows, with no branch on their number, which nothing
 * predicts. Without a digit the value is past 255.
 */
static inline const char *take_number(const char *at, u32 *value)
{
	u32 word, bits;

	memcpy(&word, at, sizeof(word));
	word = le32toh(word) ^ 0x30303030;
	/* A digit's byte is now at most 9. The fourth byte ends the number in any case. */
	bits = __builtin_ctz((((word + 0x76767676) | word) & 0x80808080) | 0x80000000) - 7;
	word = (u32)((u64)word << (32 - bits));
	*value = (word >> 8 & 0xff) * 100 + (word >> 16 & 0xff) * 10 + (word >> 24) + 256 * !bits;
	return at + bits / 8;
}

/* The same for up to four hexadecimal digits, which give a big-endian group. Returns their number.
 */
static inline u32 take_group(const char *at, u16 *group)
{
	u32 word, ascii, folded, digits, letters, bits;

	memcpy(&word, at, sizeof(word));
	word = le32toh(word);
	/* Each sum carries into a byte's top bit from one bound of a range on. */
	ascii = word & 0x7f7f7f7f;
	folded = ascii | 0x20202020;
	digits = (ascii + 0x50505050) & ~(ascii + 0x46464646);
	letters = (folded + 0x1f1f1f1f) & ~(folded + 0x19191919);
	bits = __builtin_ctzll(((~(digits | letters) | word) & 0x80808080) | 1ull << 39) - 7;
	word = (word & 0x0f0f0f0f) + (word >> 6 & 0x01010101) * 9;
	word = (u32)((u64)word << (32 - bits));
	word = (word << 4 | word >> 8) & 0x00ff00ff;
	*group = htole16((u16)(word | word >> 8));
	return bits / 8;
}

/* Pass further columns or a comment, up to any byte that could be part of an address or a range. */
static const char *skip_tail(const char *at, const char *end)
{
	if (!npf_is_one_of(*at, " \t,;|#"))
		return at;
	/* Two bytes stay for the line end. */
	while (end - at > 2 &&
	       (npf_is_digit(*at) || npf_is_letter(*at) || npf_is_one_of(*at, " \t,;|#_")))
		at++;
	return at;
}

/* These return what follows, or NULL. */

static inline const char *take_ipv4(const char *at, u32 *address)
{
	u32 value;

#pragma GCC unroll 4
	for (int i = 0; i < 4; i++) {
		at = take_number(at, &value);
		if (value > UINT8_MAX || (i < 3 && *at++ != '.'))
			return NULL;
		*address = *address << 8 | value;
	}
	return at;
}

static inline const char *take_ipv6(const char *at, u32 *address)
{
	u16 groups[GROUPS] = { 0 };
	u32 count = 0, gap = GROUPS, digits;

	while ((digits = take_group(at, &groups[count]))) {
		at += digits;
		if (++count == GROUPS || *at != ':')
			break;
		if (*++at == ':' && gap == GROUPS) {
			gap = count;
			at++;
		}
	}
	/* A gap stands for at least one group, and only a gap may end in a colon. */
	if ((gap == GROUPS) != (count == GROUPS) || (!digits && gap != count))
		return NULL;
	for (u32 to = GROUPS; count > gap; groups[count] = 0)
		groups[--to] = groups[--count];
	for (size_t i = 0; i < GROUPS / 2; i++)
		address[i] = npf_load((const u8 *)groups + 4 * i, 4);
	return at;
}

NPF_INLINE const char *take_line(const char *at, const char *end, u32 words,
				 struct npf_prefix *prefix)
{
	at = words == 1 ? take_ipv4(at, prefix->word) : take_ipv6(at, prefix->word);
	if (!at)
		return NULL;
	prefix->bits = 32 * words;
	if (*at == '/') {
		at = take_number(at + 1, &prefix->bits);
		if (prefix->bits > 32 * words)
			return NULL;
		for (u32 i = 0; i < words; i++)
			prefix->word[i] &= npf_prefix_mask(prefix->bits, i);
	}
	if (*at != '\n' && *at != '\r')
		at = skip_tail(at, end);
	at += *at == '\r';
	return *at == '\n' ? at + 1 : NULL;
}

/* Take lines of one kind off the text, and return their number. */
NPF_INLINE u32 take_lines(struct npf_slice *text, struct npf_bulk *bulk, u32 kind)
{
	u32 words = kind == NPF_MEMBER_IPV4 ? 1 : NPF_KEY_WORDS, count = 0;

	for (; npf_slice_size(*text) >= (words == 1 ? REACH_IPV4 : REACH_IPV6); count++) {
		struct npf_prefix prefix = { 0 };
		const char *next = take_line(text->at, text->end, words, &prefix);

		if (!next || npf_words_append(&bulk->prefixes[kind], &prefix, 1 + words))
			break;
		text->at = next;
	}
	return count;
}

void npf_plain_read(struct npf_lines *lines, struct npf_bulk *bulk)
{
	struct npf_slice text = npf_lines_ahead(lines);
	u32 count = 0, more;

	do {
		count += take_lines(&text, bulk, NPF_MEMBER_IPV4);
		more = take_lines(&text, bulk, NPF_MEMBER_IPV6);
		count += more;
	} while (more);
	npf_lines_pass(lines, text.at, count);
}
