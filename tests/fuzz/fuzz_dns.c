// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* DNS over TCP. The C library's resolver is the judge of names. */
#include "tests/fuzz/dialogue.h"

#include <resolv.h>

static void expect_name(const struct npf_dns_message *message, uint32_t at, const char *name)
{
	char right[NS_MAXDNAME];

	if (dn_expand(message->data, message->data + message->length, message->data + at, right,
		      sizeof(right)) > 0)
		assert_string_equal(name, *right ? right : ".");
}

static void note(struct notes *notes, const void *detail)
{
	struct npf_dns_message message = *(const struct npf_dns_message *)detail;
	struct npf_dns_record record = { .size = sizeof(record) };
	uint8_t *copy = malloc(message.length);
	uint32_t at = NS_HFIXEDSZ;
	int ret;

	notes_add(notes, &message.length, sizeof(message.length));
	notes_add(notes, message.data, message.length);
	/* In a block of just its size, a read past the message shows. */
	message.data = memcpy(copy, message.data, message.length);
	for (; (ret = npf_dns_next(&message, &record)) > 0; at = record.next) {
		assert_in_range(record.next, at + 1, message.length);
		assert_ptr_equal(record.data + record.length, copy + record.next);
		assert_true(strnlen(record.text, sizeof(record.text)) < sizeof(record.text));
		expect_name(&message, at, record.name);
		if (record.type == ns_t_cname && *record.text)
			expect_name(&message, record.data - copy, record.text);
	}
	assert_true(!ret || ret == -EBADMSG);
	free(copy);
}

void fuzz_one(struct input input)
{
	play_dialogue(&(struct protocol){ npf_dns_attach, 53, note }, input);
}

/* A question, and an answer of this type. */
static void seed_answer(uint8_t type, const char *data, uint8_t length)
{
	static const char start[] = "\0\1\x81\x80\0\1\0\1\0\0\0\0\3www\7example\0\0\1\0\1\xc0\x0c";
	struct notes text = { 0 };

	for (uint32_t side = 0; side < 2; side++) {
		notes_add(&text, (uint8_t[]){ 0, sizeof(start) - 1 + 10 + length }, 2);
		notes_add(&text, start, sizeof(start) - 1);
		notes_add(&text, (uint8_t[]){ 0, type, 0, 1, 0, 0, 0, 60, 0, length }, 10);
		notes_add(&text, data, length);
		notes_add(&text, side ? SERVER_AFTER_GAP : SERVER_SAYS, 3);
	}
	seed(text.text, text.length);
	free(text.text);
}

void fuzz_seeds(struct rng *rng)
{
	(void)rng;
	seed_answer(ns_t_a, "\xc0\0\2\1", 4);
	seed_answer(ns_t_aaaa, "\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1", 16);
	seed_answer(ns_t_cname, "\3x.\n\xc0\x10", 6);
	seed_answer(ns_t_mx, "\0\5\xc0\x0c", 4);
	seed_answer(ns_t_srv, "\0\1\0\2\0\3\xc0\x0c", 8);
}
