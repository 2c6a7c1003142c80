// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Lists of members, in the layouts in which feeds are published. */
#include "tests/unit/text_file.h"

#define MEMBERS_MAX 8

static int load(struct npf_filter *filter, int fd, struct npf_diag *diag)
{
	int ret = npf_set_load(filter, "list", fd, diag);

	close(fd);
	return ret;
}

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct npf_member));
}

/* By kind and then by value, each followed by a space. */
static const char *members_of(struct npf_filter *filter)
{
	static char text[MEMBERS_MAX * NPF_MEMBER_TEXT + 1];
	struct npf_member members[MEMBERS_MAX] = { 0 };
	int count = npf_set_list(filter, "list", members, MEMBERS_MAX);

	assert_in_range(count, 0, MEMBERS_MAX);
	qsort(members, (size_t)count, sizeof(*members), compare);
	*text = '\0';
	for (int i = 0; i < count; i++) {
		assert_int_equal(npf_member_format(&members[i], text + strlen(text)), 0);
		stpcpy(text + strlen(text), " ");
	}
	return text;
}

static const struct {
	const char *text, *members, *warning;
} feeds[] = {
	{ "; DROP List\n; Expires: soon\n192.0.2.0/24 ; SBL1\n2001:db8::/32 ; SBL2\n",
	  "192.0.2.0/24 2001:db8::/32 ", NULL },
	{ "#\n# level1 \xf0\x9f\x94\xa5\n#\n\n10.0.0.9/8\n 192.0.2.1\t\n192.0.2.1 # again\n",
	  "10.0.0.0/8 192.0.2.1 ", NULL },
	{ "# \"first_seen\",\"dst_ip\",\"dst_port\"\n\"2024-01-02 03:04:05\",\"192.0.2.1\",\"443\"\n"
	  "\"2024-01-02 03:04:06\", \"192.0.2.2:80\", \"80\"\n# END 2 entries\n",
	  "192.0.2.1 192.0.2.2 ", NULL },
	{ "192.0.2.1:8080\n[2001:db8::1]:443\n", "192.0.2.1 2001:db8::1 ", NULL },
	{ "Bad, \"Inc: x:010.000.000.000-010.000.000.255\n3 Co:192.0.2.1-192.0.2.6\n",
	  "10.0.0.0/24 192.0.2.1-192.0.2.6 ", NULL },
	{ "010.000.000.008 - 010.000.000.009 , 000 , a name\n192.0.2.1 - a remark\n",
	  "10.0.0.8/31 192.0.2.1 ", NULL },
	{ "10.0.0.0/255.0.0.0\n192.0.2.0 255.255.255.0\n", "10.0.0.0/8 192.0.2.0/24 ", NULL },
	{ "192.0.2.1\t7\n192.0.2.2\t6\n", "192.0.2.1 192.0.2.2 ", NULL },
	{ "     12 192.0.2.1\n      3 192.0.2.2\n", "192.0.2.1 192.0.2.2 ", NULL },
	{ "1,192.0.2.1\n,,\n2,192.0.2.2\n", "192.0.2.1 192.0.2.2 ", NULL },
	{ "\xc2\xa0"
	  "192.0.2.1\xc2\xa0\n\xef\xbb\xbf"
	  "192.0.2.2\n",
	  "192.0.2.1 192.0.2.2 ", NULL },
	{ "Export of 25.12.2026 12:30:45;;\n;;\nNo.;Note;IP\n1;\"a;b\";192.0.2.1\n;1,5;192.0.2.2\n",
	  "192.0.2.1 192.0.2.2 ", "line 3: skipped 'No.;Note;IP'" },
	{ "name\tip\nweb server\t192.0.2.1\n\t192.0.2.2\n", "192.0.2.1 192.0.2.2 ",
	  "line 1: skip" },
	{ "\"two\nlines\",192.0.2.1\nx,192.0.2.2,\"say \"\"a\n10.0.0.1\"\n", "192.0.2.1 192.0.2.2 ",
	  "runs on to line 2" },
	{ "10.0.0.0\t10.0.0.255\t24\n192.0.2.1\t192.0.2.2\t0\n", "10.0.0.0/24 192.0.2.1-192.0.2.2 ",
	  "ends of a range" },
	{ "start_ip,end_ip\n192.0.2.1,192.0.2.2\n", "192.0.2.1-192.0.2.2 ", "ends of a range" },
	{ "src,dst\n192.0.2.1,192.0.2.2\n", "192.0.2.1 ", "'192.0.2.2' is ignored" },
	{ "192.0.2.1 to 192.0.2.9\n", "192.0.2.1 ", "'192.0.2.9' is ignored" },
	{ ";192.0.2.1;x\n192.0.2.2\n", "192.0.2.2 ", "'192.0.2.1' is left out" },
	{ "22 # ssh\n\"53\",,\n8000-8080 ; web\n", "22 53 8000-8080 ", NULL },
	{ "No.,Port,Service\n1,22,ssh\n2,53,dns\n", "22 53 ", "line 1: skipped" },
	{ "port,ip\n22,192.0.2.1\n", "192.0.2.1 ", "line 1: skipped" },
	{ "192.0.2.1\n80\n02-00-00-00-00-01 printer\n", "192.0.2.1 80 02:00:00:00:00:01 ",
	  "line 2: a number is read as a port" },
	{ "", "", "no members" },
	{ "first_seen,ip\n", "", "no members" },
};

static void feeds_are_read_however_they_are_saved(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(feeds); i++) {
		for (const struct saving *how = savings; how->encoding; how++) {
			struct npf_diag diag = { .size = sizeof(diag) };
			struct npf_filter *filter = empty_filter();

			if (load(filter, saved(feeds[i].text, how), &diag))
				fail_msg("%s\nline %u: %s", feeds[i].text, diag.line, diag.message);
			assert_string_equal(members_of(filter), feeds[i].members);
			if (feeds[i].warning ? !strstr(warnings, feeds[i].warning) : *warnings)
				fail_msg("%s\nwarns: %s", feeds[i].text, warnings);
			npf_filter_free(filter);
		}
	}
}

static const struct refusal refusals[] = {
	{ "192.0.2.1\n\n  192.0.2.256\n192.0.2.3\n", 3, 3, "up to 255" },
	{ "192.0.2.1\nexample.org\n", 2, 1, "'example.org'" },
	{ "192.0.2\n192.0.2.1\n", 1, 1, "four numbers" },
	{ "l92.0.2.1\n192.0.2.1\n", 1, 1, "'l92.0.2.1'" },
	{ "fe80::g\n192.0.2.1\n", 1, 1, "'fe80::g'" },
	{ "aa:bb:cc:dd:ee\n192.0.2.1\n", 1, 1, "or MAC" },
	{ "8o80\n443\n", 1, 1, "'8o80'" },
	{ "name,ip\nweb,192.0.2\n", 2, 5, "four numbers" },
	{ "x,192.0.2.300,10.0.0.1\n", 1, 3, "up to 255" },
	{ "x,192.0.2.1,10.0.0.1\n", 1, 13, "second address" },
	{ "192.0.2.1, 192.0.2.2\n", 1, 12, "second address" },
	{ "10.0.0.1\n192.0.2.1 192.0.2.2\n10.0.0.2\n", 2, 11, "second address" },
	{ "ip,hits\n192.0.2.1,80\nTotal,80\n", 3, 1, "'Total'" },
	{ "10.0.0.1\nx,by:192.0.2.1,2024-01-02\n", 2, 1, "'x'" },
	{ "10.0.0.1\n10.0.0.300 was:10.0.0.1-10.0.0.2\n", 2, 1, "up to 255" },
	{ "1,192.0.2.1\n2,,10.0.0.1\n", 2, 3, "in this column" },
	{ "1,192.0.2.1\n2\n", 2, 2, "in this column" },
	{ "1,192.0.2.1\n2,80\n", 2, 3, "in this column" },
	{ "192.0.2.1,5\n2,\n", 2, 1, "a port only" },
	{ "1,example.org\n", 1, 1, "a port only" },
	{ "id,open ports\n1,22\n", 2, 1, "a port only" },
	{ "id,ip\n1,\n", 2, 1, "a port only" },
	{ "a:192.0.2.1-192.0.2.2\nb:192.0.2.9-192.0.2.3\n", 2, 3, "ends before" },
	{ "10.0.0.0,10.0.0.255\n192.0.2.1,x\n", 2, 1, "range's end" },
	{ "192.0.2.1,\"a\n192.0.2.2,b\n", 1, 11, "not closed" },
	{ "192.0.2.1,\"a\n192.0.2.2,\"b\"\n", 1, 11, "not closed" },
	{ "\"a\nb\",192.0.2.1\n\"c\nd\",192.0.2\n", 4, 4, "four numbers" },
	{ "\n<!DOCTYPE html>\n<p>\n192.0.2.1\n", 2, 1, "HTML" },
	{ "[\"192.0.2.1\",\"192.0.2.2\",\"192.0.2.3\"]\n", 1, 1, "JSON" },
	{ "Your address 192.0.2.1 is blocked\n", 1, 14, "alone in its column" },
	{ "Rate limit exceeded\n", 0, 0, "no address or port" },
	{ "IP banned\n", 0, 0, "no address or port" },
	{ "404: Not Found\n", 1, 1, "'404:'" },
};

static void a_bad_line_is_named_and_changes_nothing(void **state)
{
	struct npf_filter *filter = empty_filter();

	(void)state;
	assert_int_equal(load(filter, saved("203.0.113.1", savings), NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		for (const struct saving *how = savings; how->encoding; how++) {
			struct npf_diag diag = { .size = sizeof(diag) };

			expect_refusal(&refusals[i],
				       load(filter, saved(refusals[i].text, how), &diag), &diag);
			assert_string_equal(members_of(filter), "203.0.113.1 ");
		}
	}
	npf_filter_free(filter);
}

static void what_is_no_text_is_refused(void **state)
{
	static char endless[2 << 20];
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter = empty_filter();
	int fd = file_of("192.0.2.1\n", 10, true);

	(void)state;
	assert_int_equal(ftruncate(fd, lseek(fd, 0, SEEK_END) - 4), 0);
	lseek(fd, 0, SEEK_SET);
	assert_int_equal(load(filter, fd, &diag), -EBADMSG);
	assert_int_equal(load(filter, file_of("192.0.2.1\n\0\0\0", 13, false), &diag), -EINVAL);
	assert_int_equal(diag.line, 2);
	assert_int_equal(load(filter,
			      file_of("\xff\xfe"
				      "8\0"
				      "0",
				      5, false),
			      &diag),
			 -EINVAL);
	assert_int_equal(load(filter, file_of("PK\3\4", 4, false), &diag), -EINVAL);
	memset(endless, '1', sizeof(endless));
	assert_int_equal(load(filter, file_of(endless, sizeof(endless), false), &diag), -E2BIG);
	assert_int_equal(npf_set_list(filter, "list", NULL, 0), -ENOENT);
	npf_filter_free(filter);
}

static char *put_random_ipv6(struct rng *rng, char *at)
{
	uint32_t gap = rng_below(rng, 12), after = gap + 1 + rng_below(rng, 8);

	for (uint32_t i = 0; i < 8; i++) {
		if (i == gap)
			at = stpcpy(at, "::");
		if (i < gap || i >= after)
			at += sprintf(at, one_in(rng, 4) ? "%s%0*X" : "%s%0*x",
				      i && i != after ? ":" : "", (int)PICK(rng, 1, 1, 4),
				      rng_below(rng, 0x10000) >> PICK(rng, 0, 0, 4, 8, 12));
	}
	return one_in(rng, 2) ? at : at + sprintf(at, "/%u", rng_below(rng, 129));
}

static char *put_random_line(struct rng *rng, char *at)
{
	if (one_in(rng, 2))
		return put_random_ipv6(rng, at);
	for (int i = 0; i < 4; i++)
		at += sprintf(at, "%0*u.", (int)PICK(rng, 1, 1, 3, 4), rng_below(rng, 256));
	at--;
	return one_in(rng, 2) ? at : at + sprintf(at, "/%u", 8 + rng_below(rng, 25));
}

/* Long enough for lines, line ends and characters to lie across the blocks that are read. */
static void a_long_list_has_each_member_and_true_line_numbers(void **state)
{
	enum {
		LINES = 20000
	};
	static struct npf_member members[LINES];
	static char text[LINES * 56];
	struct rng rng = rng_start();
	char *end = text;

	(void)state;
	for (int i = 0; i < LINES; i++) {
		char *line = end;

		*(end = put_random_line(&rng, end)) = '\0';
		assert_int_equal(npf_member_parse(line, &members[i], NULL), 0);
		end = stpcpy(end, PICK_TEXT(&rng, "\n", "\n", " ; SBL1\n", " #\xf0\x9f\x94\xa5\n"));
	}
	for (const struct saving *how = savings; how->encoding; how++) {
		struct npf_diag diag = { .size = sizeof(diag) };
		struct npf_filter *filter = empty_filter();

		*end = '\0';
		assert_int_equal(load(filter, saved(text, how), NULL), 0);
		for (int i = 0; i < LINES; i++)
			assert_int_equal(npf_set_has(filter, "list", &members[i]), 1);
		assert_int_equal(npf_set_assign(filter, "same", members, LINES, NULL), 0);
		assert_int_equal(npf_set_list(filter, "list", NULL, 0),
				 npf_set_list(filter, "same", NULL, 0));
		stpcpy(end, "oops\n");
		assert_int_equal(load(filter, saved(text, how), &diag), -EINVAL);
		assert_int_equal(diag.line, LINES + 1);
		npf_filter_free(filter);
	}
}

/* The fast path must take no line that npf_member_parse() refuses, nor read one otherwise. */
static void a_changed_line_is_read_as_it_is_alone(void **state)
{
	struct npf_filter *filter = empty_filter();
	struct rng rng = rng_start();

	(void)state;
	for (uint64_t round = test_rounds(4000); round--;) {
		char line[48], text[128];
		char *end = put_random_line(&rng, line);
		struct npf_member member;
		int ret;

		*end = '\0';
		line[rng_below(&rng, end - line)] =
			PICK_FROM(&rng, "0399../:::x\xb9\xe1\xff!afFgG@`\x10") ?: '7';
		ret = load(filter,
			   file_of(text, sprintf(text, "::1\n%s\n#%50s\n", line, ""), false), NULL);
		if (ret != npf_member_parse(line, &member, NULL) ||
		    (!ret && npf_set_has(filter, "list", &member) != 1))
			fail_msg("'%s' gives %d", line, ret);
	}
	npf_filter_free(filter);
}

/* For the sanitizers: any splice of the samples is either read, or refused with a message. */
static void splices_are_read_or_refused(void **state)
{
	struct npf_filter *filter = empty_filter();
	struct rng rng = rng_start();

	(void)state;
	for (uint64_t round = test_rounds(3000); round--;) {
		struct npf_diag diag = { .size = sizeof(diag) };
		char text[1024], *end = text;
		int ret;

		for (int part = 0; part < 4; part++) {
			const char *from = one_in(&rng, 3) ? PICK_FROM(&rng, refusals).text
							   : PICK_FROM(&rng, feeds).text;

			from += one_in(&rng, 2) ? 0 : rng_below(&rng, strlen(from));
			end = mempcpy(end, from, rng_below(&rng, strlen(from) + 1));
		}
		ret = load(filter, file_of(text, (size_t)(end - text), false), &diag);
		assert_true(!ret || (ret == -EINVAL && *diag.message));
	}
	npf_filter_free(filter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(feeds_are_read_however_they_are_saved),
		cmocka_unit_test(a_bad_line_is_named_and_changes_nothing),
		cmocka_unit_test(what_is_no_text_is_refused),
		cmocka_unit_test(a_long_list_has_each_member_and_true_line_numbers),
		cmocka_unit_test(a_changed_line_is_read_as_it_is_alone),
		cmocka_unit_test(splices_are_read_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
