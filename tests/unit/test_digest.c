// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A digest's options. tests/python/test_digests.py compares merged flows with one pass. */
#include "tests/support/test.h"

#include <npf/private/digest.h>

static void takes_the_flags_that_a_tracker_takes(void **state)
{
	(void)state;
	for (uint32_t flags = 1; flags; flags <<= 1) {
		struct npf_tracker_opts tracking = { .size = sizeof(tracking), .flags = flags };
		struct npf_digest_opts opts = { .size = sizeof(opts), .flags = flags };
		struct npf_tracker *tracker = NULL;
		struct npf_digest *digest;

		assert_int_equal(npf_digest_new(&opts, &digest, NULL),
				 npf_tracker_new(&tracking, &tracker, NULL));
		npf_tracker_free(tracker);
		npf_digest_free(digest);
	}
}

static void has_only_its_shares(void **state)
{
	struct npf_digest_opts opts = { .size = sizeof(opts), .shares = NPF_SHARES_MAX + 1 };
	struct npf_digest *digest;
	const void *piece;
	size_t size;

	(void)state;
	assert_int_equal(npf_digest_new(&opts, &digest, NULL), -E2BIG);
	assert_int_equal(npf_digest_new(NULL, &digest, NULL), 0);
	assert_int_equal(npf_digest_take(digest, 0, &piece, &size), 0);
	assert_int_equal(npf_digest_take(digest, 1, &piece, &size), -EINVAL);
	npf_digest_free(digest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(takes_the_flags_that_a_tracker_takes),
		cmocka_unit_test(has_only_its_shares),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
