// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Classic BPF as text. What is read, written and read again gives the same verdicts. */
#include "tests/fuzz/filters.h"

static const char *const forms[] = { "cbpf-c", "cbpf-decimal", "iptables", "tc" };

/* NULL if the program is past a limit. */
static char *written(struct npf_filter *filter, const char *form)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int err = npf_filter_emit(filter, NPF_LINK_ETHERNET, form, out, NULL);

	fclose(out);
	if (err >= 0)
		return text;
	assert_true(err == -ENOTSUP || err == -E2BIG);
	free(text);
	return NULL;
}

static void expect_round_trip(struct npf_filter *filter, const char *form)
{
	const struct packets *packets = packets_for(NPF_LINK_ETHERNET);
	char *text = written(filter, form);
	struct npf_filter *again;
	int fd;

	if (!text)
		return;
	again = filter_on(0, NPF_LINK_ETHERNET, 0);
	fd = file_with((struct input){ (uint8_t *)text, strlen(text) });
	assert_int_equal(npf_rule_load_bpf(again, fd, NULL, NULL, NULL), 0);
	assert_int_equal(kept_by(again, packets), kept_by(filter, packets));
	npf_filter_free(again);
	free(text);
}

void fuzz_one(struct input input)
{
	struct npf_filter *filter = filter_on(0, NPF_LINK_ETHERNET, 0);
	struct npf_diag diag = { .size = sizeof(diag) };
	int err = npf_rule_load_bpf(filter, file_with(input), NULL, NULL, &diag);

	assert_int_equal(npf_rule_list(filter, NULL, 0), !err);
	if (err)
		expect_refused(err, &diag);
	else
		expect_round_trip(filter, forms[input.size % ARRAY_SIZE(forms)]);
	npf_filter_free(filter);
}

void fuzz_seeds(struct rng *rng)
{
	struct npf_filter *filter;

	(void)rng;
	assert_int_equal(npf_compile("ip and tcp[2] / len > 1", NULL, &filter, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		char *text = written(filter, forms[i]);

		assert_non_null(text);
		seed(text, strlen(text));
		free(text);
	}
	npf_filter_free(filter);
	seed_saved(
		"Warning: none\nstruct f code[] = { /* all\n*/ { 0x6, 0, 0, 017 }, // kept\n};\n");
}
