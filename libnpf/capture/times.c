// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/capture/reader.h"

static int64_t time_of(const struct npf_reader *reader, uint32_t index)
{
	struct npf_record record;
	struct npf_time time;
	int64_t ns;

	npf_reader_record(reader, index, &record);
	time = npf_interface_time(&reader->section.interfaces[record.interface], record.ticks);
	if (__builtin_mul_overflow(time.seconds, (int64_t)NPF_NANO, &ns) ||
	    __builtin_add_overflow(ns, (int64_t)time.nanoseconds, &ns))
		return time.seconds < 0 ? INT64_MIN : INT64_MAX;
	return ns;
}

void npf_reader_times(const struct npf_reader *reader, int64_t *times_ns)
{
	bool swap = reader->section.swap;
	int64_t tick;

	if (reader->parser != &npf_pcap_parser) {
		for (uint32_t i = 0; i < reader->batch.count; i++)
			times_ns[i] = time_of(reader, i);
		return;
	}
	tick = NPF_NANO / reader->section.interfaces->ticks_per_second;
	for (uint32_t i = 0; i < reader->batch.count; i++) {
		const uint8_t *header = reader->batch.data[i] - reader->header_size;

		times_ns[i] =
			NPF_FIELD(header, pcap_record_fields, seconds, swap) * (int64_t)NPF_NANO +
			NPF_FIELD(header, pcap_record_fields, fraction, swap) * tick;
	}
}
