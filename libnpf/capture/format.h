/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts of pcap and pcapng, and access to their unaligned fields. */
#ifndef NPF_CAPTURE_FORMAT_H
#define NPF_CAPTURE_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* For loops that are compiled once for each value of a constant argument. */
#define NPF_SPECIALISED static inline __attribute__((always_inline))

#define NPF_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

#define NPF_MICRO 1000000u
#define NPF_NANO 1000000000u

/* Limits, which docs/captures.md states. */
#define NPF_PACKET_MAX (16u << 20)
#define NPF_BLOCK_MAX (17u << 20)
#define NPF_SECTION_INTERFACES_MAX 65536u
#define NPF_INTERFACE_OPTIONS_MAX (16u << 20) /* all of one section's together */

#define PCAP_MAGIC_MICRO 0xa1b2c3d4u
#define PCAP_MAGIC_NANO 0xa1b23c4du
#define PCAP_MAJOR 2
#define PCAP_MINOR 4
#define PCAP_LINK_MASK 0xffffu
#define PCAP_FCS_PRESENT (1u << 26)
#define PCAP_FCS_SHIFT 28 /* to a length in 16-bit words */

struct pcap_file_fields {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t reserved[2];
	uint32_t snaplen;
	uint32_t link;
};

struct pcap_record_fields {
	uint32_t seconds, fraction;
	uint32_t caplen, len;
};

#define PCAPNG_BYTE_ORDER 0x1a2b3c4du
#define PCAPNG_MAJOR 1

enum {
	PCAPNG_INTERFACE = 1,
	PCAPNG_OBSOLETE = 2,
	PCAPNG_SIMPLE = 3,
	PCAPNG_NAMES = 4,
	PCAPNG_STATISTICS = 5,
	PCAPNG_ENHANCED = 6,
	PCAPNG_SECTION = 0x0a0d0d0a,
};

/* A block ends with its size again. */
#define PCAPNG_TRAILER 4u

struct pcapng_block_fields {
	uint32_t type, size;
};

struct pcapng_section_fields {
	struct pcapng_block_fields block;
	uint32_t byte_order;
	uint16_t major, minor;
	uint32_t length[2];
};

struct pcapng_interface_fields {
	struct pcapng_block_fields block;
	uint16_t link, reserved;
	uint32_t snaplen;
};

/* An obsolete packet block is the same, but for a 16-bit interface and a 16-bit drop count. */
struct pcapng_packet_fields {
	struct pcapng_block_fields block;
	uint32_t interface;
	uint32_t time_high, time_low;
	uint32_t caplen, len;
};

struct pcapng_simple_fields {
	struct pcapng_block_fields block;
	uint32_t len;
};

static inline uint16_t npf_get16(const uint8_t *at, bool swap)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t npf_get32(const uint8_t *at, bool swap)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t npf_get64(const uint8_t *at, bool swap)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return swap ? __builtin_bswap64(value) : value;
}

/* A field of the `struct layout` that a file holds at `at`, in host order. */
#define NPF_FIELD(at, layout, field, swap)             \
	_Generic(((struct layout *)0)->field, uint16_t \
		 : npf_get16, uint32_t                 \
		 : npf_get32)((at) + offsetof(struct layout, field), swap)

static inline uint32_t npf_pad4(uint32_t size)
{
	return (size + 3) & ~3u;
}

/* Copy bytes, pad them with zeros to a multiple of 4, and return the end. */
static inline uint8_t *npf_put_padded(uint8_t *out, const void *bytes, uint32_t size)
{
	uint8_t *end = out + npf_pad4(size);

	if (size) {
		memset(end - 4, 0, 4);
		memcpy(out, bytes, size);
	}
	return end;
}

static inline void npf_reverse(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size / 2; i++) {
		uint8_t byte = bytes[i];

		bytes[i] = bytes[size - 1 - i];
		bytes[size - 1 - i] = byte;
	}
}

#endif
