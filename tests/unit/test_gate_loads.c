// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A gate's short cuts are exact: the bytes that it keeps on its stack, and lists as runs. */
#include "tests/unit/gate_check.h"

#define ETHER NPF_LINK_ETHERNET

static bool passes_with(struct bench *bench, const char *text, const uint8_t *frame, uint32_t size)
{
	struct npf_filter *filter = filter_of(text, bench->setup.linktype, 0);

	follow(bench, filter, false);
	assert_true(transmit(bench, frame, size));
	if (keeps(bench, filter, 0) != !!bench->passed)
		fail_on_packet(bench, text);
	release(bench, filter);
	return bench->passed;
}

/* Each width, at an offset that is constant and at one that is not. */
static void expect_bytes(struct bench *bench, const uint8_t *frame, uint32_t size, uint32_t at)
{
	char text[400] = "not (len = 0";

	assert_true(transmit(bench, frame, size));
	for (uint32_t width = 1; width <= 4; width *= 2) {
		uint32_t value = npf_load(bench->data + at, width);

		snprintf(text + strlen(text), sizeof(text) - strlen(text),
			 " or link[%u:%u] != %u or link[len - %u:%u] != %u%s", at, width, value,
			 bench->size - at, width, value, width == 4 ? ")" : "");
	}
	assert_true(passes_with(bench, text, frame, size));
	assert_false(passes_with(bench, text + strlen("not "), frame, size));
}

static void each_byte_is_read_from_its_place(void **state)
{
	static const uint32_t links[] = { ETHER, NPF_LINK_LINUX_SLL, NPF_LINK_LINUX_SLL2 };
	static const uint32_t offsets[] = { 24, 25, 26, 27, 58, 59, 60, 61, 62, 63, 64, 65, 68 };
	static const uint32_t taggings[][2] = { { 0 }, { ETH_P_8021Q } };

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(links); i++) {
		struct bench bench;
		uint8_t frame[100];
		uint32_t size;

		for (size_t at = 0; at < sizeof(frame); at++)
			frame[at] = 2 + 2 * at;
		size = add_tags(frame, 80, taggings[i % 2], 7);
		bench_open(&bench, (struct setup){ links[i / 2], NPF_GATE_EBPF });
		for (size_t n = 0; n < ARRAY_SIZE(offsets); n++)
			expect_bytes(&bench, frame, size, offsets[n]);
		expect_bytes(&bench, frame, 40, 36);
		assert_false(passes_with(&bench, "link[50] = 0", frame, 40));
		bench_close(&bench);
	}
}

static void lists_end_where_their_members_do(void **state)
{
	static const char *const texts[] = {
		"src host 10.0.0.3 or 10.0.0.5 or 10.0.0.4 or 10.0.0.6 or 10.0.0.8 or 10.0.0.9 or "
		"10.0.0.20 or 10.0.0.19 or 10.0.0.30 or 10.0.0.40 or 10.0.0.42 or 10.0.0.43",
		"src net 10.0.0.8/29 or 10.0.0.10/31 or 10.0.0.16/30 or 10.0.0.21/32 or 0.0.0.0/8 or "
		"255.0.0.0/8 or 10.0.0.32/28 or 10.0.0.33/32 or 10.0.0.2/32 or 10.0.0.4/32",
		"udp dst port 2 or 3 or 4 or 6 or 9 or 10 or 12 or 14 or 16 or 17 or 18 or 20 or 22 or "
		"24 or 26 or 28 or 30 or 31 or 33 or 35 or 37 or 39 or 65535",
	};
	struct bench bench;

	(void)state;
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct npf_filter *filter = filter_of(texts[i], ETHER, 0);

		follow(&bench, filter, false);
		for (uint16_t n = 0; n < 50; n++) {
			bool passes = udp_passes(&bench, n, n);

			assert_int_equal(passes, keeps(&bench, filter, 0));
		}
		release(&bench, filter);
	}
	bench_close(&bench);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_byte_is_read_from_its_place),
		cmocka_unit_test(lists_end_where_their_members_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
