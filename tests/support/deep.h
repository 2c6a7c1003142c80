/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the tests of deep mode share. */
#ifndef TESTS_SUPPORT_DEEP_H
#define TESTS_SUPPORT_DEEP_H

#include "tests/support/engines.h"
#include "tests/support/wrapping.h"

/* A deep filter with no rules. `flags` are further ones. */
static inline struct npf_filter *deep_filter(uint32_t linktype, uint32_t flags, const char *engine)
{
	struct npf_compile_opts opts = { sizeof(opts), linktype,
					 NPF_FILTER_LINKTYPE | NPF_FILTER_DEEP | flags, engine };
	struct npf_filter *filter;

	assert_int_equal(npf_filter_new(&opts, &filter, NULL), 0);
	return filter;
}

/* Every engine gives these verdicts in deep mode. */
static inline void expect_deep(const char *text, uint32_t flags, const struct packets *packets,
			       const enum verdict *verdicts)
{
	for (const char *const *engine = test_engines(); *engine; engine++) {
		struct npf_filter *filter = deep_filter(packets->linktype, flags, *engine);
		struct npf_diag diag = { .size = sizeof(diag) };

		if (npf_rule_add(filter, text, NULL, NULL, &diag))
			fail_msg("%s, on link type %u: %s", text, packets->linktype, diag.message);
		expect_verdicts(filter, packets, verdicts, text);
		npf_filter_free(filter);
	}
}

#endif
