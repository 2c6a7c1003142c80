// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The lengths of flows, and the shares of TCP and UDP, are those that Jurkiewicz, Rzym and Boryło
 * fitted to four billion flows ("Flow length and size distributions in campus Internet traffic",
 * Computer Communications, 2021). Their flows have one direction. Here a length is that of the
 * longer direction, so flows are somewhat shorter than theirs. The timing is our own choice.
 */
#include "bench/campus.h"

#include "bench/dice.h"
#include "bench/fields.h"

#include <err.h>
#include <math.h>

#define MS 1000000ll
#define ARRIVAL_NS MS	      /* the mean time between new flows */
#define FAR_NS (30 * MS)      /* from the tap to a server and back */
#define NEAR_NS MS	      /* to a client and back */
#define SEGMENT_NS 120000     /* 100 Mbit/s */
#define PROMPT_NS 10000	      /* between packets that are sent together */
#define LINGER_NS (5000 * MS) /* of the half of all connections that wait for another request */

enum {
	CLIENT,
	SERVER,
	FIRST_WINDOW = 10,
	REQUEST_SIZE = 400,
	FLOWS_MAX = 1 << 16,
};

/* Packets in a flow: log-normal around `scale`, or with no `shape` uniform up to it. */
struct component {
	double weight, scale, shape;
};

static const struct component tcp_law[] = {
	{ 0.058044, 1 },
	{ 0.310525, 2 },
	{ 0.055097, 3 },
	{ 0.047754, 4 },
	{ 0.005883, 5 },
	{ 0.125291, 6 },
	{ 0.206543, 7.954, 0.5122 },
	{ 0.121896, 21.74, 0.7508 },
	{ 0.052507, 116.0, 1.1085 },
	{ 1 /* the rest */, 845.9, 1.9932 },
};

static const struct component udp_law[] = {
	{ 0.582734, 1 },
	{ 0.187226, 2 },
	{ 0.091471, 3 },
	{ 0.056224, 4 },
	{ 0.029448, 9.674, 0.4895 },
	{ 0.040228, 4.884, 0.2603 },
	{ 0.004723, 29.41, 0.4494 },
	{ 0.005631, 67.48, 0.9247 },
	{ 0.001812, 594.5, 1.0498 },
	{ 0.000321, 7893, 1.8548 },
	{ 0.000156, 19824, 1.1264 },
	{ 1 /* the rest */, 90370, 0.4013 },
};

enum step {
	OPEN,
	ACCEPT,
	CONFIRM,
	REQUEST,
	BULK,
	ANSWER,
	CLOSE,
	CLOSE_BACK,
	LAST_ACK,
	DONE
};

struct flow {
	int64_t due_ns, round_ns;
	uint32_t number, next[2];
	uint32_t left, sent, window, burst; /* packets of the longer direction */
	uint8_t step, protocol, sender, closer;
	bool stamps;
};

/* A heap, with the flow that sends next at index 1. */
static struct flow flows[FLOWS_MAX];
static uint32_t count;
static campus_take *sink;

static double uniform(void)
{
	return (random32() + 0.5) / 0x1p32;
}

static uint32_t draw_length(const struct component *law)
{
	double pick = uniform(), radius = sqrt(-2 * log(uniform())), fraction = uniform();

	while ((pick -= law->weight) > 0)
		law++;
	if (law->shape > 0)
		fraction = exp(law->shape * radius * cos(2 * M_PI * fraction));
	return (uint32_t)ceil(fmin(law->scale * fraction, 1e9));
}

static void emit(struct flow *f, int side, int flags, uint32_t size)
{
	static uint8_t frame[1514] = { [12] = 0x08, [14] = 0x45, [22] = 64 };
	uint8_t *ip = frame + 14, *l4 = ip + 20;
	uint32_t header = f->protocol == UDP ? 8 : f->stamps ? 32 : 20;

	size = size < 1480 - header ? size : 1480 - header;
	be16(ip + 2, 20 + header + size);
	ip[9] = f->protocol;
	be32(ip + (side ? 16 : 12), 0x0a000000 + f->number);
	be32(ip + (side ? 12 : 16), 0xc6120000 + f->number % 4093);
	be16(l4 + (side ? 2 : 0), 49152 + f->number % 16381);
	be16(l4 + (side ? 0 : 2), 443);
	memset(l4 + 4, 0, header - 4);
	memset(l4 + header, 'x', size);
	if (f->protocol == UDP) {
		be16(l4 + 4, header + size);
	} else {
		be32(l4 + 4, f->next[side]);
		be32(l4 + 8, flags & ACK ? f->next[!side] : 0);
		be16(l4 + 12, header << 10 | flags);
		be16(l4 + 14, 64240);
		if (f->stamps)
			be32(l4 + 20, 0x0101080a);
		f->next[side] += size + !!(flags & (SYN | FIN));
	}
	sink(frame, 34 + header + size, f->due_ns);
}

/* Slow start, up to the pace of the path. Every second packet gets an answer. */
static int64_t send_bulk(struct flow *f)
{
	int64_t pause = SEGMENT_NS;

	if (f->step == ANSWER) {
		emit(f, !f->sender, ACK, f->protocol == UDP ? 40 : 0);
	} else {
		f->round_ns = f->burst++ ? f->round_ns : f->due_ns;
		emit(f, f->sender, --f->left ? ACK : ACK | PSH, ~0u);
		f->step = ANSWER;
		if (++f->sent % 2 == 0 || (!f->left && f->protocol == TCP))
			return PROMPT_NS;
	}
	f->step = f->left ? BULK : f->protocol == TCP ? CLOSE : DONE;
	if (!f->left)
		return chance(50) ? LINGER_NS : NEAR_NS;
	if (f->burst == f->window) {
		if (f->round_ns + FAR_NS > f->due_ns + pause)
			pause = f->round_ns + FAR_NS - f->due_ns;
		f->window *= 2;
		f->burst = 0;
	}
	return pause;
}

/* Send a flow's next packet. Returns the time until the one after. */
static int64_t advance(struct flow *f)
{
	if (f->step == BULK || f->step == ANSWER)
		return send_bulk(f);
	switch (f->step++) {
	case OPEN:
		emit(f, CLIENT, SYN, 0);
		if (f->left > 2) {
			f->left -= 2; /* the SYN and the FIN */
			return FAR_NS;
		}
		/* Too short for a connection: nobody answers. */
		f->next[CLIENT]--;
		f->step = --f->left ? OPEN : DONE;
		return 1000 * MS;
	case ACCEPT:
		emit(f, SERVER, SYN | ACK, 0);
		return NEAR_NS;
	case CONFIRM:
		emit(f, CLIENT, ACK, 0);
		return PROMPT_NS;
	case REQUEST:
		emit(f, CLIENT, ACK | PSH, REQUEST_SIZE);
		return FAR_NS;
	case CLOSE:
		emit(f, f->closer, ACK | FIN, 0);
		return f->closer ? NEAR_NS : FAR_NS;
	case CLOSE_BACK:
		emit(f, !f->closer, ACK | FIN, 0);
		return f->closer ? FAR_NS : NEAR_NS;
	default:
		emit(f, f->closer, ACK, 0);
		return 0;
	}
}

static void start_flow(int64_t now_ns)
{
	static uint32_t number;
	struct flow f = { now_ns, .number = ++number, .window = FIRST_WINDOW };
	uint32_t at = ++count;

	if (count == FLOWS_MAX)
		errx(1, "too many flows are open");
	f.protocol = chance(56) ? TCP : UDP;
	f.step = f.protocol == TCP ? OPEN : REQUEST;
	f.left = draw_length(f.protocol == TCP ? tcp_law : udp_law);
	f.sender = chance(10) ? CLIENT : SERVER;
	f.closer = chance(50);
	f.stamps = chance(60);
	f.next[CLIENT] = random32();
	f.next[SERVER] = random32();
	for (; at > 1 && flows[at / 2].due_ns > now_ns; at /= 2)
		flows[at] = flows[at / 2];
	flows[at] = f;
}

static void play_first(void)
{
	struct flow f = flows[1];
	uint32_t at = 1;

	f.due_ns += advance(&f);
	if (f.step == DONE)
		f = flows[count--];
	for (uint32_t child; (child = 2 * at) <= count; at = child) {
		child += child < count && flows[child + 1].due_ns < flows[child].due_ns;
		if (f.due_ns <= flows[child].due_ns)
			break;
		flows[at] = flows[child];
	}
	flows[at] = f;
}

void campus_play(uint32_t seconds, campus_take *take)
{
	sink = take;
	for (int64_t now_ns = MS; now_ns < 1000 * MS * seconds;
	     now_ns += (int64_t)(-log(uniform()) * ARRIVAL_NS)) {
		while (count && flows[1].due_ns <= now_ns)
			play_first();
		start_flow(now_ns);
	}
}
