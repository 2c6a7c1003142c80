// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/engines.h"

const char *const *test_engines(void)
{
	static const char *const all[] = { "scalar", "portable", "avx2", "avx512" };
	static const char *usable[ARRAY_SIZE(all) + 1];

	if (usable[0])
		return usable;
	for (size_t i = 0, count = 0; i < ARRAY_SIZE(all); i++) {
		struct npf_compile_opts opts = { .size = sizeof(opts), .engine = all[i] };
		struct npf_filter *filter;
		int err = npf_compile("", &opts, &filter, NULL);

		if (err == -ENOTSUP) {
			print_message("This processor cannot run the %s engine.\n", all[i]);
			continue;
		}
		assert_int_equal(err, 0);
		assert_string_equal(npf_filter_engine(filter), all[i]);
		npf_filter_free(filter);
		usable[count++] = all[i];
	}
	return usable;
}

static void expect_verdict(const struct packets *packets, uint32_t i, int got, enum verdict want,
			   const char *engine, const char *what)
{
	const struct packet *packet = &packets->at[i];

	if (got == (int)want || (want == VERDICT_DISPUTED && got >= 0))
		return;
	fprintf(stderr, "%s\nlink type %#x, packet %u, %u of %u bytes:\n", what, packets->linktype,
		i, packet->caplen, packet->len);
	for (uint32_t n = 0; n < packet->caplen; n++)
		fprintf(stderr, "%02x%s", packet->data[n], n % 2 ? " " : "");
	fputc('\n', stderr);
	fail_msg("%s gives %d, not %d", engine, got, want);
}

static void expect_batches(struct npf_filter *filter, const struct packets *packets,
			   const enum verdict *verdicts, const char *what, bool full)
{
	struct rng sizes = { (uint64_t)packets->count << 32 | strlen(what) };
	struct npf_batch batch;

	for (uint32_t first = 0; first < packets->count; first += batch.count) {
		uint64_t matches = UINT64_MAX;

		batch = packets_batch(packets, first,
				      full ? NPF_BATCH_MAX : rng_below(&sizes, NPF_BATCH_MAX));
		assert_int_equal(npf_match_batch(filter, &batch, &matches), 0);
		for (uint32_t i = 0; i < batch.count; i++, matches >>= 1)
			expect_verdict(packets, first + i, matches & 1, verdicts[first + i],
				       npf_filter_engine(filter), what);
		assert_int_equal(matches, 0);
	}
}

void expect_verdicts(struct npf_filter *filter, const struct packets *packets,
		     const enum verdict *verdicts, const char *what)
{
	for (uint32_t i = 0; i < packets->count; i++) {
		const struct packet *p = &packets->at[i];
		int got = npf_match(filter, packets->linktype, p->data, p->caplen, p->len);

		expect_verdict(packets, i, got, verdicts[i], "npf_match", what);
	}
	expect_batches(filter, packets, verdicts, what, true);
	expect_batches(filter, packets, verdicts, what, false);
}

/* NULL if the text is rightly refused. */
static struct npf_filter *compile(const char *text, uint32_t linktype, const char *engine,
				  enum validity validity)
{
	struct npf_compile_opts opts = { .size = sizeof(opts),
					 .linktype = linktype,
					 .flags = NPF_FILTER_LINKTYPE,
					 .engine = engine };
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter;
	int err = npf_compile(text, &opts, &filter, &diag);

	if (validity == (err ? ORACLE_ACCEPTS : ORACLE_REFUSES)) {
		fprintf(stderr, "%s\nlink type %#x\n", text, linktype);
		fail_msg("only %s refuses this. %s", err ? "NPF" : "libpcap", diag.message);
	}
	return err ? NULL : filter;
}

void expect_like_libpcap(const char *text, const struct packets *packets, struct coverage *coverage)
{
	enum verdict *verdicts = calloc(packets->count, sizeof(*verdicts));
	struct oracle oracle = oracle_new(text, packets->linktype);
	uint64_t counts[ARRAY_SIZE(coverage->verdicts)] = { 0 };
	bool compiled = false;

	assert_non_null(verdicts);
	for (uint32_t i = 0; i < packets->count; i++) {
		verdicts[i] = oracle_verdict(&oracle, &packets->at[i]);
		counts[verdicts[i]]++;
	}
	for (const char *const *engine = test_engines(); *engine; engine++) {
		struct npf_filter *filter =
			compile(text, packets->linktype, *engine, oracle.validity);

		if (!filter)
			continue;
		expect_verdicts(filter, packets, verdicts, text);
		npf_filter_free(filter);
		compiled = oracle.validity >= ORACLE_OPTIMISER_REFUSES;
	}
	coverage->refused += !compiled;
	coverage->compiled += compiled;
	coverage->both += compiled && counts[VERDICT_NO] && counts[VERDICT_YES];
	for (size_t i = 0; compiled && i < ARRAY_SIZE(counts); i++)
		coverage->verdicts[i] += counts[i];
	oracle_free(&oracle);
	free(verdicts);
}
