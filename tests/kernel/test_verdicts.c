// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The module keeps just what the library keeps. Many sessions see the same frames as one with no
 * filter: going out as they were sent, and coming in with any tag stripped, linear or not.
 */
#include "libnpf/kmod/mirror.h"
#include "tests/kernel/support/paged.h"
#include "tests/kernel/support/session.h"
#include "tests/support/expressions.h"
#include "tests/support/keyed.h"
#include "tests/support/passes.h"
#include "tests/support/veth.h"
#include "tests/support/witnesses.h"
#include "tests/support/wrapping.h"

#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <unistd.h>

#define SUBJECTS 12
#define CHUNK_SIZE (256 << 10)
#define CORPUS_STRIDE 12

struct subject {
	struct session session;
	struct npf_mirror *mirror;
	struct npf_filter *filter;
	char *text;
};

static struct rng rng;
static int wire;
static struct paged paged;
static struct session all;
static struct subject subjects[SUBJECTS];
static uint32_t used;
static uint64_t verdicts[2];

static struct session watch_both_ends(uint32_t linktype)
{
	struct session session = session_open((struct npf_kmod_setup){
		.linktype = linktype, .chunks = 1, .chunk_size = CHUNK_SIZE });

	assert_int_equal(session_attach(&session, "va"), 0);
	assert_int_equal(session_attach(&session, "vb"), 0);
	assert_int_equal(call(session.fd, NPF_KMOD_START, NULL), 0);
	return session;
}

static void open_all(uint32_t linktype)
{
	rng = rng_start();
	verdicts[0] = verdicts[1] = used = 0;
	all = watch_both_ends(linktype);
	for (struct subject *s = subjects; s < subjects + SUBJECTS; s++) {
		s->session = watch_both_ends(linktype);
		s->mirror = npf_mirror_new(
			&(struct npf_mirror_opts){ .fd = s->session.fd, .linktype = linktype });
	}
}

static void drop_filters(void)
{
	for (struct subject *s = subjects; s < subjects + used; s++) {
		assert_int_equal(npf_mirror_follow(s->mirror, NULL, NULL), 0);
		npf_filter_free(s->filter);
		free(s->text);
	}
	used = 0;
}

/* At least this many verdicts of each kind must have been compared. */
static void close_all(uint64_t least)
{
	drop_filters();
	for (struct subject *s = subjects; s < subjects + SUBJECTS; s++) {
		npf_mirror_free(s->mirror);
		session_close(&s->session);
	}
	session_close(&all);
	print_message("%lu kept, %lu not\n", verdicts[1], verdicts[0]);
	assert_true(verdicts[0] >= least && verdicts[1] >= least);
}

/* This takes over the text, which is the filter's only rule unless `rule` is false. */
static struct npf_filter *add_subject(char *text, uint32_t flags, bool rule)
{
	struct npf_compile_opts opts = { sizeof(opts), all.setup.linktype,
					 NPF_FILTER_LINKTYPE | flags, "scalar" };
	struct subject *s = &subjects[used];

	if (rule ? npf_compile(text, &opts, &s->filter, NULL)
		 : npf_filter_new(&opts, &s->filter, NULL)) {
		free(text);
		return NULL;
	}
	assert_int_equal(npf_mirror_follow(s->mirror, s->filter, NULL), 0);
	s->text = text;
	used++;
	return s->filter;
}

static void send_packet(const struct packet *packet)
{
	if (packet->caplen < ETH_HLEN || packet->caplen > PAGED_SIZE_MAX)
		return;
	if (one_in(&rng, 2))
		paged_send(&paged, packet->data, packet->caplen);
	else
		veth_send(wire, packet->data, packet->caplen);
}

static void send_packets(const struct packets *packets)
{
	for (uint32_t i = 0; i < packets->count; i++)
		send_packet(&packets->at[i]);
}

/* The kernel drops some short frames between the two ends, so counting cannot tell the end. */
static void await_arrival(void)
{
	struct session last =
		session_start((struct npf_kmod_setup){ .chunks = 1, .chunk_size = CHUNK_SIZE });
	uint8_t frame[VETH_UDP_SIZE];
	struct npf_kmod_chunk chunk;
	bool seen = false;

	veth_udp(frame, sizeof(frame), 1, 2, 3, 0xe0d0e0d0);
	veth_send(wire, frame, sizeof(frame));
	for (int waited = 0; !seen; waited++) {
		const struct npf_kmod_record *record;

		assert_true(waited < 60000);
		if (!session_take(&last, 0, &chunk)) {
			usleep(1000);
			continue;
		}
		for (record = first_record(&last, &chunk); chunk.records--;
		     record = next_record(record))
			seen = record->len == sizeof(frame) &&
			       !memcmp(record + 1, frame, record->len);
		assert_int_equal(session_recycle(&last, chunk.id), 0);
	}
	session_close(&last);
}

static bool same_packet(const struct npf_kmod_record *a, const struct npf_kmod_record *b)
{
	return a->len == b->len && a->caplen == b->caplen && a->ifindex == b->ifindex &&
	       !memcmp(a + 1, b + 1, a->caplen);
}

static void compare(const struct subject *s, const struct npf_kmod_chunk *seen,
		    struct npf_kmod_chunk kept)
{
	const struct npf_kmod_record *record = first_record(&all, seen);
	const struct npf_kmod_record *next = first_record(&s->session, &kept);

	assert_false(npf_mirror_refused(s->mirror));
	for (uint32_t i = 0; i < seen->records; i++, record = next_record(record)) {
		int verdict = npf_match(s->filter, all.setup.linktype, record + 1, record->caplen,
					record->len);

		assert_in_range(verdict, 0, 1);
		verdicts[verdict]++;
		if (verdict != (kept.records && same_packet(record, next)))
			fail_msg("%s: packet %u, of %u bytes, should be %s", s->text, i,
				 record->len, verdict ? "kept" : "dropped");
		if (verdict) {
			next = next_record(next);
			kept.records--;
		}
	}
	assert_int_equal(kept.records, 0);
}

/* Check all that has been sent since the last check. */
static void check(void)
{
	struct npf_kmod_chunk seen, kept;

	await_arrival();
	assert_true(session_take(&all, 0, &seen));
	assert_int_equal(session_stats(&all, 0).dropped, 0);
	for (uint32_t i = 0; i < SUBJECTS; i++) {
		bool some = session_take(&subjects[i].session, 0, &kept);

		if (i < used)
			compare(&subjects[i], &seen, kept);
		if (some)
			assert_int_equal(session_recycle(&subjects[i].session, kept.id), 0);
	}
	assert_int_equal(session_recycle(&all, seen.id), 0);
}

static void send_witnesses(uint32_t each)
{
	for (uint32_t i = 0; i < used; i++) {
		struct packets packets =
			packets_witnessing(&rng, subjects[i].text, NPF_LINK_ETHERNET, each);

		send_packets(&packets);
		packets_free(&packets);
	}
}

static void send_random(uint32_t count)
{
	struct packets packets = packets_random(&rng, NPF_LINK_ETHERNET, count);

	send_packets(&packets);
	packets_free(&packets);
}

static void draw_expressions(uint32_t flags)
{
	drop_filters();
	while (used < SUBJECTS)
		add_subject(random_expression(&rng, all.setup.linktype, used % 4, 1 + used),
			    flags ? flags | (used % 3 ? 0 : NPF_FILTER_NO_TUNNELS) : 0, true);
}

static void random_expressions(void **state)
{
	(void)state;
	open_all(NPF_LINK_ETHERNET);
	for (uint64_t round = test_rounds(8); round--;) {
		draw_expressions(0);
		send_witnesses(5);
		send_random(40);
		check();
	}
	close_all(2000);
}

static void cooked_headers(void **state)
{
	(void)state;
	for (int i = 0; i < 2; i++) {
		open_all(i ? NPF_LINK_LINUX_SLL : NPF_LINK_LINUX_SLL2);
		for (uint64_t round = test_rounds(2); round--;) {
			draw_expressions(0);
			send_random(50);
			check();
		}
		close_all(200);
	}
}

static void send_wrapped(uint32_t count)
{
	struct packets packets = packets_random(&rng, NPF_LINK_ETHERNET, count);

	for (const struct packet *inner = packets.at; inner < packets.at + count; inner++) {
		struct parcel parcel = { &rng, PARCEL_FRAME };
		struct packet outer;

		if (inner->caplen < ETH_HLEN)
			continue;
		prepend_bytes(&parcel, inner->data, inner->caplen);
		for (uint32_t layers = rng_below(&rng, 4); layers--;)
			wrap(&parcel, rng_below(&rng, WRAPPINGS), random_vlan_id(&rng));
		outer = parcel_send(&parcel, NPF_LINK_ETHERNET);
		send_packet(&outer);
		free(outer.data);
	}
	packets_free(&packets);
}

static void deep_mode(void **state)
{
	(void)state;
	open_all(NPF_LINK_ETHERNET);
	for (uint64_t round = test_rounds(4); round--;) {
		draw_expressions(NPF_FILTER_DEEP);
		send_wrapped(60);
		check();
	}
	close_all(500);
}

static void edit_set(struct npf_filter *filter)
{
	const char *name = set_names[rng_below(&rng, PLAIN_SETS)];
	struct npf_member members[8];
	int count;

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		members[i] = random_member(&rng);
	if (one_in(&rng, 8)) {
		assert_int_equal(npf_set_assign(filter, name, members, rng_below(&rng, 9), NULL),
				 0);
	} else if (one_in(&rng, 3)) {
		count = npf_set_list(filter, name, members, 1);
		assert_int_equal(npf_set_remove(filter, name, members), count > 0);
	} else {
		assert_true(npf_set_add(filter, name, members) >= 0);
	}
}

static void add_pass(struct npf_filter *filter, const struct npf_rule_opts *opts,
		     const struct packets *packets)
{
	const struct packet *sample = &packets->at[rng_below(&rng, packets->count / 2)];
	npf_rule_t pass;

	npf_filter_begin(filter);
	assert_int_equal(npf_pass_new(filter, NPF_LINK_ETHERNET, opts, &pass, NULL), 0);
	for (uint32_t i = 0; i < 3; i++) {
		struct pass_test test = random_test(&rng, NPF_LINK_ETHERNET, sample);

		if (i == 2)
			assert_int_equal(npf_pass_duplicate(filter, pass, NULL, &pass, NULL), 0);
		assert_int_equal(select_test(filter, pass, i > 0, &test), 0);
	}
	assert_int_equal(npf_filter_commit(filter), 0);
}

/* Few shapes to a filter, so that its families grow until they are indexed. */
static void edit_rules(struct npf_filter *filter, uint32_t shape, const struct packets *packets)
{
	struct npf_actions actions = { sizeof(actions), one_in(&rng, 3) ? NPF_ACTION_DROP : 0 };
	struct npf_rule_opts opts = { sizeof(opts), one_in(&rng, 2) ? NPF_RULE_FIRST : 0, NULL,
				      &actions };
	char *text = one_in(&rng, 6) ? set_expression(&rng, packets)
				     : keyed_expression(&rng, shape % keyed_shapes, packets);
	npf_rule_t rules[256];
	int count = npf_rule_list(filter, rules, ARRAY_SIZE(rules));
	npf_rule_t some = count ? rules[rng_below(&rng, count < 256 ? count : 256)] : 0;

	if (count && (count > 60 || one_in(&rng, 5)))
		assert_int_equal(npf_rule_remove(filter, some), 0);
	else if (count && one_in(&rng, 5))
		assert_int_equal(npf_rule_replace(filter, some, NULL, &actions, NULL), 0);
	else if (one_in(&rng, 10))
		add_pass(filter, &opts, packets);
	else /* A few expressions are wrong, and change nothing. */
		npf_rule_add(filter, text, &opts, NULL, NULL);
	free(text);
}

static void edit(struct npf_filter *filter, uint32_t shape, const struct packets *packets)
{
	uint32_t batch = one_in(&rng, 3) ? 2 + rng_below(&rng, 6) : 1;

	npf_filter_begin(filter);
	for (uint32_t i = 0; i < batch; i++) {
		if (one_in(&rng, 3))
			edit_set(filter);
		else
			edit_rules(filter, shape + rng_below(&rng, 2), packets);
	}
	assert_int_equal(one_in(&rng, 8) ? npf_filter_abort(filter) : npf_filter_commit(filter), 0);
}

static void rules_and_sets_through_edits(void **state)
{
	struct packets packets;

	(void)state;
	open_all(NPF_LINK_ETHERNET);
	packets = packets_random(&rng, NPF_LINK_ETHERNET, 64);
	while (used < SUBJECTS) {
		struct npf_filter *filter =
			add_subject(strdup("edited"), used % 4 == 3 ? NPF_FILTER_DEEP : 0, false);

		for (int i = 0; i < PLAIN_SETS; i++)
			assert_int_equal(npf_set_assign(filter, set_names[i], NULL, 0, NULL), 0);
	}
	for (uint64_t round = test_rounds(5); round--;) {
		for (uint32_t i = 0; i < 6 * SUBJECTS; i++)
			edit(subjects[i % SUBJECTS].filter, i % SUBJECTS, &packets);
		send_packets(&packets);
		check();
	}
	packets_free(&packets);
	close_all(500);
}

/* Each line has a link type, a validity, a tier and an expression, between tabs. */
static void corpus(void **state)
{
	uint32_t number = setting("NPF_TEST_SEED", 1);
	char *line = NULL;
	size_t size = 0;
	FILE *file;

	(void)state;
	assert_true(asprintf(&line, "%s/corpus/filters/expressions.tsv", getenv("NPF_SHARED")) > 0);
	file = fopen(line, "r");
	assert_non_null(file);
	open_all(NPF_LINK_ETHERNET);
	while (getline(&line, &size, file) > 0) {
		line[strcspn(line, "\n")] = 0;
		if (strncmp(line, "EN10MB\tvalid\t", 13) ||
		    number++ % CORPUS_STRIDE >= test_rounds(1))
			continue;
		assert_non_null(add_subject(strdup(strchr(line + 13, '\t') + 1), 0, true));
		if (used < SUBJECTS)
			continue;
		send_witnesses(6);
		check();
		drop_filters();
	}
	free(line);
	fclose(file);
	close_all(1000);
}

static int lay_wire(void **state)
{
	(void)state;
	wire = guest_wire();
	paged = paged_open("va");
	return 0;
}

int main(void)
{
	const char *shared = getenv("NPF_SHARED");
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_expressions),
		cmocka_unit_test(cooked_headers),
		cmocka_unit_test(deep_mode),
		cmocka_unit_test(rules_and_sets_through_edits),
		cmocka_unit_test(corpus),
	};

	if (!shared || !*shared) {
		print_message("corpus: not run, since NPF_SHARED is not set\n");
		cmocka_set_skip_filter("corpus");
	}
	return cmocka_run_group_tests(tests, lay_wire, NULL);
}
