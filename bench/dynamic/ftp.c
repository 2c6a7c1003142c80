// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Passive FTP, with sessions that rise steadily to their number and fall again, amid other TCP. */
#include "bench/dynamic/dynamic.h"
#include "bench/fields.h"

#include <inttypes.h>
#include <sys/param.h>

#define SESSIONS_MAX 500
#define RAMP_NS SECOND
#define RACE_NS MILLISECOND
#define TICK_NS 100000
#define SEGMENTS 40
#define SEGMENT 512
#define NOISES 1024
#define NOISE_RUN 64
#define CLIENTS 0x0a010000
#define SERVERS 0x0a020000
#define OTHERS 0x0a030000
#define CLIENT_PORTS 30000
#define DATA_PORTS 50000
#define CONTROL "ip and tcp port 21"
/* The handshake, the segments, and two FINs. */
#define DATA_PACKETS (3 + SEGMENTS + 2)

struct connection {
	uint32_t hosts[2], sent[2];
	uint16_t ports[2];
};

static struct session {
	struct connection control, data;
	uint64_t due_ns;
	uint32_t step;
	/* The capture's. */
	uint32_t caught;
	bool listed;
} sessions[SESSIONS_MAX];

static uint32_t session_count, updates;
static uint64_t rate, reached_rate, update_ns[2 * SESSIONS_MAX];
static struct sender sender;

static uint32_t build(uint8_t *frame, struct connection *c, int side, int flags, const void *data,
		      uint32_t size)
{
	uint8_t *ip = (uint8_t *)memset(frame, 0, HEADERS) + 14, *tcp = ip + 20;

	mac(frame, c->hosts[!side]);
	mac(frame + 6, c->hosts[side]);
	be32(frame + 12, 0x08004500);
	be16(ip + 2, 40 + size);
	be16(ip + 8, 64 << 8 | TCP);
	be32(ip + 12, c->hosts[side]);
	be32(ip + 16, c->hosts[!side]);
	checksum(ip + 10, ip, 20, 0);
	be32(tcp, (uint32_t)c->ports[side] << 16 | c->ports[!side]);
	be32(tcp + 4, c->sent[side]);
	be32(tcp + 8, c->sent[!side]);
	be32(tcp + 12, 0x5000ffff | flags << 16);
	memcpy(tcp + 20, data, size);
	c->sent[side] += size + !!(flags & (SYN | FIN));
	return HEADERS + size;
}

static void send_now(struct connection *c, int side, int flags, const void *data, uint32_t size)
{
	static uint8_t frame[HEADERS + SEGMENT];

	sender_put(&sender, frame, build(frame, c, side, flags, data, size));
	sender_flush(&sender);
}

static void shake_hands(struct connection *c)
{
	send_now(c, 0, SYN, "", 0);
	send_now(c, 1, SYN | ACK, "", 0);
	send_now(c, 0, ACK, "", 0);
}

static void announce(struct session *s)
{
	uint32_t host = s->data.hosts[1], port = s->data.ports[1];
	char reply[64];
	int size = snprintf(reply, sizeof(reply),
			    "227 Entering Passive Mode (%u,%u,%u,%u,%u,%u)\r\n", host >> 24,
			    host >> 16 & 255, host >> 8 & 255, host & 255, port >> 8, port & 255);

	shake_hands(&s->control);
	send_now(&s->control, 0, PSH | ACK, "PASV\r\n", 6);
	send_now(&s->control, 1, PSH | ACK, reply, size);
}

/* Returns whether that was the session's last step. */
static bool take_step(struct session *s)
{
	static const uint8_t segment[SEGMENT];
	uint32_t step = s->step++;

	if (!step) {
		announce(s);
	} else if (step == 1) {
		shake_hands(&s->data);
	} else if (step < 2 + SEGMENTS) {
		send_now(&s->data, 1, ACK, segment, SEGMENT);
	} else {
		send_now(&s->data, 1, FIN | ACK, "", 0);
		send_now(&s->data, 0, FIN | ACK, "", 0);
		s->due_ns = UINT64_MAX;
		return true;
	}
	s->due_ns = now_ns() + (step ? RAMP_NS / SEGMENTS : RACE_NS);
	return false;
}

/* The flows take turns. */
static void send_noise(const struct sender *noise, uint32_t count)
{
	static const uint8_t payload[NOISE_RUN * NOISE_SEGMENT];
	static uint32_t turn;
	uint32_t i = turn++ % NOISES;
	struct connection c = { { OTHERS + i, OTHERS + NOISES + i }, .ports = { 20000 + i, 443 } };
	uint8_t frame[HEADERS + sizeof(payload)];

	noise_send(noise, frame, build(frame, &c, i % 2, ACK, payload, count * NOISE_SEGMENT));
}

static void send_all(void)
{
	uint32_t before = count_arrivals(), arrived;
	uint64_t start, sent = 0, now;
	struct sender noise;

	sender_open(&sender, SEND_ON, 0);
	noise_open(&noise);
	start = now_ns();
	for (uint32_t i = 0; i < session_count; i++)
		sessions[i] = (struct session){
			{ { CLIENTS + i, SERVERS + i }, .ports = { CLIENT_PORTS + 2 * i, 21 } },
			{ { CLIENTS + i, SERVERS + i },
			  .ports = { CLIENT_PORTS + 2 * i + 1, DATA_PORTS + i } },
			start + RAMP_NS * i / session_count,
		};
	for (uint32_t left = session_count; left;) {
		uint64_t owed;

		now = now_ns();
		for (uint32_t i = 0; i < session_count; i++)
			left -= sessions[i].due_ns <= now && take_step(&sessions[i]);
		/* A run at a time, so that a rate out of reach delays no session. */
		owed = (now - start) * rate / SECOND - sent;
		if (owed)
			send_noise(&noise, MIN(owed, NOISE_RUN));
		sent += MIN(owed, NOISE_RUN);
		if (owed <= NOISE_RUN)
			sleep_until(now + TICK_NS);
	}
	reached_rate = sent * SECOND / (now_ns() - start);
	arrived = count_arrivals() - before;
	if (arrived != sent + sender.sent)
		errx(1, "%u packets arrived, of %" PRIu64, arrived, sent + sender.sent);
}

/* Count a packet of a data connection, and return its session; or else NULL. */
static struct session *count(const uint8_t *frame)
{
	for (const uint8_t *port = frame + 34; port < frame + 38; port += 2) {
		uint32_t index = (port[0] << 8 | port[1]) - DATA_PORTS;

		if (index < session_count) {
			sessions[index].caught++;
			return &sessions[index];
		}
	}
	return NULL;
}

static bool is_announcement(const uint8_t *frame, uint32_t size)
{
	return size > HEADERS + 4 && !memcmp(frame + HEADERS, "227 ", 4);
}

static void refilter(pcap_t *handle)
{
	static char text[64 * (SESSIONS_MAX + 1)];
	char *end = stpcpy(text, "(" CONTROL ")");
	uint64_t start = now_ns();

	/* What is still in the buffer gains nothing by it. */
	if (all_sent)
		return;
	for (uint32_t i = 0; i < session_count; i++) {
		if (sessions[i].listed)
			end += sprintf(end, " or (ip host 10.2.%u.%u and tcp port %u)", i >> 8,
				       i & 255, DATA_PORTS + i);
	}
	set_libpcap_filter(handle, text);
	update_ns[updates++] = now_ns() - start;
}

static void on_packet(u_char *handle, const struct pcap_pkthdr *header, const u_char *frame)
{
	struct session *s = count(frame);

	if (s && s->listed && frame[47] & FIN) {
		s->listed = false;
		refilter((pcap_t *)handle);
	} else if (is_announcement(frame, header->caplen)) {
		sessions[frame[28] << 8 | frame[29]].listed = true;
		refilter((pcap_t *)handle);
	}
}

static void capture_libpcap(void)
{
	pcap_t *handle = open_libpcap(true);

	set_libpcap_filter(handle, CONTROL);
	start_sender(send_all, NULL);
	read_libpcap(handle, on_packet);
	join_sender();
	pcap_close(handle);
}

/* The capture's own follower is out of reach of a clock, so a second one gets the same packets. */
static void time_follower(struct npf_follower *follower, const struct npf_batch *batch, uint32_t i)
{
	struct npf_batch one = { .count = 1,
				 .linktype = batch->linktype,
				 .data = { batch->data[i] },
				 .caplen = { batch->caplen[i] },
				 .len = { batch->len[i] } };
	uint64_t kept = !count(batch->data[i]), start = now_ns();

	if (npf_follow(follower, &one, &(int64_t){ (int64_t)start }, &kept))
		errx(1, "cannot follow");
	if (is_announcement(batch->data[i], batch->caplen[i]))
		update_ns[updates++] = now_ns() - start;
}

static void capture_npf(void)
{
	struct npf_follower_opts opts = { sizeof(opts), NPF_FOLLOW_FTP };
	struct npf_live *live = open_npf(NPF_FOLLOW_FTP, 0);
	struct npf_follower *follower;
	const struct npf_batch *batch;
	struct npf_filter *filter;
	int ret;

	must(npf_compile(CONTROL, NULL, &filter, &diag));
	must(npf_follower_new(&opts, &follower, &diag));
	must(npf_live_set_filter(live, filter, &diag));
	must(npf_live_start(live, &diag));
	start_sender(send_all, live);
	while ((ret = npf_reader_next(npf_live_reader(live, 0), &batch, &diag)) > 0) {
		for (uint32_t i = 0; i < batch->count; i++)
			time_follower(follower, batch, i);
	}
	must(ret);
	join_sender();
	npf_live_close(live);
	npf_follower_free(follower);
	npf_filter_free(filter);
}

void run_ftp(char **args)
{
	uint32_t packets = 0, whole = 0;

	session_count = strtoul(args[1], NULL, 10);
	rate = strtoull(args[2], NULL, 10);
	if (!session_count || session_count > SESSIONS_MAX)
		errx(2, "there are 1 to %d sessions", SESSIONS_MAX);
	(strcmp(args[0], "npf") ? capture_libpcap : capture_npf)();
	for (uint32_t i = 0; i < session_count; i++) {
		packets += sessions[i].caught;
		whole += sessions[i].caught == DATA_PACKETS;
	}
	printf("{\"rate\": %llu, \"sent\": %u, \"packets\": %u, \"whole\": %u, \"updates_ns\": [",
	       (unsigned long long)reached_rate, session_count * DATA_PACKETS, packets, whole);
	for (uint32_t i = 0; i < updates; i++)
		printf("%s%llu", i ? ", " : "", (unsigned long long)update_ns[i]);
	puts("]}");
}
