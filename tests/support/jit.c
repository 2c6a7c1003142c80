// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/jit.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Only a hang takes this long. */
#define PATIENCE_SECONDS 120
/* Room for the longest packet, and a whole number of pages. */
#define ROOM (1ul << 17)

struct packets packets_guarded(const struct packets *packets)
{
	struct packets copy = *packets;
	uint8_t *area = mmap(NULL, (2ul * copy.count + 1) * ROOM, PROT_NONE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	copy.at = calloc(copy.count + 1, sizeof(*copy.at));
	assert_true(area != MAP_FAILED && copy.at);
	for (uint32_t i = 0; i < copy.count; i++) {
		uint8_t *room = area + (2ul * i + 1) * ROOM;
		struct packet *packet = &copy.at[i];

		*packet = packets->at[i];
		assert_true(packet->caplen <= ROOM);
		assert_int_equal(mprotect(room, ROOM, PROT_READ | PROT_WRITE), 0);
		packet->data = i % 8 == 7 ? room : room + ROOM - packet->caplen;
		if (packet->caplen)
			memcpy(packet->data, packets->at[i].data, packet->caplen);
	}
	copy.at[copy.count].data = area;
	return copy;
}

void packets_unguard(struct packets *guarded)
{
	munmap(guarded->at[guarded->count].data, (2ul * guarded->count + 1) * ROOM);
	free(guarded->at);
}

struct npf_filter *filter_on(const char *engine, uint32_t linktype, uint32_t flags)
{
	struct npf_compile_opts opts = { sizeof(opts), linktype, NPF_FILTER_LINKTYPE | flags,
					 engine };
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter;

	if (npf_filter_new(&opts, &filter, &diag))
		fail_msg("%s", diag.message);
	return filter;
}

const struct npf_native *native_of(struct npf_filter *filter, uint32_t linktype)
{
	return npf_acquire(&npf_target_for(filter, linktype)->jit.native);
}

static void match_until(struct npf_filter *filter, bool published)
{
	static const uint8_t frame[64];
	const struct npf_jit_slot *slot = &npf_target_for(filter, NPF_LINK_ETHERNET)->jit;
	struct npf_batch batch = { NPF_BATCH_MAX, NPF_LINK_ETHERNET };
	time_t deadline = time(NULL) + PATIENCE_SECONDS;
	uint64_t matches;

	for (size_t i = 0; i < NPF_BATCH_MAX; i++) {
		batch.data[i] = frame;
		batch.caplen[i] = batch.len[i] = sizeof(frame);
	}
	while (published ? !npf_acquire(&slot->native) : !npf_acquire(&slot->tried)) {
		assert_int_equal(npf_match_batch(filter, &batch, &matches), 0);
		assert_true(time(NULL) < deadline);
		if (npf_acquire(&slot->tried))
			usleep(100);
	}
}

void await_native(struct npf_filter *filter)
{
	match_until(filter, true);
}

void await_compiling(struct npf_filter *filter)
{
	match_until(filter, false);
}
