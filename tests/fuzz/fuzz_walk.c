// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A byte for the link type, one for the walk's flags, and a packet. */
#include "tests/fuzz/filters.h"
#include "tests/support/wrapping.h"
#include "vm/walk.h"

static void expect_inside(const struct npf_layer *layer, struct input packet)
{
	const uint64_t left = npf_load(layer->left, 4);

	if (left)
		assert_in_range(npf_load(layer->offset, 4) + left, 1, packet.size);
}

static void check_walk(struct input packet, uint32_t link)
{
	struct npf_headers headers;

	npf_walk(packet.data, packet.size, link, &headers);
	expect_inside(&headers.packet, packet);
	expect_inside(&headers.link, packet);
	expect_inside(&headers.wlan, packet);
	expect_inside(&headers.network, packet);
	expect_inside(&headers.transport, packet);
}

/* The fields lie in the packet, and a deep filter finds the same ones on each engine. */
static void check_fields(struct input input, uint32_t link, bool tunnels)
{
	static struct npf_filter *filters[2][2];
	const struct npf_packet packet = { sizeof(packet), input.data, input.size,
					   .linktype = link };
	const struct packets one = { &(struct packet){ (uint8_t *)input.data, input.size, 1500 }, 1,
				     link };
	struct npf_fields fields = { .size = sizeof(fields) };
	uint64_t kept[2];

	assert_int_equal(npf_packet_fields(&packet, tunnels ? 0 : NPF_FIELDS_NO_TUNNELS, &fields),
			 0);
	if (fields.dst)
		assert_in_range(fields.dst + (fields.version == 6 ? 16 : 4) - input.data, 1,
				input.size);
	for (uint32_t engine = 0; engine < 2; engine++) {
		struct npf_filter **filter = &filters[tunnels][engine];

		if (!*filter) {
			*filter =
				filter_on(engine, NPF_LINK_ETHERNET,
					  NPF_FILTER_DEEP | (tunnels ? 0 : NPF_FILTER_NO_TUNNELS));
			assert_int_equal(
				npf_rule_add(*filter, "dst portrange 0-1023", NULL, NULL, NULL), 0);
		}
		kept[engine] = kept_by(*filter, &one);
	}
	assert_int_equal(kept[0], kept[1]);
	if (fields.has_ports) {
		assert_in_range(fields.transport + 4 - input.data, 1, input.size);
		assert_int_equal(npf_load(fields.transport + 2, 2), fields.dport);
		assert_int_equal(kept[0], fields.dport < 1024);
	}
}

void fuzz_one(struct input input)
{
	const uint32_t link = TAKE_FROM(&input, walked_links), flags = take(&input, 1);

	check_walk(input, (link & ~NPF_LINK_BIG_ENDIAN) | (flags & 1 ? NPF_WALK_NO_TUNNELS : 0) |
				  (flags & 2 ? NPF_WALK_NO_FRAGMENTS : 0));
	check_fields(input, link, !(flags & 1));
}

void fuzz_seeds(struct rng *rng)
{
	for (uint32_t i = 0; i < 8 * ARRAY_SIZE(walked_links); i++) {
		const uint32_t link = i % ARRAY_SIZE(walked_links);
		struct parcel parcel = { .rng = rng };
		struct packet packet;

		PREPEND(&parcel, 0x04000050, 1, 1, 0x50100400, 0);
		wrap_in_ip(&parcel, PICK(rng, PARCEL_IP, PARCEL_IP6), PICK(rng, 6, 17, 132));
		for (uint32_t depth = rng_below(rng, 3); depth; depth--)
			wrap(&parcel, rng_below(rng, WRAPPINGS), 20);
		packet = parcel_send(&parcel, walked_links[link]);
		seed_after(packet.data, packet.caplen, link, 0);
		free(packet.data);
	}
}
