// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/kernel/support/journal.h"

#include "tests/kernel/support/session.h"
#include "tests/support/veth.h"

#include <inttypes.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>

#define PATIENCE_S 120
#define SEGMENT 8000

struct scribe {
	struct journal *journal;
	uint32_t worker;
};

static struct npf_diag diag = { .size = sizeof(diag) };
static int wire;

#define assert_ok(call)                                          \
	do {                                                     \
		if ((call) < 0)                                  \
			fail_msg("%s: %s", #call, diag.message); \
	} while (0)

int journal_wire(void **state)
{
	struct ifreq va = { .ifr_name = "va", .ifr_mtu = 65535 },
		     vb = { .ifr_name = "vb", .ifr_mtu = 65535 };
	cpu_set_t all;

	(void)state;
	assert_int_equal(sched_getaffinity(0, sizeof(all), &all), 0);
	wire = guest_wire();
	assert_int_equal(sched_setaffinity(0, sizeof(all), &all), 0);
	assert_int_equal(ioctl(wire, SIOCSIFMTU, &va) | ioctl(wire, SIOCSIFMTU, &vb), 0);
	return 0;
}

static void note_event(struct entry *entry, const struct npf_event *event)
{
	const uint64_t fields[] = { event->kind,   event->direction, event->offset,
				    event->length, event->repeated,  event->number };

	for (int i = 0; i < 2; i++) {
		struct npf_stream *stream = i ? npf_stream_opposite(event->stream) : event->stream;
		struct npf_stream_info info;

		memset(&info, 0, sizeof(info));
		info.size = sizeof(info);
		npf_stream_get(stream, &info);
		entry->info[info.direction] = info;
		info.first_ns = info.last_ns = 0;
		notes_add(&entry->events, &info, sizeof(info));
	}
	notes_add(&entry->events, fields, sizeof(fields));
	if (event->data)
		notes_add(&entry->events, event->data, event->length);
}

static int on_event(void *instance, const struct npf_event *event)
{
	const struct scribe *scribe = instance;
	struct journal *journal = scribe->journal;
	struct entry *entry = *event->state;
	uint32_t side = event->direction;
	char text[64];

	if (!event->stream)
		return 0;
	if (event->kind == NPF_EVENT_OPEN) {
		uint32_t index = journal->count++;

		if (index >= JOURNAL_FLOWS)
			return -E2BIG;
		*event->state = journal->flows[index] = entry = calloc(1, sizeof(*entry));
		entry->worker = scribe->worker;
		entry->cpu = sched_getcpu();
		notes_add(&entry->bytes[0], "", 0);
		notes_add(&entry->bytes[1], "", 0);
	}
	note_event(entry, event);
	if (event->kind == NPF_EVENT_DATA) {
		entry->data[side] += event->length - event->repeated;
		notes_add(&entry->bytes[side], event->data + event->repeated,
			  event->length - event->repeated);
	} else if (event->kind == NPF_EVENT_GAP) {
		entry->missing[side] += event->length;
		notes_add(&entry->bytes[side], text,
			  sprintf(text, "[%" PRIu64 "+%" PRIu64 "]", event->offset, event->length));
	}
	journal->closed += event->kind == NPF_EVENT_CLOSE;
	return journal->hook ? journal->hook(event) : 0;
}

static int on_start(void *journal, uint32_t worker, void **instance)
{
	struct scribe *scribe = *instance = malloc(sizeof(*scribe));

	*scribe = (struct scribe){ journal, worker };
	return 0;
}

static void on_stop(void *journal, void *instance)
{
	(void)journal;
	free(instance);
}

static void on_warning(void *notes, const char *message)
{
	notes_add(notes, message, strlen(message));
}

void journal_open(struct journal *journal)
{
	struct npf_module module = { .size = sizeof(module),
				     .events = FLOW_EVENTS | journal->events,
				     .event = on_event,
				     .start = on_start,
				     .stop = on_stop,
				     .context = journal };

	journal->flows = calloc(JOURNAL_FLOWS, sizeof(struct entry *));
	journal->opts.size = sizeof(journal->opts);
	journal->stats.size = sizeof(journal->stats);
	assert_ok(npf_tracker_new(&journal->opts, &journal->tracker, &diag));
	if (journal->other_rules) {
		struct npf_module other = { .size = sizeof(other) };

		other.filter = journal->other_filter = deep_rules(journal->other_rules);
		assert_ok(npf_tracker_attach(journal->tracker, &other, &diag));
	}
	if (journal->rules)
		module.filter = journal->filter = deep_rules(journal->rules);
	assert_ok(npf_tracker_attach(journal->tracker, &module, &diag));
	for (uint32_t i = 0; i < ARRAY_SIZE(journal->settings); i++) {
		uint64_t value = journal->settings[i];

		if (value)
			assert_ok(npf_tracker_set(journal->tracker, 0, i,
						  i == NPF_SETTING_CUTOFF && value == 1 ? 0 : value,
						  &diag));
	}
}

void journal_start(struct journal *journal)
{
	static const char *const vb[] = { "vb" };
	struct npf_live_opts opts = journal->live_opts;

	journal_open(journal);
	opts.size = sizeof(opts);
	opts.interfaces = opts.interfaces ? opts.interfaces : vb;
	opts.interface_count = 1;
	opts.source = "kmod";
	opts.pool_size = opts.pool_size ? opts.pool_size : 2 * MIB;
	opts.wait_ms = 20;
	notes_add(&journal->warnings, "", 0);
	opts.warn = on_warning;
	opts.warn_context = &journal->warnings;
	assert_ok(npf_live_open(&opts, &journal->live, &diag));
	assert_ok(npf_live_set_tracker(journal->live, journal->tracker, &diag));
	assert_ok(npf_live_start(journal->live, &diag));
	/* Only a module that takes packets is served from userspace. */
	assert_int_equal(!!strstr(journal->warnings.text, "userspace"),
			 !!(journal->events & NPF_EVENT_PACKET));
}

/* From one CPU, so that the frames arrive in their order. */
void tape_transmit(void)
{
	cpu_set_t before;

	assert_int_equal(sched_getaffinity(0, sizeof(before), &before), 0);
	stay_on_cpu(0);
	for (uint32_t i = 0; i < tape.packets.count; i++)
		veth_send(wire, tape.packets.at[i].data, tape.packets.at[i].caplen);
	assert_int_equal(sched_setaffinity(0, sizeof(before), &before), 0);
}

void tape_flush(void)
{
	tape_transmit();
	tape_reset();
}

/* False at the end. */
static bool read_some(struct journal *journal)
{
	int count = npf_tracker_read(journal->tracker, npf_live_reader(journal->live, 0), &diag);

	if (count < 0 && count != -EINTR)
		fail_msg("%s", diag.message);
	journal->counted += count > 0 ? count : 0;
	npf_tracker_get_stats(journal->tracker, NPF_ALL_WORKERS, &journal->stats);
	return count;
}

void journal_catch_up(struct journal *journal)
{
	static const uint8_t mark[60] = { [12] = 0x88, 0xb5 };
	time_t deadline = time(NULL) + PATIENCE_S;

	/* Marks that were sent for other journals are counted first. */
	tape_flush();
	assert_ok(npf_tracker_advance(journal->tracker, 0));
	npf_tracker_get_stats(journal->tracker, NPF_ALL_WORKERS, &journal->stats);
	journal->marks = journal->stats.skipped[NPF_SKIP_NOT_IP] + 1;
	send_frame(mark, sizeof(mark));
	tape_flush();
	while (journal->stats.skipped[NPF_SKIP_NOT_IP] < journal->marks)
		assert_true(read_some(journal) && time(NULL) < deadline);
	assert_ok(npf_tracker_advance(journal->tracker, 0));
	npf_tracker_get_stats(journal->tracker, NPF_ALL_WORKERS, &journal->stats);
}

void journal_await_data(struct journal *journal)
{
	time_t deadline = time(NULL) + PATIENCE_S;

	tape_flush();
	while (!journal->count || !journal->flows[0]->data[CLIENT])
		assert_true(read_some(journal) && time(NULL) < deadline);
}

static int by_number(const void *a, const void *b)
{
	uint64_t x = (*(struct entry *const *)a)->info->flow,
		 y = (*(struct entry *const *)b)->info->flow;

	return (x > y) - (x < y);
}

void journal_finish(struct journal *journal)
{
	if (journal->live) {
		npf_live_stop(journal->live);
		while (read_some(journal))
			;
	}
	assert_int_equal(npf_tracker_finish(journal->tracker), 0);
	npf_tracker_get_stats(journal->tracker, NPF_ALL_WORKERS, &journal->stats);
	assert_int_equal(journal->closed, journal->count);
	qsort(journal->flows, journal->count, sizeof(struct entry *), by_number);
}

void journal_free(struct journal *journal)
{
	npf_live_close(journal->live);
	npf_tracker_free(journal->tracker);
	npf_filter_free(journal->filter);
	npf_filter_free(journal->other_filter);
	for (uint32_t i = 0; i < journal->count; i++) {
		free(journal->flows[i]->events.text);
		free(journal->flows[i]->bytes[0].text);
		free(journal->flows[i]->bytes[1].text);
		free(journal->flows[i]);
	}
	free(journal->flows);
	free(journal->warnings.text);
}

const struct entry *journal_flow(const struct journal *journal, uint16_t port)
{
	uint32_t i = 0;

	while (i < journal->count && journal->flows[i]->info->dport != port)
		i++;
	assert_true(i < journal->count);
	return journal->flows[i];
}

uint32_t send_bulk(const struct talk *talk, uint32_t offset, uint32_t size)
{
	static char bytes[SEGMENT];

	memset(bytes, 'x', sizeof(bytes));
	for (uint32_t at = 0; at < size; at += SEGMENT)
		send_tcp(talk, CLIENT, TH_ACK, offset + at, bytes,
			 size - at < SEGMENT ? size - at : SEGMENT);
	return offset + size;
}
