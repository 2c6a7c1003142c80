// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A pcap file, plain or compressed. */
#include "tests/fuzz/captures.h"
#include "tests/unit/capture_sample.h"

#include <lz4frame.h>
#include <lzma.h>
#include <zstd.h>

void fuzz_one(struct input input)
{
	check_capture(input);
}

static void seed_compressed(const struct sample *s)
{
	uint8_t out[1 << 17];
	size_t size = 0;

	assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_NONE, NULL, s->bytes, s->size, out,
						 &size, sizeof(out)),
			 LZMA_OK);
	seed_after(out, size, 0);
	seed_after(out, ZSTD_compress(out, sizeof(out), s->bytes, s->size, 1), 0);
	seed_after(out, LZ4F_compressFrame(out, sizeof(out), s->bytes, s->size, NULL), 0);
}

void fuzz_seeds(struct rng *rng)
{
	for (uint32_t i = 0; i < 12; i++) {
		struct sample s = { .big = i & 1, .nano = i & 2 };

		pcap_start(&s, PICK(rng, NPF_LINK_ETHERNET, NPF_LINK_NULL, NPF_LINK_ENC, 12),
			   PICK(rng, 0, 16, 65535));
		while (s.count < (i ? 3 : NPF_BATCH_MAX + 1))
			pcap_add(&s, rng_below(rng, 24));
		seed_capture(s.bytes, s.size);
		if (i == 1)
			seed_compressed(&s);
		sample_free(&s);
	}
}
