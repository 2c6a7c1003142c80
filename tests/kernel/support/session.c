// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/kernel/support/session.h"

#include "tests/support/veth.h"

#include <fcntl.h>
#include <inttypes.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define PATIENCE_MS 60000

int call(int fd, unsigned long command, void *argument)
{
	int result = ioctl(fd, command, argument);

	return result < 0 ? -errno : result;
}

struct npf_kmod_setup usual_setup(struct npf_kmod_setup setup)
{
	setup.version = NPF_KMOD_VERSION;
	setup.linktype = setup.linktype ? setup.linktype : NPF_LINK_ETHERNET;
	setup.snaplen = setup.snaplen ? setup.snaplen : 4000;
	setup.queues = setup.queues ? setup.queues : 1;
	setup.chunks = setup.chunks ? setup.chunks : 4;
	setup.chunk_size = setup.chunk_size ? setup.chunk_size : 16384;
	return setup;
}

struct session session_open(struct npf_kmod_setup setup)
{
	struct session session = { open(NPF_KMOD_DEVICE, O_RDWR | O_CLOEXEC), usual_setup(setup) };

	assert_true(session.fd >= 0);
	assert_int_equal(call(session.fd, NPF_KMOD_SETUP, &session.setup), 0);
	assert_int_equal(call(session.fd, NPF_KMOD_ALLOCATE, NULL), 0);
	session.size =
		(size_t)session.setup.queues * session.setup.chunks * session.setup.chunk_size;
	session.map = mmap(NULL, session.size, PROT_READ | PROT_WRITE, MAP_SHARED, session.fd, 0);
	assert_true(session.map != MAP_FAILED);
	return session;
}

int session_attach(const struct session *session, const char *interface)
{
	struct npf_kmod_attach attach = { if_nametoindex(interface) };

	assert_int_not_equal(attach.ifindex, 0);
	return call(session->fd, NPF_KMOD_ATTACH, &attach);
}

struct session session_start(struct npf_kmod_setup setup)
{
	struct session session = session_open(setup);

	assert_int_equal(session_attach(&session, "vb"), 0);
	assert_int_equal(call(session.fd, NPF_KMOD_START, NULL), 0);
	return session;
}

void session_close(struct session *session)
{
	assert_int_equal(munmap(session->map, session->size), 0);
	assert_int_equal(close(session->fd), 0);
}

bool session_take(const struct session *session, uint32_t queue, struct npf_kmod_chunk *chunk)
{
	struct npf_kmod_capture capture = { queue, NPF_KMOD_FLUSH, 1 };
	int err = call(session->fd, NPF_KMOD_CAPTURE, &capture);

	*chunk = capture.chunks[0];
	if (err == -EAGAIN)
		return false;
	assert_int_equal(err, 0);
	assert_int_equal(capture.count, 1);
	return true;
}

int session_recycle(const struct session *session, uint32_t id)
{
	return call(session->fd, NPF_KMOD_RECYCLE, &(struct npf_kmod_recycle){ 1, .ids = { id } });
}

const struct npf_kmod_record *first_record(const struct session *session,
					   const struct npf_kmod_chunk *chunk)
{
	return (const void *)(session->map + (size_t)chunk->id * session->setup.chunk_size);
}

const struct npf_kmod_record *next_record(const struct npf_kmod_record *record)
{
	return (const void *)((const uint8_t *)record + NPF_KMOD_RECORD_SIZE(record->caplen));
}

struct npf_kmod_stats session_stats(const struct session *session, uint32_t queue)
{
	struct npf_kmod_stats stats = { queue };

	assert_int_equal(call(session->fd, NPF_KMOD_STATS, &stats), 0);
	return stats;
}

void session_await(const struct session *session, uint64_t packets)
{
	uint64_t seen = 0;

	for (int waited = 0; seen < packets && waited < PATIENCE_MS; waited++) {
		if (waited)
			usleep(1000);
		seen = 0;
		for (uint32_t i = 0; i < session->setup.queues; i++) {
			struct npf_kmod_stats stats = session_stats(session, i);

			seen += stats.filtered + stats.stored + stats.dropped;
		}
	}
	assert_int_equal(seen, packets);
}

static int open_parameter(const char *name, int flags)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/sys/module/npf/parameters/%s", name);
	fd = open(path, flags | O_CLOEXEC);
	assert_true(fd >= 0);
	return fd;
}

uint64_t parameter(const char *name)
{
	int fd = open_parameter(name, O_RDONLY);
	char text[32] = "";

	assert_true(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtoull(text, NULL, 10);
}

void set_parameter(const char *name, uint64_t value)
{
	int fd = open_parameter(name, O_WRONLY);

	assert_true(dprintf(fd, "%" PRIu64, value) > 0);
	close(fd);
}

void await_memory(uint64_t bytes)
{
	for (int waited = 0; parameter("memory_used") > bytes && waited < PATIENCE_MS; waited += 10)
		usleep(10000);
	assert_in_range(parameter("memory_used"), 0, bytes);
}

void stay_on_cpu(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	assert_int_equal(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
}

static bool is_running(int fd, struct ifreq request)
{
	assert_int_equal(call(fd, SIOCGIFFLAGS, &request), 0);
	return request.ifr_flags & IFF_RUNNING;
}

int guest_wire(void)
{
	struct ifreq va = { .ifr_name = "va" }, vb = { .ifr_name = "vb", .ifr_flags = IFF_UP };
	int fd;

	stay_on_cpu(0);
	veth_ip("link add name va up type veth peer name vb");
	fd = veth_socket("va");
	assert_int_equal(call(fd, SIOCSIFFLAGS, &vb), 0);
	for (int waited = 0; !is_running(fd, va) || !is_running(fd, vb); waited += 10) {
		assert_true(waited < PATIENCE_MS);
		usleep(10000);
	}
	/* The kernel sets that flag just before it lets frames out, all under the lock that this
	 * takes. */
	assert_int_equal(call(fd, SIOCSIFFLAGS, &vb), 0);
	return fd;
}
