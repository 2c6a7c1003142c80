// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "rows/address.h"

#include "rows/put.h"

static unsigned int load_be16(const uint8_t *at)
{
	return (unsigned int)at[0] << 8 | at[1];
}

char *put_hex(char *at, unsigned int number, unsigned int least_digits)
{
	for (unsigned int i = 4; i--;) {
		if (number >> 4 * i || i < least_digits)
			*at++ = "0123456789abcdef"[number >> 4 * i & 0xf];
	}
	return at;
}

char *put_ipv4(char *at, const uint8_t *address)
{
	for (int i = 0; i < 4; i++) {
		unsigned int octet = address[i];

		/* A leading zero is overwritten, since a branch on it could not be predicted. */
		*at = (char)('0' + octet / 100);
		at += octet >= 100;
		*at = (char)('0' + octet / 10 % 10);
		at += octet >= 10;
		*at++ = (char)('0' + octet % 10);
		*at++ = '.';
	}
	return at - 1;
}

/* In the form of RFC 5952. inet_ntop() would call sprintf() for every group. */
char *put_ipv6(char *at, const uint8_t *address)
{
	size_t gap = 8, gap_length = 1, zeros = 0;

	for (size_t i = 0; i < 8; i++) {
		zeros = load_be16(address + 2 * i) ? 0 : zeros + 1;
		if (zeros > gap_length) {
			gap_length = zeros;
			gap = i + 1 - zeros;
		}
	}
	if (gap == 0 && gap_length == 5 && load_be16(address + 10) == 0xffff)
		return put_ipv4(put_text(at, "::ffff:"), address + 12);

	for (size_t i = 0; i < 8; i++) {
		if (i == gap) {
			at = put_text(at, "::");
			i += gap_length - 1;
			continue;
		}
		if (i && i != gap + gap_length)
			*at++ = ':';
		at = put_hex(at, load_be16(address + 2 * i), 1);
	}
	return at;
}
