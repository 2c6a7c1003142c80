/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Addresses as text, formatted in place as in put.h. */
#ifndef NPF_ROWS_ADDRESS_H
#define NPF_ROWS_ADDRESS_H

#include <stdint.h>

/* Up to four digits. */
char *put_hex(char *at, unsigned int number, unsigned int least_digits);

char *put_ipv4(char *at, const uint8_t *address);
char *put_ipv6(char *at, const uint8_t *address);

static inline char *put_address(char *at, uint8_t version, const uint8_t *address)
{
	return version == 6 ? put_ipv6(at, address) : put_ipv4(at, address);
}

#endif
