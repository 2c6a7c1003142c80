// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What edits cost a gate, and that no packet falls between them. */
#include "libnpf/filter/filter.h"
#include "libnpf/gate/mirror.h"
#include "tests/unit/gate_check.h"

#include <sys/syscall.h>

#define ETHER NPF_LINK_ETHERNET
#define EDITS 10000

static uint32_t loads;
static uint32_t maps_used; /* by the last program, as the kernel counts them */
static int *next_program;  /* gets a descriptor of it */
static int control_map;
static uint32_t head_start; /* the entries that a new store seems to have taken */

/* While `watching`, the epoch of a gate's first filter at each update of a map. */
static struct {
	bool watching;
	uint32_t count, at[8];
} epochs;

static uint32_t count_maps(int program)
{
	struct bpf_prog_info info = { 0 };
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.info.bpf_fd = program;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr));
	return info.nr_map_ids;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(npf_sys_load) __real_npf_sys_load, __wrap_npf_sys_load;
__typeof__(npf_sys_map) __real_npf_sys_map, __wrap_npf_sys_map;
__typeof__(npf_sys_update) __real_npf_sys_update, __wrap_npf_sys_update;
__typeof__(npf_store_open) __real_npf_store_open, __wrap_npf_store_open;

int __wrap_npf_store_open(struct npf_store *store, u32 bits, u32 value_size, u32 capacity)
{
	int err = __real_npf_store_open(store, bits, value_size, capacity);

	store->added = head_start;
	return err;
}

int __wrap_npf_sys_load(struct npf_ebpf_function *f, bool xdp, char *why, size_t size)
{
	int fd = __real_npf_sys_load(f, xdp, why, size);

	__atomic_add_fetch(&loads, 1, __ATOMIC_RELAXED);
	npf_release(&maps_used, count_maps(fd));
	if (next_program) {
		*next_program = dup(fd);
		next_program = NULL;
	}
	return fd;
}

int __wrap_npf_sys_map(u32 type, const char *name, u32 key_size, u32 value_size, u32 entries,
		       u32 flags)
{
	int fd = __real_npf_sys_map(type, name, key_size, value_size, entries, flags);

	if (!strcmp(name, "npf_control"))
		control_map = fd;
	return fd;
}

int __wrap_npf_sys_update(int map, const void *key, const void *value, u64 flags)
{
	struct npf_chain_control control;

	if (epochs.watching && epochs.count < ARRAY_SIZE(epochs.at) &&
	    !npf_sys_lookup(control_map, &(u32){ 0 }, &control))
		epochs.at[epochs.count++] = control.slots[NPF_SLOT_FIRST].epoch;
	return __real_npf_sys_update(map, key, value, flags);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static npf_rule_t add_session(struct npf_filter *filter, uint32_t number, bool drops)
{
	char text[100];

	snprintf(text, sizeof(text),
		 "udp and host 10.%u.%u.%u and host 10.0.0.0 and port 1024 and port 9",
		 number >> 16, number >> 8 & 0xff, number & 0xff);
	return add(filter, text, drops);
}

/* They outgrow the hash map. */
static void members_take_no_program(void **state)
{
	static const char *const texts[] = { "src host @a", "not src host @a" };
	uint32_t count = share_of(20000);

	(void)state;
	for (uint32_t negated = 0; negated < 2; negated++) {
		struct npf_filter *filter = filter_of(texts[negated], ETHER, 0);
		struct bench bench;

		bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
		follow(&bench, filter, false);
		loads = 0;
		for (uint32_t i = 0; i < 2 * count; i++) {
			uint32_t number = i < count ? i : i - count;
			struct npf_member member = host(number);

			assert_int_equal(
				(i < count ? npf_set_add : npf_set_remove)(filter, "a", &member),
				1);
			if (i % 97)
				continue;
			assert_int_equal(udp_passes(&bench, number, 1), (i < count) ^ negated);
			assert_int_equal(udp_passes(&bench, count, 1), negated);
		}
		assert_int_equal(loads, 0);
		bench_close(&bench);
		npf_filter_free(filter);
	}
}

/* They outgrow it too. */
static void sessions_take_one_program(void **state)
{
	uint32_t count = share_of(70000);
	npf_rule_t *rules = calloc(count, sizeof(*rules));

	(void)state;
	for (uint32_t drops = 0; drops < 2; drops++, count /= 50) {
		struct npf_filter *filter = filter_of(drops ? "udp" : NULL, ETHER, NPF_FILTER_DEEP);
		struct bench bench;

		bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
		follow(&bench, filter, false);
		loads = 0;
		for (uint32_t i = 0; i < 2 * count; i++) {
			if (i < count)
				rules[i] = add_session(filter, 1 + i, drops);
			else
				assert_int_equal(npf_rule_remove(filter, rules[i - count]), 0);
			if (i % 97)
				continue;
			npf_gate_settle(bench.gate);
			assert_int_equal(udp_passes(&bench, 1 + i % count, 9), (i < count) ^ drops);
			assert_int_equal(udp_passes(&bench, 1 + i % count, 10), drops);
		}
		assert_int_equal(loads, 1);
		bench_close(&bench);
		npf_filter_free(filter);
	}
	free(rules);
}

/* Some share their bits in the sieve. A prefix is the first entry of the trie. */
static void members_outlast_each_other(void **state)
{
	struct npf_filter *filter = filter_of("src host @a", ETHER, 0);
	struct npf_member prefix = host(1 << 16);
	uint32_t count = share_of(3000);
	struct bench bench;

	(void)state;
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
	follow(&bench, filter, false);
	for (uint32_t i = 0; i < count + count / 2; i++) {
		struct npf_member member = host(i < count ? i * i : 4 * (i - count) * (i - count));

		assert_int_equal((i < count ? npf_set_add : npf_set_remove)(filter, "a", &member),
				 1);
	}
	for (uint32_t i = 0; i < count / 2 * 2; i++)
		assert_int_equal(udp_passes(&bench, i * i, 1), i % 2);
	prefix.high[3] = 255;
	assert_int_equal(npf_set_add(filter, "a", &prefix), 1);
	assert_true(udp_passes(&bench, (1 << 16) + 7, 1));
	bench_close(&bench);
	npf_filter_free(filter);
}

/* As for a packet that was held up just inside it. */
static void a_replaced_program_passes_everything(void **state)
{
	struct npf_filter *filter = filter_of("port 53", ETHER, 0);
	struct bench bench;
	int old;

	(void)state;
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
	next_program = &old;
	follow(&bench, filter, false);
	assert_int_equal(setsockopt(bench.gated, SOL_SOCKET, SO_ATTACH_BPF, &old, sizeof(old)), 0);
	assert_false(udp_passes(&bench, 1, 7));
	add(filter, "len > 10 and port 7", false);
	npf_gate_settle(bench.gate);
	assert_true(udp_passes(&bench, 1, 7));
	close(old);
	bench_close(&bench);
	npf_filter_free(filter);
}

/* A packet that reads an entry which has gone to another key must find the epoch changed. */
static void each_change_of_a_key_ends_an_epoch(void **state)
{
	struct npf_filter *filter = filter_of(NULL, ETHER, 0);
	struct bench bench;

	(void)state;
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
	follow(&bench, filter, false);
	add_session(filter, 1, false);
	npf_gate_settle(bench.gate);
	npf_filter_begin(filter);
	add_session(filter, 1, false);
	add_session(filter, 2, false);
	epochs.watching = true;
	assert_int_equal(npf_filter_commit(filter), 0);
	epochs.watching = false;
	assert_in_range(epochs.count, 2, ARRAY_SIZE(epochs.at));
	for (uint32_t i = 1; i < epochs.count; i++)
		assert_int_equal(epochs.at[i], epochs.at[i - 1] + 2);
	bench_close(&bench);
	npf_filter_free(filter);
}

/*
 * XDP takes the most maps of its own, and the first two rules open both halves of the index. The
 * others are alike, but an index could tell only their protocol.
 */
static void any_number_of_sets_fits_a_program(void **state)
{
	struct npf_filter *filter = filter_of(NULL, ETHER, 0);
	struct bench bench;

	(void)state;
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF, .xdp = true });
	follow(&bench, filter, false);
	add_session(filter, 100, false);
	add(filter, "ip6 src 2001:db8::1 and ip6 dst 2001:db8::2", false);
	for (uint32_t i = 1; i <= 15; i++) {
		struct npf_member member = host(i);
		char text[60];
		int name = snprintf(text, sizeof(text), "ether[37] + 1 = %u and src host @", i + 1);

		snprintf(text + name, sizeof(text) - name, "s%u", i);
		assert_int_equal(npf_set_assign(filter, text + name, &member, 1, NULL), 0);
		add(filter, text, false);
		npf_gate_settle(bench.gate);
		assert_int_equal(bench.warnings, 0);
		assert_in_range(maps_used, 1, 64);
		assert_true(udp_passes(&bench, i, i) && !udp_passes(&bench, 99, 1));
	}
	/* The last set has no room, so its test is left to the library. */
	assert_true(udp_passes(&bench, 99, 15) && !udp_passes(&bench, 99, 13));
	bench_close(&bench);
	npf_filter_free(filter);
}

struct witness {
	struct npf_watcher watcher;
	struct bench *bench;
	int veto;
	uint32_t passed, afters;
};

/* The gate has been told by now, and the commit may yet fail. */
static int witness_before(struct npf_watcher *watcher, const struct npf_commit *commit)
{
	struct witness *witness = (void *)watcher;

	(void)commit;
	witness->passed = udp_passes(witness->bench, 1, 9) + udp_passes(witness->bench, 2, 9);
	return witness->veto;
}

static void witness_after(struct npf_watcher *watcher, const struct npf_commit *commit,
			  bool published)
{
	(void)commit;
	((struct witness *)watcher)->afters += published;
}

/* Stop keeping host 1, and keep host 2, in one of three ways. */
static int move_on(struct npf_filter *filter, uint32_t way, npf_rule_t session)
{
	struct npf_member one = host(1), two = host(2);

	npf_filter_begin(filter);
	if (!way) {
		assert_int_equal(npf_set_remove(filter, "a", &one), 1);
		assert_int_equal(npf_set_add(filter, "a", &two), 1);
	} else if (way == 1) {
		assert_int_equal(npf_set_assign(filter, "a", &two, 1, NULL), 0);
	} else {
		assert_int_equal(npf_rule_remove(filter, session), 0);
		add_session(filter, 2, false);
	}
	return npf_filter_commit(filter);
}

static void both_pass_during_a_commit(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < 6; i++) {
		struct npf_filter *filter = filter_of("src host @a", ETHER, 0);
		struct bench bench;
		struct witness witness = { { witness_before, witness_after }, &bench };
		struct npf_member one = host(1);
		npf_rule_t session = 0;

		bench_open(&bench, (struct setup){ ETHER, i % 2 ? NPF_GATE_CBPF : NPF_GATE_EBPF });
		assert_int_equal(npf_watcher_add(filter, &witness.watcher), 0);
		follow(&bench, filter, false);
		if (i / 2 < 2)
			assert_int_equal(npf_set_add(filter, "a", &one), 1);
		else
			session = add_session(filter, 1, false);
		for (uint32_t moved = 0; moved < 2; moved++) {
			witness.veto = moved ? 0 : -EIO;
			witness.passed = witness.afters = 0;
			npf_gate_settle(bench.gate);
			assert_int_equal(move_on(filter, i / 2, session), witness.veto);
			assert_int_equal(witness.passed, 2);
			assert_int_equal(witness.afters, moved);
			npf_gate_settle(bench.gate);
			assert_int_equal(udp_passes(&bench, 1, 9), !moved);
			assert_int_equal(udp_passes(&bench, 2, 9), moved);
		}
		bench_close(&bench);
		npf_watcher_remove(filter, &witness.watcher);
		npf_filter_free(filter);
	}
}

static void following_may_start_inside_an_edit(void **state)
{
	struct npf_filter *filter = filter_of("src host @a", ETHER, 0);
	struct npf_member member = host(1);
	struct bench bench;

	(void)state;
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
	npf_filter_begin(filter);
	assert_int_equal(npf_set_add(filter, "a", &member), 1);
	follow(&bench, filter, false);
	assert_false(udp_passes(&bench, 1, 9));
	assert_int_equal(npf_filter_commit(filter), 0);
	assert_true(udp_passes(&bench, 1, 9));
	bench_close(&bench);
	npf_filter_free(filter);
}

struct sender {
	struct bench *bench;
	uint64_t sent, lost;
	bool stop;
};

static void *send_until_stopped(void *context)
{
	struct sender *sender = context;
	uint8_t frame[VETH_UDP_SIZE];

	veth_udp(frame, sizeof(frame), 1, 0, 9, 0);
	while (!npf_peek(&sender->stop)) {
		veth_send(sender->bench->out, frame, sizeof(frame));
		if (poll(&(struct pollfd){ sender->bench->gated, POLLIN }, 1, PATIENCE_MS) != 1) {
			sender->lost++;
			break;
		}
		recv(sender->bench->gated, NULL, 0, 0);
		npf_release(&sender->sent, sender->sent + 1);
	}
	return NULL;
}

/* Host 1 is in one set or the other, while rules in code come and go. */
static void churn(struct npf_filter *filter, uint32_t i, bool structural)
{
	struct npf_member member = host(1);

	npf_filter_begin(filter);
	assert_int_equal(npf_set_remove(filter, i % 2 ? "b" : "a", &member), 1);
	assert_int_equal(npf_set_add(filter, i % 2 ? "a" : "b", &member), 1);
	assert_int_equal(npf_filter_commit(filter), 0);
	if (structural)
		assert_int_equal(npf_rule_remove(filter, add(filter, "len > 999", i % 2)), 0);
}

static void nothing_is_lost_under_traffic(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < 4; i++) {
		struct npf_filter *filter = filter_of("src host @a or src host @b", ETHER, 0);
		struct npf_member member = host(1);
		struct bench bench;
		struct sender sender = { &bench };
		pthread_t thread;

		bench_open(&bench, (struct setup){ ETHER, i == 3 ? NPF_GATE_CBPF : NPF_GATE_EBPF });
		assert_int_equal(npf_set_add(filter, "a", &member), 1);
		follow(&bench, filter, false);
		loads = 0;
		assert_int_equal(pthread_create(&thread, NULL, send_until_stopped, &sender), 0);
		for (uint32_t n = 0;
		     n < share_of(i == 2 ? 300 : EDITS) || (!npf_peek(&sender.sent) && n < EDITS);
		     n++) {
			churn(filter, n, i % 2);
			if (i == 2)
				follow(&bench, filter, false);
		}
		npf_release(&sender.stop, true);
		pthread_join(thread, NULL);
		assert_int_equal(sender.lost, 0);
		assert_true(npf_peek(&loads) < EDITS / 5);
		/* It narrows again by itself. */
		while (recv(bench.plain, NULL, 0, MSG_DONTWAIT) >= 0)
			continue;
		for (uint32_t ms = 0; udp_passes(&bench, 2, 9); ms++) {
			assert_true(ms < PATIENCE_MS);
			usleep(1000);
		}
		bench_close(&bench);
		npf_filter_free(filter);
	}
}

static void reloads_add_no_code_for_flows(void **state)
{
	static const char text[] = "dst portrange 7-9 and src host (10.0.0.1 or 10.0.0.3 or "
				   "10.0.0.5 or 10.0.0.7 or 10.0.0.9 or 10.0.0.11 or 10.0.0.13 or "
				   "10.0.0.15 or 10.0.0.17 or 10.0.0.19 or 10.0.0.21 or 10.0.0.%u)";
	struct npf_filter *filter = filter_of(NULL, ETHER, NPF_FILTER_DEEP);
	struct npf_rule_opts first = { sizeof(first), .flags = NPF_RULE_FIRST };
	char rule[sizeof(text)];
	struct bench bench;

	(void)state;
	add(filter, "src host 10.0.0.1", true);
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
	follow(&bench, filter, true);
	loads = 0;
	for (uint32_t i = 0; i < 20; i++) {
		snprintf(rule, sizeof(rule), text, 30 + i % 2);
		assert_int_equal(npf_rule_remove(filter, add(filter, rule, false)), 0);
		npf_gate_settle(bench.gate);
	}
	assert_int_equal(loads, 2);
	for (uint32_t from = 29; from < 33; from++)
		assert_int_equal(udp_passes(&bench, from, 8), from == 30 || from == 31);
	/* The same tests, but now before the rule that drops. */
	assert_false(udp_passes(&bench, 1, 8));
	assert_int_equal(npf_rule_add(filter, rule, &first, NULL, NULL), 0);
	npf_gate_settle(bench.gate);
	assert_true(udp_passes(&bench, 1, 8) && !udp_passes(&bench, 1, 10));
	bench_close(&bench);
	npf_filter_free(filter);
}

enum visitor {
	HOST,
	PREFIX,
	WHOLE_SET,
	SESSION,
	VISITORS
};

/* Let a host in, and shut it out again. */
static void visit(struct npf_filter *filter, enum visitor visitor, uint32_t number)
{
	struct npf_member member = host(number);

	member.high[3] |= visitor == PREFIX;
	if (visitor == SESSION) {
		assert_int_equal(npf_rule_remove(filter, add_session(filter, number, false)), 0);
	} else if (visitor == WHOLE_SET) {
		assert_int_equal(npf_set_assign(filter, "a", &member, 1, NULL), 0);
	} else {
		assert_int_equal(npf_set_add(filter, "a", &member), 1);
		assert_int_equal(npf_set_remove(filter, "a", &member), 1);
	}
}

static void what_flows_leave_behind_is_bounded(void **state)
{
	(void)state;
	head_start = NPF_MIRROR_STALE - 20;
	for (enum visitor visitor = 0; visitor < VISITORS; visitor++) {
		struct npf_filter *filter = filter_of("src host @a", ETHER, NPF_FILTER_DEEP);
		struct bench bench;

		bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
		follow(&bench, filter, true);
		for (uint32_t i = 0; i < 100; i++)
			visit(filter, visitor, 2 + i % 20 * 2);
		npf_gate_settle(bench.gate);
		assert_true(udp_passes(&bench, 2, 9) && !udp_passes(&bench, 999, 9));
		assert_int_equal(bench.warnings, 0);
		for (uint32_t i = 0; i < 5; i++)
			visit(filter, visitor, 100 + 2 * i);
		assert_true(udp_passes(&bench, 999, 9));
		assert_non_null(strstr(bench.warning, "removed rules and members"));
		bench_close(&bench);
		npf_filter_free(filter);
	}
	head_start = 0;
}

static void present_rules_are_not_left_behind(void **state)
{
	struct npf_filter *filter = filter_of(NULL, ETHER, NPF_FILTER_DEEP);
	struct bench bench;
	char text[400];

	(void)state;
	head_start = NPF_MIRROR_STALE;
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
	follow(&bench, filter, true);
	for (uint32_t rule = 0; rule < 20; rule++) {
		int length = sprintf(text, "udp and (");

		for (uint32_t key = 0; key < 8; key++)
			length += sprintf(text + length, "(src host 10.0.0.%u and dst port %u)%s",
					  8 * rule + key, key, key < 7 ? " or " : ")");
		add(filter, text, false);
	}
	add(filter, "udp and src host 10.0.0.200 and dst port 9", false);
	npf_gate_settle(bench.gate);
	head_start = 0;
	assert_int_equal(bench.warnings, 0);
	assert_true(udp_passes(&bench, 200, 9) && udp_passes(&bench, 9, 1));
	assert_false(udp_passes(&bench, 999, 9));
	bench_close(&bench);
	npf_filter_free(filter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(members_take_no_program),
		cmocka_unit_test(sessions_take_one_program),
		cmocka_unit_test(members_outlast_each_other),
		cmocka_unit_test(a_replaced_program_passes_everything),
		cmocka_unit_test(each_change_of_a_key_ends_an_epoch),
		cmocka_unit_test(any_number_of_sets_fits_a_program),
		cmocka_unit_test(both_pass_during_a_commit),
		cmocka_unit_test(following_may_start_inside_an_edit),
		cmocka_unit_test(nothing_is_lost_under_traffic),
		cmocka_unit_test(reloads_add_no_code_for_flows),
		cmocka_unit_test(what_flows_leave_behind_is_bounded),
		cmocka_unit_test(present_rules_are_not_left_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
