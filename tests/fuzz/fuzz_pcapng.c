// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A pcapng file. */
#include "tests/fuzz/captures.h"
#include "tests/unit/capture_sample.h"

void fuzz_one(struct input input)
{
	check_capture(input);
}

static void seed_sample(struct sample s)
{
	seed_capture(s.bytes, s.size);
	sample_free(&s);
}

static struct sample with_options(bool big, uint32_t code)
{
	struct sample s = { .big = big };
	size_t start;

	ng_section(&s);
	start = ng_interface_start(&s, NPF_LINK_NULL, 64);
	option_bytes(&s, 2, "eth0", 4);
	option_int(&s, code, 4, code == 13 ? 1 : 8);
	block_end(&s, start);
	start = ng_packet_start(&s, EPB, 0, 14, 1);
	option_int(&s, 2, 1, 4);
	option_int(&s, code, 1, 8);
	block_end(&s, start);
	return s;
}

void fuzz_seeds(struct rng *rng)
{
	static const uint32_t codes[] = { 1, 4, 7, 8, 13, 2988, 19373 };

	seed_sample(mixed_sample(5));
	for (uint32_t big = 0; big < 2; big++) {
		seed_sample(plain_sample(PCAPNG | big, 2, 20));
		seed_sample(timed_sample(big, 9, 1000, rng_next(rng)));
		seed_sample(timed_sample(big, 0x80 | 20, -1, rng_next(rng)));
		for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
			seed_sample(with_options(big, codes[i]));
	}
}
