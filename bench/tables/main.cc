// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * One measurement of one contestant on one table, as JSON with times in nanoseconds. It fails
 * unless every verdict is the reference's. bench/sizes.py runs it.
 */
#include "bench/tables/table.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <err.h>
#include <fstream>
#include <map>
#include <numeric>
#include <pcap/pcap.h>
#include <random>
#include <sched.h>
#include <thread>
#include <unistd.h>
#include <utility>

namespace
{

constexpr size_t LOOKUP_BATCHES = 16384, RING_BATCHES = 32, CHECK_BATCHES = 256;
constexpr size_t READER_SAMPLES = 1 << 24;
/* A slow contestant makes only as many edits as fit in this time. */
constexpr double EDIT_NANOSECONDS = 1e9;

struct Job {
	MakeTable *make;
	Kind kind;
	size_t size;
	unsigned build_seconds;
};

class Samples
{
      public:
	/* The memory is touched now, so that its page faults fall in no measurement. */
	explicit Samples(size_t room) : times(room)
	{
		times.clear();
	}

	template <class Work> void time(Work work)
	{
		auto start = std::chrono::steady_clock::now();

		work();
		std::chrono::duration<float, std::nano> took =
			std::chrono::steady_clock::now() - start;
		times.push_back(took.count());
		total += took.count();
	}

	void print(const char *name, double units = 1)
	{
		size_t count = times.size();

		std::sort(times.begin(), times.end());
		printf("{\"name\": \"%s\", \"count\": %zu, \"median\": %f, \"mean\": %f, "
		       "\"tail\": %f, \"worst\": %f}\n",
		       name, count, times.at(count / 2) / units, total / double(count) / units,
		       times[count * 999 / 1000] / units, times.back() / units);
	}

	std::vector<float> times;
	double total = 0;
};

/* SIGALRM ends a build that takes too long. */
std::unique_ptr<Table> build(const Job &job, const std::vector<Entry> &entries, size_t loaded)
{
	alarm(job.build_seconds);
	std::unique_ptr<Table> table = job.make(job.kind, entries, loaded);
	alarm(0);
	return table;
}

std::vector<npf_batch> batches_of(const std::vector<uint8_t> &bytes, uint32_t packet_size)
{
	std::vector<npf_batch> batches;

	for (size_t at = 0; at < bytes.size(); at += size_t(NPF_BATCH_MAX) * packet_size)
		batches.push_back(make_batch(&bytes[at], packet_size));
	return batches;
}

void expect(bool agreed)
{
	if (!agreed)
		errx(1, "a verdict differs from the reference's");
}

void verify(Table &table, const Traffic &traffic)
{
	const uint64_t *expected = traffic.expected.data();

	for (const npf_batch &batch : batches_of(traffic.bytes, traffic.packet_size))
		expect(table.match(batch) == *expected++);
}

/*
 * Replaying a short trace would keep just its part of a large table in the cache, and reading a
 * long one in place would add the same memory stalls to both sizes. So a long one passes through a
 * small ring, which is filled off the clock, as by a driver.
 */
void lookup(const Job &job, size_t rounds)
{
	std::vector<Entry> entries = make_entries(job.kind, job.size);
	std::unique_ptr<Table> table = build(job, entries, job.size);
	Traffic traffic = make_traffic(job.kind, entries, LOOKUP_BATCHES);
	std::vector<uint8_t> ring(RING_BATCHES * NPF_BATCH_MAX * traffic.packet_size);
	std::vector<npf_batch> batches = batches_of(ring, traffic.packet_size);
	constexpr size_t FILLS = LOOKUP_BATCHES / RING_BATCHES;
	Samples samples(rounds * FILLS);
	uint64_t masks[RING_BATCHES];

	for (size_t turn = 0; turn < rounds * FILLS; turn++) {
		size_t fill = turn % FILLS;

		memcpy(ring.data(), &traffic.bytes[fill * ring.size()], ring.size());
		samples.time([&] {
			for (size_t i = 0; i < RING_BATCHES; i++)
				masks[i] = table->match(batches[i]);
		});
		expect(!memcmp(masks, &traffic.expected[fill * RING_BATCHES], sizeof(masks)));
	}
	samples.print("packet", RING_BATCHES * NPF_BATCH_MAX);
}

std::vector<Entry> pick(const std::vector<Entry> &entries, const std::vector<size_t> &places)
{
	std::vector<Entry> picked(places.size());

	for (size_t i = 0; i < places.size(); i++)
		picked[i] = entries[places[i]];
	return picked;
}

/* Add a new entry and remove a random one, in turn, so that the size stays as it is. */
void update(const Job &job, size_t edits)
{
	std::vector<Entry> entries = make_entries(job.kind, job.size + edits);
	std::unique_ptr<Table> table = build(job, entries, job.size);
	std::vector<size_t> live(job.size), gone;
	Samples adds(edits), removals(edits), idles(edits);
	std::minstd_rand draw(job.size);

	std::iota(live.begin(), live.end(), 0);
	/* A filter that has matched nothing yet might put work off. */
	verify(*table, make_traffic(job.kind, pick(entries, live), CHECK_BATCHES));
	for (size_t fresh = job.size; fresh < entries.size(); fresh++) {
		size_t old = std::exchange(live[1 + draw() % (job.size - 1)], fresh);

		adds.time([&] { table->add(fresh); });
		removals.time([&] { table->remove(old); });
		gone.push_back(old);
		if (adds.total + removals.total > EDIT_NANOSECONDS)
			break;
	}

	verify(*table,
	       make_traffic(job.kind, pick(entries, live), CHECK_BATCHES, pick(entries, gone)));
	for (size_t i = 0; i < gone.size(); i++)
		idles.time([&] { table->idle(); });
	adds.print("add");
	removals.print("remove");
	idles.print("empty");
}

/* One thread fills a table while another, on `core`, matches. Then that one goes on alone. */
void grow(const Job &job, size_t core)
{
	std::vector<Entry> entries = make_entries(job.kind, job.size);
	Traffic traffic = make_traffic(job.kind, entries, CHECK_BATCHES);
	std::vector<npf_batch> batches = batches_of(traffic.bytes, traffic.packet_size);
	std::unique_ptr<Table> table = build(job, entries, 1);
	Samples adds(job.size), during(READER_SAMPLES), after(READER_SAMPLES);
	std::atomic<bool> reading = false, growing = true;

	auto read = [&](Samples &samples) {
		size_t i = samples.times.size() % CHECK_BATCHES;
		uint64_t mask;

		samples.time([&] { mask = table->match(batches[i]); });
		expect(!(mask & ~traffic.expected[i]));
	};
	std::thread reader([&] {
		cpu_set_t cores = {};

		CPU_SET(core, &cores);
		if (sched_setaffinity(0, sizeof(cores), &cores))
			err(1, "core %zu", core);
		table->match(batches[0]);
		reading = true;
		do
			read(during);
		while (growing);
		while (after.total < during.total)
			read(after);
	});

	while (!reading)
		std::this_thread::yield();
	for (size_t i = 1; i < job.size; i++)
		adds.time([&] { table->add(i); });
	growing = false;
	reader.join();
	verify(*table, traffic);
	adds.print("add");
	during.print("during");
	after.print("after");
}

/* Write a table as a feed and packets as a capture, for npfc, and print how many match. */
void save(Kind kind, size_t size, const char *feed_path, const char *capture_path)
{
	std::vector<Entry> entries = make_entries(kind, size);
	Traffic traffic = make_traffic(kind, entries, CHECK_BATCHES);
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
	pcap_dumper_t *capture = pcap ? pcap_dump_open(pcap, capture_path) : nullptr;
	pcap_pkthdr header = { {}, traffic.packet_size, traffic.packet_size };
	std::ofstream feed(feed_path);
	int matches = 0;

	if (!capture)
		err(1, "%s", capture_path);
	for (size_t at = 0; at < traffic.bytes.size(); at += traffic.packet_size)
		pcap_dump(reinterpret_cast<u_char *>(capture), &header, &traffic.bytes[at]);
	pcap_dump_close(capture);
	pcap_close(pcap);
	for (const Entry &entry : entries)
		feed << to_text(kind, entry) << '\n';
	if (!feed.flush())
		err(1, "%s", feed_path);
	for (uint64_t mask : traffic.expected)
		matches += __builtin_popcountll(mask);
	printf("%d\n", matches);
}

template <class Value> Value choose(const char *name, const std::map<std::string, Value> &choices)
{
	auto found = choices.find(name);

	if (found == choices.end())
		errx(2, "'%s' is unknown", name);
	return found->second;
}

} // namespace

int main(int argc, char **argv)
try {
	bool saving = argc == 6 && !strcmp(argv[1], "save");

	if (!saving && argc != 7)
		errx(2, "usage: tables lookup KIND SIZE CONTESTANT BUILD_SECONDS ROUNDS\n"
			"       tables update KIND SIZE CONTESTANT BUILD_SECONDS EDITS\n"
			"       tables grow KIND SIZE CONTESTANT BUILD_SECONDS READER_CORE\n"
			"       tables save KIND SIZE FEED CAPTURE");

	Kind kind = choose<Kind>(argv[2], { { "sessions", Kind::sessions },
					    { "hosts", Kind::hosts },
					    { "feed", Kind::feed },
					    { "feed6", Kind::feed6 } });
	size_t size = std::max(2UL, std::stoul(argv[3]));

	if (saving) {
		save(kind, size, argv[4], argv[5]);
		return 0;
	}

	auto *measure = choose<void (*)(const Job &, size_t)>(
		argv[1], { { "lookup", lookup }, { "update", update }, { "grow", grow } });
	auto *make = choose<MakeTable *>(argv[4], { { "pass", make_passes },
						    { "text", make_texts },
						    { "set", make_set },
						    { "libpcap", make_libpcap },
						    { "acl", make_acl },
						    { "acl-ends", make_acl_ends } });

	measure({ make, kind, size, unsigned(std::stoul(argv[5])) }, std::stoul(argv[6]));
	return 0;
} catch (const std::exception &error) {
	errx(1, "%s", error.what());
}
