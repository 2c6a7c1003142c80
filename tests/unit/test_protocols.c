// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the protocol modules and the follower offer that npfc does not show. */
#include "tests/support/test.h"

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#define HEADERS (sizeof(struct ip) + sizeof(struct tcphdr))

typedef int attach_fn(struct npf_tracker *, const struct npf_parser_opts *, struct npf_diag *);
typedef int event_fn(void *, const struct npf_event *);

/* One connection, and a log of what a child module is told of it. */
struct talk {
	struct npf_tracker *tracker;
	uint16_t ports[2];
	uint32_t sequence[2];
	uint8_t packet[HEADERS + 8192];
	struct npf_batch batch;
	FILE *log;
	char *text;
	size_t length;
};

static void make_segment(struct talk *talk, int end, uint8_t flags, const char *data, size_t size)
{
	struct ip ip = { .ip_v = 4,
			 .ip_hl = 5,
			 .ip_len = htons(HEADERS + size),
			 .ip_p = IPPROTO_TCP,
			 .ip_src = { htonl(0xc0000201 + end) },
			 .ip_dst = { htonl(0xc0000201 + !end) } };
	struct tcphdr tcp = { .th_sport = htons(talk->ports[end]),
			      .th_dport = htons(talk->ports[!end]),
			      .th_seq = htonl(talk->sequence[end]),
			      .th_ack = htonl(talk->sequence[!end]),
			      .th_off = 5,
			      .th_flags = flags };

	memcpy(mempcpy(mempcpy(talk->packet, &ip, sizeof(ip)), &tcp, sizeof(tcp)), data, size);
	talk->sequence[end] += size + !!(flags & TH_SYN);
	talk->batch = (struct npf_batch){
		1, NPF_LINK_RAW, { talk->packet }, { HEADERS + size }, { HEADERS + size }
	};
}

static int feed(struct talk *talk, int end, uint8_t flags, const char *data, size_t size)
{
	make_segment(talk, end, flags, data, size);
	return npf_tracker_feed(talk->tracker, &talk->batch, &(int64_t){ 1 });
}

/* In pieces of at most `step` bytes. */
static void say(struct talk *talk, int end, const char *text, size_t step)
{
	for (size_t left = strlen(text), size; left; left -= size, text += size) {
		size = left < step ? left : step;
		assert_int_equal(feed(talk, end, TH_ACK, text, size), 0);
	}
}

static void start(struct talk *talk, attach_fn *attach, event_fn *event, uint16_t port)
{
	struct npf_parser_opts opts = { .size = sizeof(opts), .flags = NPF_PARSE_BODIES };
	struct npf_module child = { .size = sizeof(child), .events = NPF_EVENT_MODULE };

	*talk = (struct talk){ .ports = { 1024, port } };
	talk->log = open_memstream(&talk->text, &talk->length);
	assert_int_equal(npf_tracker_new(NULL, &talk->tracker, NULL), 0);
	child.parent = attach(talk->tracker, &opts, NULL);
	child.event = event;
	child.context = talk->log;
	assert_int_equal(npf_tracker_attach(talk->tracker, &child, NULL), 2);
	assert_int_equal(feed(talk, 0, TH_SYN, "", 0), 0);
	assert_int_equal(feed(talk, 1, TH_SYN | TH_ACK, "", 0), 0);
}

/* It leaves the flow open, so that a sanitizer sees whether the module frees its state. */
static void expect_log(struct talk *talk, const char *expected)
{
	npf_tracker_free(talk->tracker);
	fclose(talk->log);
	assert_string_equal(talk->text, expected);
	free(talk->text);
}

static int log_ftp(void *log, const struct npf_event *event)
{
	const struct npf_ftp_event *ftp = event->detail;
	char address[INET6_ADDRSTRLEN];

	fprintf(log, "%u %u %s ", event->direction, ftp->code, ftp->command);
	if (ftp->text.length < 100)
		fprintf(log, "[%.*s]", (int)ftp->text.length, ftp->text.data);
	else
		fprintf(log, "%zu", ftp->text.length);
	if (ftp->version && inet_ntop(ftp->version == 4 ? AF_INET : AF_INET6, ftp->address, address,
				      sizeof(address)))
		fprintf(log, " %s %u", address, ftp->port);
	fputc(';', log);
	return 0;
}

static void ftp_in_pieces_of_every_size(void **state)
{
	(void)state;
	for (size_t step = 1; step < 70; step++) {
		struct talk talk;

		start(&talk, npf_ftp_attach, log_ftp, 21);
		say(&talk, 1, "220-One\r\n220-two\r\n230 three\r\n220 four\r\n200\r\n", step);
		say(&talk, 0, "user a b\r\nEPSV\nEPRT |2|::1|7|\r\nPORT 1,2,3,4,1,1\r\n", step);
		say(&talk, 0,
		    "\xff\xf4\xff\xf2"
		    "ABOR\r\nEPRT |3|::1|7|\r\n\1\2\3\r\nhalf",
		    step);
		say(&talk, 1, "229 (ok) (|||9|)\r\n227 1 at 5,6,7,8,0,2\r\n211-open\r\n", step);
		expect_log(&talk, "1 220  [One\ntwo\n230 three\nfour];1 200  [];0 0 USER [a b];"
				  "0 0 EPSV [];0 0 EPRT [|2|::1|7|] ::1 7;"
				  "0 0 PORT [1,2,3,4,1,1] 1.2.3.4 257;0 0 ABOR [];"
				  "0 0 EPRT [|3|::1|7|];1 229  [(ok) (|||9|)] 192.0.2.2 9;"
				  "1 227  [1 at 5,6,7,8,0,2] 5.6.7.8 2;");
	}
}

static void ftp_with_long_lines_and_a_gap(void **state)
{
	char filler[6000] = "";
	struct talk talk;

	(void)state;
	memset(filler, 'x', sizeof(filler) - 1);
	start(&talk, npf_ftp_attach, log_ftp, 21);
	say(&talk, 1, "211-", 99);
	say(&talk, 1, filler, 999);
	say(&talk, 1, "\r\nmore\r\n211 end\r\n227 (1,2,3,4,5,", 99);
	talk.sequence[1] += 1;
	say(&talk, 1, "6)\r\n200 next\r\n", 99);
	assert_int_equal(npf_tracker_finish(talk.tracker), 0);
	expect_log(&talk, "1 211  4096;1 200  [next];");
}

static int log_http(void *log, const struct npf_event *event)
{
	const struct npf_http_event *http = event->detail;
	const struct npf_text *value = npf_http_value(http->request, "x-stop");

	fprintf(log, "%u:%u:%u%.*s ", (unsigned int)http->exchange, http->kind, event->direction,
		(int)http->body.length, http->body.data);
	return value ? -EDOM : 0;
}

static void http_events_come_in_order(void **state)
{
	struct talk talk;

	(void)state;
	start(&talk, npf_http_attach, log_http, 80);
	say(&talk, 0, "PUT / HTTP/1.1\r\nContent-Length: 2\r\n\r\nupGET / HTTP/1.1\r\n\r\n", 99);
	say(&talk, 1, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndown", 99);
	say(&talk, 1, "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n\x1f\x8b", 99);
	expect_log(&talk, "1:0:0 1:1:0up 2:0:0 1:2:1 1:3:1down 1:4:0 2:2:1 ");
}

static void a_child_stops_the_tracker(void **state)
{
	static const char text[] = "GET / HTTP/1.1\r\nX-Stop:\r\n\r\nGET / HTTP/1.1\r\n\r\n";
	struct talk talk;

	(void)state;
	start(&talk, npf_http_attach, log_http, 80);
	assert_int_equal(feed(&talk, 0, TH_ACK, text, strlen(text)), -EDOM);
	expect_log(&talk, "1:0:0 ");
}

static void unknown_options_are_refused(void **state)
{
	struct npf_parser_opts opts = { .size = sizeof(opts), .flags = 2 };
	struct npf_follower *follower;
	struct npf_tracker *tracker;

	(void)state;
	assert_int_equal(npf_tracker_new(NULL, &tracker, NULL), 0);
	assert_int_equal(npf_dns_attach(tracker, &opts, NULL), -EINVAL);
	assert_int_equal(npf_dns_attach(tracker, NULL, NULL), 1);
	npf_tracker_free(tracker);
	assert_int_equal(npf_follower_new(NULL, &follower, NULL), -EINVAL);
}

static void dns_records_need_sizes(void **state)
{
	static const uint8_t query[] = { [5] = 1, [12] = 1, 'a', 0, 0, 1, 0, 1 };
	struct npf_dns_message message = { 0, query, sizeof(query), .counts = { 1 } };
	struct npf_dns_record record = { .size = sizeof(record) };

	(void)state;
	assert_int_equal(npf_dns_next(&message, &record), -EINVAL);
	message.size = sizeof(message);
	record.size = sizeof(record) - 1;
	assert_int_equal(npf_dns_next(&message, &record), -EINVAL);
	record.size = sizeof(record);
	assert_int_equal(npf_dns_next(&message, &record), 1);
	assert_string_equal(record.name, "a");
}

static void a_follower_forgets_the_oldest_flows(void **state)
{
	struct npf_follower_opts opts = { sizeof(opts), NPF_FOLLOW_CONNECTION, .limit = 300 };
	struct npf_follower_stats stats = { .size = sizeof(stats) };
	struct npf_follower *follower;
	struct talk talk = { 0 };

	(void)state;
	assert_int_equal(npf_follower_new(&opts, &follower, NULL), 0);
	for (int end = 0; end < 2; end++) {
		for (talk.ports[0] = 0; talk.ports[0] < 1000; talk.ports[0]++) {
			uint64_t kept = !end;

			make_segment(&talk, end, TH_ACK, "", 0);
			assert_int_equal(npf_follow(follower, &talk.batch, &(int64_t){ 1 }, &kept),
					 0);
			assert_int_equal(kept, !end || talk.ports[0] >= 700);
		}
	}
	assert_int_equal(npf_follower_get_stats(follower, &stats), 0);
	assert_int_equal(stats.forgotten, 700);
	npf_follower_free(follower);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ftp_in_pieces_of_every_size),
		cmocka_unit_test(ftp_with_long_lines_and_a_gap),
		cmocka_unit_test(http_events_come_in_order),
		cmocka_unit_test(a_child_stops_the_tracker),
		cmocka_unit_test(unknown_options_are_refused),
		cmocka_unit_test(dns_records_need_sizes),
		cmocka_unit_test(a_follower_forgets_the_oldest_flows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
