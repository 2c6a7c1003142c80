// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Random filters, edits and packets: a gate stops nothing that is kept, and most of the rest. */
#include "stream/packet/datagram.h"
#include "tests/support/expressions.h"
#include "tests/support/keyed.h"
#include "tests/support/passes.h"
#include "tests/support/wrapping.h"
#include "tests/unit/gate_check.h"

#include <inttypes.h>

#define PACKETS 100
#define RULES 40

struct search {
	struct setup setup;
	uint32_t flags;	  /* NPF_FILTER_ */
	uint32_t percent; /* of the unwanted packets, at least, are stopped */
};

/* Some get further tags, and some a tunnel. */
static struct packets traffic(struct rng *rng)
{
	struct packets packets = packets_random(rng, NPF_LINK_ETHERNET, PACKETS);

	for (struct packet *p = packets.at; p < packets.at + packets.count; p++) {
		struct parcel parcel = { rng, PARCEL_FRAME };

		if (p->caplen < ETH_HLEN || p->caplen > FRAME_MAX || !one_in(rng, 4))
			continue;
		prepend_bytes(&parcel, p->data, p->caplen);
		wrap(&parcel, one_in(rng, 4) ? rng_below(rng, WRAPPINGS) : WRAP_VLAN,
		     random_vlan_id(rng));
		free(p->data);
		*p = parcel_send(&parcel, NPF_LINK_ETHERNET);
	}
	return packets;
}

static void expect_all(struct bench *bench, struct npf_filter *filter,
		       const struct packets *packets, const char *what)
{
	for (uint32_t i = 0; i < packets->count; i++)
		expect_superset(bench, filter, packets->at[i].data, packets->at[i].caplen, what);
}

static void finish(struct bench *bench, uint32_t percent)
{
	print_message("%" PRIu64 " kept; %" PRIu64 " of %" PRIu64 " others stopped\n", bench->kept,
		      bench->stopped, bench->unwanted);
	if (bench->setup.level == NPF_GATE_EBPF && bench->warnings)
		fail_msg("%s", bench->warning);
	assert_true(bench->kept && bench->unwanted);
	if (setting("NPF_TEST_SHARE", 1) == 1)
		assert_true(100 * bench->stopped >= percent * bench->unwanted);
	bench_close(bench);
}

static void add_expression(struct rng *rng, struct npf_filter *filter, uint32_t linktype,
			   const struct npf_rule_opts *opts, char *what, size_t size)
{
	enum flavour flavour = PICK(rng, FLAVOUR_MIXED, FLAVOUR_MIXED, FLAVOUR_PROTOCOLS,
				    FLAVOUR_ARITHMETIC, FLAVOUR_LISTS);
	char *text = random_expression(rng, linktype, flavour, flavour == FLAVOUR_LISTS ? 30 : 4);

	npf_rule_add(filter, text, opts, NULL, NULL);
	snprintf(what + strlen(what), size - strlen(what), "%s%s\n", text, opts ? " => drop" : "");
	free(text);
}

static void expressions(void **state)
{
	static const struct npf_actions drop = { sizeof(drop), NPF_ACTION_DROP };
	static const struct npf_rule_opts dropping = { sizeof(dropping), .actions = &drop };
	const struct search *search = *state;
	uint32_t link = search->setup.linktype;
	struct npf_filter *old = NULL;
	struct rng rng = rng_start();
	struct bench bench;

	bench_open(&bench, search->setup);
	for (uint64_t round = 0; round < test_rounds(share_of(50)); round++) {
		struct npf_filter *filter = filter_of(NULL, link, search->flags);
		struct packets packets = traffic(&rng);
		char what[4000] = "";

		if (one_in(&rng, 3))
			add_expression(&rng, filter, link, &dropping, what, sizeof(what));
		add_expression(&rng, filter, link, NULL, what, sizeof(what));
		follow(&bench, filter, false);
		npf_filter_free(old);
		old = filter;
		expect_all(&bench, filter, &packets, what);
		packets_free(&packets);
	}
	finish(&bench, search->percent);
	npf_filter_free(old);
}

struct editor {
	struct rng rng;
	struct npf_filter *filter;
	struct packets packets;
	uint32_t shapes[2];
	npf_rule_t rules[RULES];
	struct npf_member members[16];
};

static void add_rule(struct editor *e, npf_rule_t *rule)
{
	struct npf_actions actions = { sizeof(actions), one_in(&e->rng, 3) ? NPF_ACTION_DROP : 0 };
	struct npf_rule_opts opts = { sizeof(opts), .actions = &actions,
				      .flags = one_in(&e->rng, 3) ? NPF_RULE_FIRST : 0 };
	uint32_t kind = rng_below(&e->rng, 10);
	struct pass_test test;
	char *text;

	if (!kind) {
		test = random_test(&e->rng, NPF_LINK_ETHERNET,
				   &e->packets.at[rng_below(&e->rng, PACKETS / 2)]);
		npf_filter_begin(e->filter);
		assert_int_equal(npf_pass_new(e->filter, NPF_LINK_ETHERNET, &opts, rule, NULL), 0);
		assert_int_equal(select_test(e->filter, *rule, 0, &test), 0);
		assert_int_equal(npf_filter_commit(e->filter), 0);
		return;
	}
	text = kind < 3 ? set_expression(&e->rng, &e->packets)
			: keyed_expression(&e->rng, PICK_FROM(&e->rng, e->shapes), &e->packets);
	npf_rule_add(e->filter, text, &opts, rule, NULL);
	free(text);
}

static void edit_one(struct editor *e)
{
	struct npf_actions actions = { sizeof(actions), one_in(&e->rng, 2) ? NPF_ACTION_DROP : 0 };
	struct npf_member *member = &PICK_FROM(&e->rng, e->members);
	const char *set = PICK_FROM(&e->rng, set_names);
	npf_rule_t *rule = &PICK_FROM(&e->rng, e->rules);
	uint32_t kind = rng_below(&e->rng, 20);

	if (kind < 4)
		assert_true(npf_set_add(e->filter, set, member) >= 0);
	else if (kind < 7)
		assert_true(npf_set_remove(e->filter, set, member) >= 0);
	else if (kind == 7)
		assert_int_equal(
			npf_set_assign(e->filter, set, e->members, member - e->members, NULL), 0);
	else if (kind == 8)
		npf_rule_replace(e->filter, *rule, NULL, &actions, NULL);
	else if (npf_rule_remove(e->filter, *rule))
		add_rule(e, rule);
}

static void edit(struct editor *e)
{
	npf_filter_begin(e->filter);
	for (uint32_t count = PICK(&e->rng, 1, 1, 1, 5); count--;)
		edit_one(e);
	assert_int_equal((one_in(&e->rng, 10) ? npf_filter_abort : npf_filter_commit)(e->filter),
			 0);
}

static void editor_start(struct editor *e, uint32_t flags)
{
	*e = (struct editor){ e->rng, filter_of(NULL, NPF_LINK_ETHERNET, flags) };
	e->packets = packets_random(&e->rng, NPF_LINK_ETHERNET, PACKETS);
	for (size_t i = 0; i < ARRAY_SIZE(e->shapes); i++)
		e->shapes[i] = 1 + rng_below(&e->rng, keyed_shapes - 1);
	for (size_t i = 0; i < ARRAY_SIZE(e->members); i++)
		e->members[i] = random_member(&e->rng);
	for (uint32_t count = PICK(&e->rng, 0, 5, 40); count--;)
		edit_one(e);
}

static void editor_end(struct editor *e, struct bench *bench)
{
	release(bench, e->filter);
	packets_free(&e->packets);
}

static void edits(void **state)
{
	const struct search *search = *state;
	struct editor e = { rng_start() };
	struct bench bench;

	bench_open(&bench, search->setup);
	for (uint64_t round = 0; round < test_rounds(share_of(4)); round++) {
		editor_start(&e, search->flags);
		follow(&bench, e.filter, false);
		for (uint32_t i = 0; i < 25; i++) {
			char what[60];

			edit(&e);
			if (!one_in(&e.rng, 8))
				npf_gate_settle(bench.gate);
			snprintf(what, sizeof(what), "round %" PRIu64 ", edit %u", round, i);
			expect_all(&bench, e.filter, &e.packets, what);
		}
		editor_end(&e, &bench);
	}
	finish(&bench, search->percent);
}

/* A flow's first packet is judged as it is, and with its ends swapped. */
static void try_flow(struct bench *bench, struct npf_filter *filter, const struct packet *first,
		     bool *admitted)
{
	struct npf_datagram d = { .frame = { .data = first->data,
					     .caplen = first->caplen,
					     .len = first->caplen,
					     .linktype = NPF_LINK_ETHERNET } };
	struct npf_dissector dissector = { 0 };
	struct npf_fragment fragment;
	uint8_t later[FRAME_MAX];
	uint32_t size = first->caplen;

	npf_dissect(&dissector, &d, &fragment);
	if (d.fate != NPF_FATE_DELIVERED || size > FRAME_MAX)
		return;
	npf_swap_ends(&d, memcpy(later, first->data, size));
	*admitted |= npf_match(filter, NPF_LINK_ETHERNET, first->data, size, size) ||
		     npf_match(filter, NPF_LINK_ETHERNET, later, size, size);
	/* Its later packets share little with it. */
	memset(later, 0x42, 12);
	for (uint32_t at = d.transport + 4; at < size; at++)
		later[at] ^= 0x5a;
	for (uint32_t way = 0; way < 2; way++) {
		assert_true(transmit(bench, way ? later : first->data, size));
		if (*admitted && bench->passed != bench->size)
			fail_on_packet(bench, "a packet of a flow that was admitted");
		bench->kept += *admitted;
		bench->unwanted += !*admitted;
		bench->stopped += !bench->passed;
	}
}

static void flows(void **state)
{
	const struct search *search = *state;
	struct editor e = { rng_start() };
	struct bench bench;

	bench_open(&bench, search->setup);
	for (uint64_t round = 0; round < test_rounds(share_of(40)); round++) {
		bool admitted[PACKETS] = { 0 };
		char what[4000] = "";

		editor_start(&e, search->flags);
		if (round % 4) {
			npf_filter_free(e.filter);
			e.filter = filter_of(NULL, NPF_LINK_ETHERNET, search->flags);
			add_expression(&e.rng, e.filter, NPF_LINK_ETHERNET, NULL, what,
				       sizeof(what));
		}
		follow(&bench, e.filter, true);
		for (uint32_t left = round % 4 ? 1 : 15; left--; edit(&e)) {
			npf_gate_settle(bench.gate);
			for (uint32_t i = 0; i < PACKETS; i++)
				try_flow(&bench, e.filter, &e.packets.at[i], &admitted[i]);
		}
		editor_end(&e, &bench);
	}
	finish(&bench, search->percent);
}

#define SEARCH(test, name, ...)                          \
	{                                                \
		name, test, NULL, NULL, &(struct search) \
		{                                        \
			__VA_ARGS__                      \
		}                                        \
	}
#define ETHER NPF_LINK_ETHERNET
#define SLL NPF_LINK_LINUX_SLL
#define SLL2 NPF_LINK_LINUX_SLL2
#define EBPF NPF_GATE_EBPF
#define CBPF NPF_GATE_CBPF
#define DEEP NPF_FILTER_DEEP

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEARCH(expressions, "ethernet", { ETHER, EBPF }, 0, 90),
		SEARCH(expressions, "cooked", { SLL, EBPF }, 0, 75),
		SEARCH(expressions, "cooked2", { SLL2, EBPF }, 0, 75),
		SEARCH(expressions, "raw", { NPF_LINK_RAW, EBPF }, 0, 90),
		SEARCH(expressions, "cut", { ETHER, EBPF, 40 }, 0, 60),
		SEARCH(expressions, "xdp", { ETHER, EBPF, 0, true }, 0, 90),
		SEARCH(expressions, "deep", { ETHER, EBPF }, DEEP, 20),
		SEARCH(expressions, "deep_outer", { ETHER, EBPF, 64 }, DEEP | NPF_FILTER_NO_TUNNELS,
		       15),
		SEARCH(expressions, "deep_cooked", { SLL, EBPF }, DEEP, 20),
		SEARCH(expressions, "deep_cooked2", { SLL2, EBPF }, DEEP, 20),
		SEARCH(expressions, "deep_raw", { NPF_LINK_RAW, EBPF }, DEEP, 20),
		SEARCH(expressions, "deep_xdp", { ETHER, EBPF, 0, true }, DEEP, 20),
		SEARCH(expressions, "classic", { ETHER, CBPF }, 0, 85),
		SEARCH(expressions, "classic_cooked", { SLL, CBPF }, 0, 70),
		SEARCH(expressions, "classic_cooked2", { SLL2, CBPF }, 0, 70),
		SEARCH(expressions, "classic_raw", { NPF_LINK_RAW, CBPF }, 0, 85),
		SEARCH(expressions, "classic_cut", { ETHER, CBPF, 40 }, 0, 60),
		SEARCH(expressions, "classic_deep", { ETHER, CBPF }, DEEP, 10),
		SEARCH(expressions, "classic_deep_cooked", { SLL2, CBPF }, DEEP, 10),
		SEARCH(expressions, "classic_deep_raw", { NPF_LINK_RAW, CBPF }, DEEP, 10),
		SEARCH(expressions, "none", { ETHER, NPF_GATE_NONE }, 0, 0),
		SEARCH(edits, "edits", { ETHER, EBPF }, 0, 60),
		SEARCH(edits, "edits_cut", { ETHER, EBPF, 36 }, 0, 30),
		SEARCH(edits, "edits_cooked", { SLL2, EBPF }, 0, 50),
		SEARCH(edits, "edits_xdp", { ETHER, EBPF, 0, true }, 0, 60),
		SEARCH(edits, "edits_deep", { ETHER, EBPF }, DEEP, 15),
		SEARCH(edits, "edits_classic", { ETHER, CBPF }, 0, 40),
		SEARCH(edits, "edits_classic_deep", { ETHER, CBPF }, DEEP, 1),
		SEARCH(flows, "flows_classic", { ETHER, CBPF }, DEEP, 3),
		SEARCH(flows, "flows", { ETHER, EBPF }, DEEP, 20),
		SEARCH(flows, "flows_xdp", { ETHER, EBPF, 0, true }, DEEP, 20),
		SEARCH(flows, "flows_shallow", { ETHER, EBPF }, 0, 0),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
