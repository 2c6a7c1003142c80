// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The calls on named sets. test_model.c compares their verdicts with libpcap's. */
#include "tests/support/engines.h"
#include "tests/support/sample.h"
#include "vm/set_edit.h"

static void refusals(void **state)
{
	struct npf_member good = host_member(1, 2), bad[] = { host_member(2, 1), { .kind = 4 } };
	struct npf_filter *filter = sample_filter("vector");
	char longest[NPF_NAME_MAX + 2] = "";
	const char *names[] = { "", "a b", "a\"", "@a", "\xc3\xa9", longest };

	(void)state;
	memset(longest, 'n', NPF_NAME_MAX + 1);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_int_equal(npf_set_assign(filter, names[i], NULL, 0, NULL), -EINVAL);
	assert_ok(npf_set_assign(filter, longest + 1, NULL, 0, NULL));
	assert_int_equal(npf_set_add(filter, "a", &good), -ENOENT);
	assert_int_equal(npf_set_remove(filter, "a", &good), -ENOENT);
	assert_int_equal(npf_set_has(filter, "a", &good), -ENOENT);
	assert_int_equal(npf_set_list(filter, "a", NULL, 0), -ENOENT);
	assert_ok(npf_set_assign(filter, "a", &good, 1, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(npf_set_add(filter, "a", &bad[i]), -EINVAL);
		assert_int_equal(npf_set_remove(filter, "a", &bad[i]), -EINVAL);
		assert_int_equal(npf_set_has(filter, "a", &bad[i]), -EINVAL);
		assert_int_equal(npf_set_assign(filter, "a", &bad[i], 1, NULL), -EINVAL);
	}
	expect_members(filter, "a", &(struct plain_set){ 1, { good } });
	npf_filter_free(filter);
}

/* Otherwise a rule could name it, and match nothing without a word. */
static void an_abort_undoes_a_new_set(void **state)
{
	struct npf_member member = host_member(SAMPLE_HOST(1), SAMPLE_HOST(1));
	struct npf_filter *filter = sample_filter("vector");

	(void)state;
	for (int commit = 0; commit < 2; commit++) {
		assert_int_equal(npf_set_add(filter, "a", &member), -ENOENT);
		assert_true(npf_rule_add(filter, "host @a", NULL, NULL, NULL) < 0);
		npf_filter_begin(filter);
		assert_ok(npf_set_assign(filter, "a", NULL, 0, NULL));
		assert_int_equal(npf_set_add(filter, "a", &member), 1);
		add_rule(filter, "host @a");
		assert_ok((commit ? npf_filter_commit : npf_filter_abort)(filter));
	}
	assert_int_equal(kept_lanes(filter), LANE(1));
	npf_filter_free(filter);
}

static void listing_keeps_to_its_room(void **state)
{
	struct npf_member all[] = { member_of("10.0.0.1"), member_of("10.0.0.1-10.0.0.2"),
				    member_of("::1"), member_of("80-88") };
	struct npf_filter *filter = sample_filter("vector");

	(void)state;
	assert_ok(npf_set_assign(filter, "a", all, ARRAY_SIZE(all), NULL));
	for (size_t room = 0; room <= ARRAY_SIZE(all); room++) {
		struct npf_member listed[ARRAY_SIZE(all) + 1];

		memset(listed, 0xff, sizeof(listed));
		assert_int_equal(npf_set_list(filter, "a", listed, room), ARRAY_SIZE(all));
		for (size_t i = 0; i < ARRAY_SIZE(listed); i++)
			assert_int_equal(listed[i].kind == UINT32_MAX, i >= room);
	}
	npf_filter_free(filter);
}

enum {
	SPAN = 1 << 16,
	MEMBERS = 6000,
};

/* A table of thousands of buckets, against a count of the members that cover each address. */
static void grow_and_shrink(const char *engine)
{
	static uint32_t ends[MEMBERS][2], covers[SPAN];
	struct npf_filter *filter = sample_filter(engine);
	struct npf_batch batch = sample_batch(NPF_LINK_ETHERNET);
	uint8_t frames[NPF_BATCH_MAX][SAMPLE_LENGTH];
	struct rng rng = rng_start();

	assert_ok(npf_set_assign(filter, "a", NULL, 0, NULL));
	add_rule(filter, "src host @a");
	for (uint32_t lane = 0; lane < NPF_BATCH_MAX; lane++)
		batch.data[lane] = memcpy(frames[lane], batch.data[lane], SAMPLE_LENGTH);
	for (uint32_t step = 0; step < 2 * MEMBERS; step++) {
		uint32_t *range = ends[step % MEMBERS], add = step < MEMBERS;
		uint32_t block = rng_below(&rng, SPAN / NPF_BATCH_MAX) * NPF_BATCH_MAX;
		struct npf_member member;
		uint64_t kept;

		/* No two start at the same address. */
		if (add) {
			range[0] = step * 40503 % (SPAN / 2) * 2 + one_in(&rng, 2);
			range[1] = range[0] + rng_below(&rng, PICK(&rng, 1, 4, 16, 40));
			range[1] = range[1] < SPAN ? range[1] : SPAN - 1;
		}
		member = host_member(SAMPLE_HOST(range[0]), SAMPLE_HOST(range[1]));
		assert_int_equal((add ? npf_set_add : npf_set_remove)(filter, "a", &member), 1);
		for (uint32_t at = range[0]; at <= range[1]; at++)
			covers[at] += add ? 1 : -1;
		for (uint32_t lane = 0; lane < NPF_BATCH_MAX; lane++) {
			frames[lane][28] = block >> 8;
			frames[lane][29] = block + lane;
		}
		assert_ok(npf_match_batch(filter, &batch, &kept));
		for (uint32_t lane = 0; lane < NPF_BATCH_MAX; lane++)
			assert_int_equal(kept >> lane & 1, covers[block + lane] > 0);
	}
	assert_int_equal(npf_set_list(filter, "a", NULL, 0), 0);
	npf_filter_free(filter);
}

static void many_overlapping_ranges(void **state)
{
	(void)state;
	for (const char *const *engine = test_engines(); *engine; engine++)
		grow_and_shrink(*engine);
}

static void a_range_counts_as_its_prefixes(void **state)
{
	struct rng rng = rng_start();

	(void)state;
	for (uint64_t round = test_rounds(3000); round--;) {
		uint32_t width = PICK(&rng, 2, 4, 6, 16), pieces = 1, counted;
		uint32_t parting = rng_below(&rng, 8 * width);
		struct npf_range range = { 0 };
		struct npf_prefix prefix;

		for (uint32_t i = 0; i < npf_key_words(width); i++) {
			uint32_t shared = npf_prefix_mask(parting, i),
				 base = rng_next(&rng) & shared;
			uint32_t upto = npf_prefix_mask(parting + 1, i);
			uint32_t rest = npf_prefix_mask(8 * width, i) & ~upto;

			range.low[i] = base | (PICK(&rng, 0, ~0u, rng_next(&rng)) & rest);
			range.high[i] = base | (upto ^ shared) |
					(PICK(&rng, 0, ~0u, rng_next(&rng)) & rest);
		}
		if (npf_range_is_prefix(&range, width, &prefix))
			continue;
		counted = npf_range_pieces(&range, width);
		while (npf_prefix_next(range.low, range.high, width, &prefix))
			pieces++;
		assert_int_equal(counted, pieces);
	}
}

enum {
	FEED = 400000,
	FEED_STEP = 7,
};

/* Every seventh host, less those multiples of 100 that were removed. */
static void expect_feed(struct npf_filter *filter, struct rng *rng)
{
	struct npf_batch batch = sample_batch(NPF_LINK_ETHERNET);
	uint8_t frames[NPF_BATCH_MAX][SAMPLE_LENGTH];
	uint64_t expected = 0, kept;

	batch.count = 1 + rng_below(rng, NPF_BATCH_MAX);
	for (uint32_t lane = 0; lane < batch.count; lane++) {
		uint32_t host = rng_below(rng, (FEED + 1000) * FEED_STEP);

		batch.data[lane] = memcpy(frames[lane], batch.data[lane], SAMPLE_LENGTH);
		frames[lane][27] = host >> 16;
		frames[lane][28] = host >> 8;
		frames[lane][29] = host;
		if (host % FEED_STEP == 0 && host < FEED * FEED_STEP && host % 100)
			expected |= LANE(lane);
	}
	assert_ok(npf_match_batch(filter, &batch, &kept));
	assert_int_equal(kept, expected);
}

/* Large enough for prefetched sieves, and for huge pages. */
static void a_feed_is_loaded_and_then_edited(void **state)
{
	static struct npf_member members[FEED];
	struct rng rng = rng_start();

	(void)state;
	for (uint32_t i = 0; i < FEED; i++)
		members[i] = host_member(SAMPLE_HOST(i * FEED_STEP), SAMPLE_HOST(i * FEED_STEP));
	for (const char *const *engine = test_engines(); *engine; engine++) {
		struct npf_filter *filter = sample_filter(*engine);

		assert_ok(npf_set_assign(filter, "a", members, FEED, NULL));
		add_rule(filter, "src host @a");
		for (uint32_t i = 0; i < FEED; i += 100)
			assert_int_equal(npf_set_remove(filter, "a", &members[i]), 1);
		for (int round = 0; round < 1000; round++)
			expect_feed(filter, &rng);
		npf_filter_free(filter);
	}
}

enum {
	FEED6 = 600,
	FRAME6 = 54,
	SOURCE6 = 22,
};

static void flip(uint8_t *address, uint32_t bit)
{
	address[bit / 8] ^= 0x80 >> bit % 8;
}

/* A prefix of any length from /32, or a range. Many share a /48 with the one before. */
static void draw_member6(struct rng *rng, struct npf_member *member,
			 const struct npf_member *before)
{
	uint32_t bits = 32 + rng_below(rng, 97);
	bool range = !rng_below(rng, 8);

	*member = (struct npf_member){ .kind = NPF_MEMBER_IPV6 };
	for (uint32_t i = 0; i < 16; i++)
		member->low[i] = rng_next(rng);
	if (before && bits >= 64 && rng_below(rng, 2))
		memcpy(member->low, before->low, 6);
	memcpy(member->high, member->low, 16);
	for (uint32_t bit = bits; bit < 128; bit++) {
		if (!range || bit == bits)
			member->low[bit / 8] &= ~(0x80 >> bit % 8);
		member->high[bit / 8] |= 0x80 >> bit % 8;
	}
}

/* Packets from the members' ends, and from one bit away, both in a batch and singly. */
static void expect_feed6(struct npf_filter *filter, const struct npf_member *members,
			 const bool *present, struct rng *rng)
{
	struct npf_batch batch = { .count = NPF_BATCH_MAX, .linktype = NPF_LINK_ETHERNET };
	uint8_t frames[NPF_BATCH_MAX][FRAME6] = { 0 };
	uint64_t expected = 0, kept;

	for (uint32_t lane = 0; lane < batch.count; lane++) {
		const struct npf_member *near = &members[rng_below(rng, FEED6)];
		uint8_t *source = frames[lane] + SOURCE6;
		bool covered = false;

		memcpy(frames[lane] + 12, (uint8_t[]){ 0x86, 0xdd, 0x60 }, 3);
		memcpy(source, rng_below(rng, 2) ? near->low : near->high, 16);
		if (rng_below(rng, 2))
			flip(source, rng_below(rng, 128));
		for (uint32_t i = 0; i < FEED6; i++)
			covered |= present[i] && memcmp(members[i].low, source, 16) <= 0 &&
				   memcmp(source, members[i].high, 16) <= 0;
		batch.data[lane] = frames[lane];
		batch.caplen[lane] = batch.len[lane] = FRAME6;
		expected |= (uint64_t)covered << lane;
		assert_int_equal(npf_match(filter, NPF_LINK_ETHERNET, frames[lane], FRAME6, FRAME6),
				 covered);
	}
	assert_ok(npf_match_batch(filter, &batch, &kept));
	assert_int_equal(kept, expected);
}

/* Half is loaded whole, which makes a guide. Edits then have to keep that right. */
static void an_ipv6_feed_of_many_lengths(void **state)
{
	static struct npf_member members[FEED6];
	struct rng rng = rng_start();

	(void)state;
	for (uint32_t i = 0; i < FEED6; i++)
		draw_member6(&rng, &members[i], i ? &members[i - 1] : NULL);
	for (const char *const *engine = test_engines(); *engine; engine++) {
		struct npf_filter *filter = sample_filter(*engine);
		bool present[FEED6] = { 0 };

		memset(present, true, FEED6 / 2);
		assert_ok(npf_set_assign(filter, "a", members, FEED6 / 2, NULL));
		add_rule(filter, "src host @a");
		for (int round = 0; round < FEED6; round++) {
			uint32_t i = rng_below(&rng, FEED6);

			expect_feed6(filter, members, present, &rng);
			assert_int_equal((present[i] ? npf_set_remove : npf_set_add)(filter, "a",
										     &members[i]),
					 1);
			present[i] = !present[i];
		}
		npf_filter_free(filter);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(refusals),
		cmocka_unit_test(an_abort_undoes_a_new_set),
		cmocka_unit_test(listing_keeps_to_its_room),
		cmocka_unit_test(many_overlapping_ranges),
		cmocka_unit_test(a_range_counts_as_its_prefixes),
		cmocka_unit_test(a_feed_is_loaded_and_then_edited),
		cmocka_unit_test(an_ipv6_feed_of_many_lengths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
