// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Two one-way records, because a collector that lacks RFC 5103 would lose half of a biflow. */
#include "npfc/stream/ipfix.h"

#include "npfc/message.h"
#include "npfc/stream/collector.h"
#include "npfc/util.h"

#include <endian.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
	VERSION = 10,
	DOMAIN = 1,
	HEADER_SIZE = 16,
	SET_HEADER_SIZE = 4,
	TEMPLATE_SET = 2,
	FIRST_TEMPLATE = 256, /* for IPv4; the next is for IPv6 */
	MESSAGE_MAX = UINT16_MAX,
	DATAGRAM_MAX = 1232, /* what the least MTU of IPv6 leaves */
	REFRESH_MESSAGES = 16,
	REFRESH_SECONDS = 30,
	/* UDP has no flow control, and a file is read faster than a collector listens. */
	PAUSE_MICROSECONDS = 200,
};

/* What follows the addresses in a record: IANA's element, its size, and its value. */
#define FIELDS(FIELD)                                                              \
	FIELD(7, 2, info->sport)		    /* sourceTransportPort */      \
	FIELD(11, 2, info->dport)		    /* destinationTransportPort */ \
	FIELD(4, 1, info->protocol)		    /* protocolIdentifier */       \
	FIELD(6, 1, info->tcp_flags)		    /* tcpControlBits */           \
	FIELD(2, 8, info->packets)		    /* packetDeltaCount */         \
	FIELD(1, 8, info->bytes)		    /* octetDeltaCount */          \
	FIELD(152, 8, milliseconds(info->first_ns)) /* flowStartMilliseconds */    \
	FIELD(153, 8, milliseconds(info->last_ns))  /* flowEndMilliseconds */      \
	FIELD(243, 2, info->vlans[0])		    /* dot1qVlanId */              \
	FIELD(245, 2, info->vlans[1])		    /* dot1qCustomerVlanId */      \
	FIELD(351, 8, info->tunnel)		    /* layer2SegmentId */          \
	FIELD(136, 1, end_reasons[info->closed])    /* flowEndReason */            \
	FIELD(148, 8, info->flow)		    /* flowId */

#define AS_SPECIFIER(element, size, value) { element, size },
#define AS_STORE(element, size, value) at = put(at, value, size);

struct specifier {
	uint16_t element, size;
};

static const struct specifier addresses[2][2] = { { { 8, 4 }, { 12, 4 } },
						  { { 27, 16 }, { 28, 16 } } };
static const struct specifier fields[] = { FIELDS(AS_SPECIFIER) };

#define RECORD_MAX (2 * 16 + 8 * ARRAY_SIZE(fields))

/* 1 is an idle timeout, 3 an end that was seen, 4 a forced one, and 5 a lack of resources. */
static const uint8_t end_reasons[] = {
	[NPF_CLOSE_IDLE] = 1,	[NPF_CLOSE_FIN] = 3,	  [NPF_CLOSE_RESET] = 3,
	[NPF_CLOSE_REUSED] = 3, [NPF_CLOSE_FINISHED] = 4, [NPF_CLOSE_EVICTED] = 5,
};

struct ipfix {
	pthread_mutex_t lock; /* over all of this, since sequence numbers must leave in order */
	struct sink sink;
	bool datagrams, eager;
	uint32_t sequence; /* the records of earlier messages */
	uint32_t records;
	uint32_t since_templates; /* messages */
	time_t templates_time;
	uint16_t set_id; /* of the open set, or 0 */
	uint8_t *set, *at;
	uint8_t message[MESSAGE_MAX];
};

static uint8_t *put(uint8_t *at, uint64_t value, size_t size)
{
	uint64_t big = htobe64(value);

	return mempcpy(at, (uint8_t *)&big + sizeof(big) - size, size);
}

static uint64_t milliseconds(int64_t time_ns)
{
	return time_ns < 0 ? 0 : (uint64_t)time_ns / 1000000;
}

/* With 0, only end the open one. */
static void switch_set(struct ipfix *ipfix, uint16_t id)
{
	if (id == ipfix->set_id)
		return;
	if (ipfix->set_id)
		put(put(ipfix->set, ipfix->set_id, 2), (uint64_t)(ipfix->at - ipfix->set), 2);
	ipfix->set_id = id;
	ipfix->set = ipfix->at;
	if (id)
		ipfix->at += SET_HEADER_SIZE;
}

static uint8_t *put_specifiers(uint8_t *at, const struct specifier *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		at = put(put(at, list[i].element, 2), list[i].size, 2);
	return at;
}

static void add_templates(struct ipfix *ipfix)
{
	switch_set(ipfix, TEMPLATE_SET);
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		uint8_t *at = put(put(ipfix->at, FIRST_TEMPLATE + i, 2), 2 + ARRAY_SIZE(fields), 2);

		ipfix->at = put_specifiers(put_specifiers(at, addresses[i], 2), fields,
					   ARRAY_SIZE(fields));
	}
	ipfix->since_templates = 0;
	ipfix->templates_time = time(NULL);
}

static int send_message(struct ipfix *ipfix)
{
	size_t size = (size_t)(ipfix->at - ipfix->message);
	uint8_t *at = put(put(ipfix->message, VERSION, 2), size, 2);

	if (size == HEADER_SIZE)
		return 0;
	switch_set(ipfix, 0);
	put(put(put(at, (uint64_t)time(NULL), 4), ipfix->sequence, 4), DOMAIN, 4);
	ipfix->sequence += ipfix->records;
	ipfix->records = 0;
	ipfix->since_templates++;
	ipfix->at = ipfix->message + HEADER_SIZE;
	if (sink_write(&ipfix->sink, ipfix->message, size))
		return -1;
	if (ipfix->datagrams)
		usleep(PAUSE_MICROSECONDS);
	return 0;
}

/* A collector may have missed them, or have started since. */
static bool templates_due(const struct ipfix *ipfix)
{
	return ipfix->datagrams && (ipfix->since_templates >= REFRESH_MESSAGES ||
				    time(NULL) - ipfix->templates_time >= REFRESH_SECONDS);
}

static int add_record(struct ipfix *ipfix, const struct npf_stream_info *info)
{
	size_t limit = ipfix->datagrams ? DATAGRAM_MAX : MESSAGE_MAX;
	bool ipv6 = info->version == 6;
	size_t size = addresses[ipv6][0].size;
	uint8_t *at;

	if ((size_t)(ipfix->at - ipfix->message) + SET_HEADER_SIZE + RECORD_MAX > limit &&
	    send_message(ipfix))
		return -1;
	if (!ipfix->set_id && templates_due(ipfix))
		add_templates(ipfix);
	switch_set(ipfix, FIRST_TEMPLATE + ipv6);
	at = mempcpy(mempcpy(ipfix->at, info->src, size), info->dst, size);
	FIELDS(AS_STORE)
	ipfix->at = at;
	ipfix->records++;
	return 0;
}

int ipfix_add(struct ipfix *ipfix, const struct npf_stream_info both[2])
{
	int err = 0;

	pthread_mutex_lock(&ipfix->lock);
	for (int i = 0; i < 2 && !err; i++)
		err = both[i].packets ? add_record(ipfix, &both[i]) : 0;
	if (!err && ipfix->eager)
		err = send_message(ipfix);
	pthread_mutex_unlock(&ipfix->lock);
	return err;
}

int ipfix_flush(struct ipfix *ipfix)
{
	int err;

	/* Nothing waits then, and the caller need not wait for a worker whose write blocks. */
	if (ipfix->eager)
		return 0;
	pthread_mutex_lock(&ipfix->lock);
	err = send_message(ipfix);
	pthread_mutex_unlock(&ipfix->lock);
	return err;
}

static int open_sink(struct ipfix *ipfix, const struct options *options)
{
	if (options->collector)
		return collector_open(&ipfix->sink, options->collector, &ipfix->datagrams);
	if (sink_open(&ipfix->sink, options->output))
		return -1;
	if (isatty(ipfix->sink.fd))
		return fail("%s: is a terminal, and IPFIX is not text; give -o FILE",
			    ipfix->sink.name);
	return 0;
}

struct ipfix *ipfix_open(const struct options *options)
{
	struct ipfix *ipfix = calloc(1, sizeof(*ipfix));

	if (!ipfix) {
		fail_memory();
		return NULL;
	}
	pthread_mutex_init(&ipfix->lock, NULL);
	ipfix->eager = options->flush_batches;
	ipfix->at = ipfix->message + HEADER_SIZE;
	if (open_sink(ipfix, options)) {
		ipfix_close(ipfix);
		return NULL;
	}
	add_templates(ipfix);
	return ipfix;
}

int ipfix_close(struct ipfix *ipfix)
{
	int err;

	if (!ipfix)
		return 0;
	err = send_message(ipfix);
	if (!err && ipfix->datagrams && !ipfix->sink.failed)
		err = collector_check(&ipfix->sink);
	err |= sink_close(&ipfix->sink);
	free(ipfix);
	return err;
}
