// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Seeded random calls, damaged edits, scribbled mappings and a lack of memory, all under traffic.
 * Every packet must still be counted, and nothing may leak. The guest's log tells the rest.
 */
#include "libnpf/filter/emit.h"
#include "libnpf/kmod/batch.h"
#include "libnpf/kmod/mirror.h"
#include "tests/kernel/support/paged.h"
#include "tests/kernel/support/session.h"
#include "tests/support/expressions.h"
#include "tests/support/keyed.h"
#include "tests/support/veth.h"

#include <fcntl.h>
#include <net/if.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define DONORS 24

static int wire;
static struct packets packets;

/* Filters whose rules and sets are sent, and damaged on the way. */
static struct donor {
	struct npf_filter *filter;
	struct npf_listing listing;
} donors[DONORS];

static atomic_bool done;
static atomic_uint sent, allowed;

/* Random frames, but for those with tags, which the kernel drops if they are short. */
static void *send_meanwhile(void *unused)
{
	struct paged paged = paged_open("va");

	stay_on_cpu(1);
	for (uint32_t i = 0; !done; i++) {
		const struct packet *packet = &packets.at[i % packets.count];

		while (sent >= allowed && !done)
			usleep(2000);
		if (packet->caplen < 22 || packet->caplen > PAGED_SIZE_MAX)
			continue;
		if (i % 3)
			veth_send(wire, packet->data, packet->caplen);
		else
			paged_send(&paged, packet->data, packet->caplen);
		sent++;
	}
	paged_close(&paged);
	return unused;
}

static pthread_t start_traffic(void)
{
	pthread_t sender;

	done = false;
	sent = allowed = 0;
	assert_int_equal(pthread_create(&sender, NULL, send_meanwhile, NULL), 0);
	return sender;
}

static void end_traffic(pthread_t sender)
{
	done = true;
	assert_int_equal(pthread_join(sender, NULL), 0);
}

static uint32_t odd_word(struct rng *rng)
{
	return one_in(rng, 4)	? rng_next(rng)
	       : one_in(rng, 2) ? rng_below(rng, 20)
				: PICK(rng, 0, 32, 128, 129, 4096, 0xffff, 0x10000, INT32_MAX,
				       1u << 31, ~0u);
}

static void damage(struct rng *rng, void *bytes, size_t size, uint32_t places)
{
	while (size >= 4 && places--) {
		uint32_t *word = (uint32_t *)bytes + rng_below(rng, size / 4);

		*word = one_in(rng, 2) ? odd_word(rng) : *word ^ 1u << rng_below(rng, 16);
	}
}

static void write_steps(struct rng *rng, struct npf_kmod_batch *batch, const struct donor *donor)
{
	struct npf_rule rule = *donor->listing.rules[0].rule;
	const struct npf_tree *tree = &rule.code->tree;

	rule.order = (struct npf_order){ rng_below(rng, 24) };
	if (one_in(rng, 8)) {
		npf_batch_delete_rule(batch, &rule);
		return;
	}
	for (uint32_t i = 0; i < tree->set_count; i++) {
		if (tree->sets[i]->name && !one_in(rng, 3))
			npf_batch_put_set(batch, tree->sets[i], one_in(rng, 2), NPF_NEWEST);
	}
	npf_batch_put_rule(batch, &rule);
}

static int random_edit(struct rng *rng, int fd, bool fresh)
{
	struct npf_kmod_batch batch = { fd };
	int err;

	if (fresh)
		batch.edit.flags = NPF_KMOD_EDIT_FRESH | PICK(rng, 0, NPF_KMOD_EDIT_DEEP);
	for (uint32_t count = PICK(rng, 1, 1, 2); count--;)
		write_steps(rng, &batch, &donors[rng_below(rng, DONORS)]);
	damage(rng, batch.steps, batch.edit.size, PICK(rng, 0, 1, 1, 2, 3));
	batch.edit.steps = (uintptr_t)batch.steps;
	batch.edit.flags |= one_in(rng, 6) ? NPF_KMOD_EDIT_MORE : 0;
	damage(rng, &batch.edit, sizeof(batch.edit), one_in(rng, 20));
	err = call(fd, NPF_KMOD_EDIT, &batch.edit);
	free(batch.steps);
	return err;
}

static void random_call(struct rng *rng, int fd, unsigned long command)
{
	union {
		struct npf_kmod_setup setup;
		struct npf_kmod_attach attach;
		struct npf_kmod_capture capture;
		struct npf_kmod_recycle recycle;
	} argument;
	int result;

	memset(&argument, 0, sizeof(argument));
	if (command == NPF_KMOD_SETUP)
		argument.setup = usual_setup((struct npf_kmod_setup){ .queues = PICK(rng, 1, 3) });
	else if (command == NPF_KMOD_ATTACH)
		argument.attach.ifindex = PICK(rng, 0, if_nametoindex("va"), if_nametoindex("vb"));
	else if (command == NPF_KMOD_CAPTURE)
		argument.capture =
			(struct npf_kmod_capture){ rng_below(rng, 3), rng_below(rng, 2), 2 };
	else if (command == NPF_KMOD_RECYCLE)
		argument.recycle = (struct npf_kmod_recycle){ 2, .ids = { rng_below(rng, 12), 0 } };
	damage(rng, &argument, _IOC_SIZE(command) < 48 ? _IOC_SIZE(command) : 48,
	       rng_below(rng, 2));
	result = call(fd, command, one_in(rng, 50) ? NULL : &argument);
	if (result > 0)
		close(result);
	if (command == NPF_KMOD_SETUP && !one_in(rng, 4))
		call(fd, NPF_KMOD_ALLOCATE, NULL);
}

static void damaged_edits_and_a_scribbled_mapping(void **state)
{
	struct session session = session_start((struct npf_kmod_setup){
		.queues = 3, .chunk_size = 4096, .buddies = 3, .threshold = 25, .flush_ms = 1 });
	pthread_t sender = start_traffic();
	struct rng rng = rng_start();
	uint64_t rounds = test_rounds(2000), taken = 0;

	(void)state;
	for (uint64_t round = 0; round < rounds; round++) {
		allowed = round / 2;
		taken += !random_edit(&rng, session.fd, round % 100 < 2);
		random_call(&rng, session.fd,
			    PICK(&rng, NPF_KMOD_CAPTURE, NPF_KMOD_RECYCLE, NPF_KMOD_RECYCLE,
				 NPF_KMOD_STATS));
		damage(&rng, session.map, session.size, 50);
	}
	end_traffic(sender);
	print_message("%lu of %lu edits taken, under %u packets\n", taken, rounds, sent);
	assert_in_range(taken, rounds / 5, rounds - rounds / 5);
	session_await(&session, sent);
	session_close(&session);
	await_memory(0);
}

static void random_calls_in_any_order(void **state)
{
	uint64_t most = parameter("memory_max");
	pthread_t sender = start_traffic();
	struct rng rng = rng_start();

	(void)state;
	set_parameter("memory_max", 2 << 20);
	for (uint64_t round = test_rounds(25); round--;) {
		int fd = open(NPF_KMOD_DEVICE, O_RDWR);

		assert_true(fd >= 0);
		allowed += 10;
		for (uint32_t i = 0; i < 60; i++) {
			if (one_in(&rng, 6))
				random_edit(&rng, fd, one_in(&rng, 2));
			random_call(&rng, fd,
				    one_in(&rng, 40)
					    ? NPF_KMOD_STOP
					    : PICK(&rng, NPF_KMOD_SETUP, NPF_KMOD_ATTACH,
						   NPF_KMOD_START, NPF_KMOD_EDIT, NPF_KMOD_CAPTURE,
						   NPF_KMOD_RECYCLE, NPF_KMOD_STATS, NPF_KMOD_WATCH,
						   NPF_KMOD_ALLOCATE,
						   _IOWR(NPF_KMOD_MAGIC, 9, uint64_t)));
		}
		close(fd);
	}
	end_traffic(sender);
	set_parameter("memory_max", most);
	await_memory(0);
}

static struct npf_filter *filter_of_many_parts(struct rng *rng)
{
	struct npf_member members[8];
	struct npf_filter *filter;
	char text[64];

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		members[i] = random_member(rng);
	assert_int_equal(npf_filter_new(NULL, &filter, NULL), 0);
	for (int i = 0; i < PLAIN_SETS; i++)
		assert_int_equal(npf_set_assign(filter, set_names[i], members, 8, NULL), 0);
	for (int i = 0; i < 6; i++) {
		snprintf(text, sizeof(text), "ip src 10.9.9.%d and udp dst port 9", i);
		assert_int_equal(npf_rule_add(filter, text, NULL, NULL, NULL), 0);
	}
	return filter;
}

/* The limit rises until a filter fits, so that one allocation after another is the one to fail. */
static void a_lack_of_memory_falls_back(void **state)
{
	struct session session = session_open((struct npf_kmod_setup){ 0 });
	struct npf_mirror *mirror = npf_mirror_new(
		&(struct npf_mirror_opts){ .fd = session.fd, .linktype = NPF_LINK_ETHERNET });
	uint64_t most = parameter("memory_max"), idle = parameter("memory_used"), refusals = 0;
	struct rng rng = rng_start();
	struct npf_filter *filter = filter_of_many_parts(&rng);

	(void)state;
	assert_int_equal(npf_rule_add(filter, "ip host @a or port @b", NULL, NULL, NULL), 0);
	do {
		assert_int_equal(npf_mirror_follow(mirror, NULL, NULL), 0);
		assert_int_equal(parameter("memory_used"), idle);
		set_parameter("memory_max", idle + 256 * refusals++);
		assert_int_equal(npf_mirror_follow(mirror, filter, NULL), 0);
	} while (npf_mirror_refused(mirror) && refusals < 1000);
	print_message("refused %lu times\n", refusals);
	assert_in_range(refusals, 50, 999);
	set_parameter("memory_max", most);
	npf_mirror_free(mirror);
	npf_filter_free(filter);
	session_close(&session);
	await_memory(0);
}

static char *donor_text(struct rng *rng, uint32_t i)
{
	if (i % 4 == 0)
		return set_expression(rng, &packets);
	if (i % 4 == 1)
		return keyed_expression(rng, 1 + i % 8, &packets);
	return random_expression(rng, NPF_LINK_ETHERNET, i / 4 % 4, 6);
}

static int set_up(void **state)
{
	struct rng rng = rng_start();

	(void)state;
	wire = guest_wire();
	packets = packets_random(&rng, NPF_LINK_ETHERNET, 256);
	for (uint32_t i = 0; i < DONORS;) {
		struct npf_filter *filter = filter_of_many_parts(&rng);
		struct npf_rule_opts first = { sizeof(first), NPF_RULE_FIRST };
		char *text = donor_text(&rng, i);

		if (npf_rule_add(filter, text, &first, NULL, NULL)) {
			npf_filter_free(filter);
		} else {
			donors[i].filter = filter;
			assert_int_equal(npf_listing_open(filter, NPF_LINK_ETHERNET,
							  &donors[i++].listing, NULL),
					 0);
		}
		free(text);
	}
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(damaged_edits_and_a_scribbled_mapping),
		cmocka_unit_test(random_calls_in_any_order),
		cmocka_unit_test(a_lack_of_memory_falls_back),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
