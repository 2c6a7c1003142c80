// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the device refuses, and whom. */
#include "tests/kernel/support/session.h"
#include "tests/unit/live_check.h"
#include "vm/tree.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define NOBODY 65534

static int wire;
static struct session inherited;

/* The result of `fn` for an unprivileged user, in these new namespaces. */
static int as_nobody(int (*fn)(void), int namespaces)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(setuid(NOBODY) || unshare(namespaces) ? 255 : -fn());
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return -WEXITSTATUS(status);
}

static int open_device(void)
{
	return open(NPF_KMOD_DEVICE, O_RDWR) < 0 ? -errno : 0;
}

static int open_live(void)
{
	struct npf_live_opts opts = usual((struct npf_live_opts){ .source = "kmod" });
	struct npf_live *live;
	int err = npf_live_open(&opts, &live, &diag);

	return strstr(diag.message, "CAP_NET_RAW") ? err : 0;
}

static int attach_inherited(void)
{
	return call(inherited.fd, NPF_KMOD_ATTACH, &(struct npf_kmod_attach){ 0 });
}

static int start_inherited(void)
{
	return call(inherited.fd, NPF_KMOD_START, NULL);
}

static void an_unprivileged_user_is_refused(void **state)
{
	(void)state;
	assert_int_equal(as_nobody(open_device, 0), -EPERM);
	assert_int_equal(as_nobody(open_live, 0), -EPERM);
	assert_int_equal(as_nobody(open_device, CLONE_NEWUSER | CLONE_NEWNET), -EPERM);
	set_parameter("user_namespaces", 1);
	assert_int_equal(as_nobody(open_device, CLONE_NEWUSER | CLONE_NEWNET), 0);
	assert_int_equal(as_nobody(open_device, CLONE_NEWUSER), -EPERM);

	inherited = session_open((struct npf_kmod_setup){ 0 });
	assert_int_equal(as_nobody(attach_inherited, 0), -EPERM);
	assert_int_equal(as_nobody(attach_inherited, CLONE_NEWUSER | CLONE_NEWNET), -EPERM);
	assert_int_equal(session_attach(&inherited, "vb"), 0);
	assert_int_equal(as_nobody(start_inherited, 0), 0);
	session_close(&inherited);
	set_parameter("user_namespaces", 0);
}

static void all_interfaces_are_those_of_one_namespace(void **state)
{
	int home = open("/proc/self/ns/net", O_RDONLY);
	struct session here = session_start((struct npf_kmod_setup){ 0 }), away;

	(void)state;
	assert_int_equal(unshare(CLONE_NEWNET), 0);
	away = session_open((struct npf_kmod_setup){ 0 });
	assert_int_equal(setns(home, CLONE_NEWNET), 0);
	assert_int_equal(session_attach(&away, "vb"), -ENODEV);
	assert_int_equal(call(away.fd, NPF_KMOD_ATTACH, &(struct npf_kmod_attach){ 0 }), 0);
	assert_int_equal(call(away.fd, NPF_KMOD_START, NULL), 0);
	send_udp(wire, 1, 7, 0);
	session_await(&here, 1);
	assert_int_equal(session_stats(&away, 0).stored, 0);
	session_close(&here);
	session_close(&away);
	close(home);
}

static void wrong_setups_and_calls_out_of_turn(void **state)
{
	static const struct npf_kmod_setup wrong[] = {
		{ .flags = 1 << 4 },
		{ .linktype = 1 << 16 },
		{ .snaplen = NPF_KMOD_SNAPLEN_MAX + 1, .chunk_size = 1 << 20 },
		{ .snaplen = 16384 - sizeof(struct npf_kmod_record) + 1 },
		{ .queues = NPF_KMOD_QUEUES_MAX + 1 },
		{ .chunks = NPF_KMOD_CHUNKS_MAX + 1 },
		{ .chunk_size = 16384 + 8 },
		{ .chunk_size = 2 * NPF_KMOD_CHUNK_SIZE_MAX },
		{ .flush_ms = NPF_KMOD_FLUSH_MS_MAX + 1 },
		{ .threshold = 101 },
		{ .reserved[2] = 1 },
	};
	struct npf_kmod_setup setup = { NPF_KMOD_VERSION + 1 };
	int fd = open(NPF_KMOD_DEVICE, O_RDWR);
	struct session session;

	(void)state;
	assert_int_equal(call(fd, NPF_KMOD_SETUP, &setup), -EPROTO);
	assert_int_equal(call(fd, NPF_KMOD_SETUP, NULL), -EFAULT);
	assert_int_equal(call(fd, NPF_KMOD_SETUP + (8 << _IOC_SIZESHIFT), &diag), -ENOTTY);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		setup = usual_setup(wrong[i]);
		assert_int_equal(call(fd, NPF_KMOD_SETUP, &setup), -EINVAL);
	}
	setup = usual_setup((struct npf_kmod_setup){ .queues = NPF_KMOD_QUEUES_MAX,
						     .chunks = NPF_KMOD_CHUNKS_MAX,
						     .chunk_size = NPF_KMOD_CHUNK_SIZE_MAX });
	assert_int_equal(call(fd, NPF_KMOD_SETUP, &setup), -ENOMEM);
	assert_int_equal(call(fd, NPF_KMOD_START, NULL), -EBADFD);
	assert_true(mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED);
	setup = usual_setup((struct npf_kmod_setup){ .chunks = 256, .chunk_size = 1 << 24 });
	assert_int_equal(call(fd, NPF_KMOD_SETUP, &setup), 0);
	assert_int_equal(call(fd, NPF_KMOD_ATTACH, &(struct npf_kmod_attach){ 0 }), 0);
	assert_int_equal(call(fd, NPF_KMOD_ALLOCATE, NULL), -ENOMEM);
	assert_int_equal(call(fd, NPF_KMOD_START, NULL), -EBADFD);
	assert_true(mmap(NULL, 1ull << 32, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED);
	assert_int_equal(errno, EBADFD);
	close(fd);

	session = session_open((struct npf_kmod_setup){ 0 });
	fd = session.fd;
	assert_int_equal(call(fd, NPF_KMOD_SETUP, &session.setup), -EBUSY);
	assert_int_equal(call(fd, NPF_KMOD_ALLOCATE, NULL), -EBUSY);
	assert_true(mmap(NULL, session.size, PROT_EXEC, MAP_SHARED, fd, 0) == MAP_FAILED);
	assert_int_equal(mprotect(session.map, session.size, PROT_EXEC), -1);
	assert_true(mmap(NULL, 2 * session.size, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED);
	assert_true(mmap(NULL, session.size, PROT_READ, MAP_SHARED, fd, 4096) == MAP_FAILED);
	assert_int_equal(call(fd, NPF_KMOD_START, NULL), -EINVAL);
	assert_int_equal(session_attach(&session, "lo"), -ENETDOWN);
	assert_int_equal(session_attach(&session, "vb"), 0);
	assert_int_equal(session_attach(&session, "vb"), -EEXIST);
	assert_int_equal(call(fd, NPF_KMOD_START, NULL), 0);
	assert_int_equal(call(fd, NPF_KMOD_START, NULL), -EBUSY);
	assert_int_equal(session_attach(&session, "va"), -EBUSY);
	session_close(&session);
}

static void only_a_captured_chunk_is_recycled(void **state)
{
	struct session session = session_start((struct npf_kmod_setup){ 0 });
	struct npf_kmod_chunk chunk;

	(void)state;
	send_udp(wire, 1, 7, 0);
	session_await(&session, 1);
	for (uint32_t id = 0; id < 6; id++)
		assert_int_equal(session_recycle(&session, id < 5 ? id : ~0u), -EINVAL);
	assert_true(session_take(&session, 0, &chunk));
	assert_int_equal(session_recycle(&session, chunk.id), 0);
	assert_int_equal(session_recycle(&session, chunk.id), -EINVAL);
	assert_int_equal(session_stats(&session, 0).used, 0);
	session_close(&session);
}

static void the_mapping_starts_clean_and_is_never_believed(void **state)
{
	struct session session = session_start((struct npf_kmod_setup){ 0 });
	const struct npf_kmod_record *record;
	uint8_t frame[VETH_UDP_SIZE + 4] = { 0 };
	struct npf_kmod_chunk chunk;

	(void)state;
	for (size_t i = 0; i < session.size; i++)
		assert_int_equal(session.map[i], 0);
	for (uint32_t i = 0; i < 2; i++) {
		memset(session.map, 0xff, session.size);
		send_udp(wire, 1, 7, i);
		session_await(&session, i + 1);
	}
	assert_true(session_take(&session, 0, &chunk));
	assert_int_equal(chunk.records, 2);
	assert_int_equal(chunk.size, 2 * NPF_KMOD_RECORD_SIZE(VETH_UDP_SIZE));
	record = (const void *)((const char *)first_record(&session, &chunk) + chunk.size / 2);
	veth_udp(frame, VETH_UDP_SIZE, 1, 0xffff, 7, 1);
	assert_int_equal(record->caplen, VETH_UDP_SIZE);
	assert_int_equal(record->ifindex, if_nametoindex("vb"));
	assert_memory_equal(record + 1, frame, sizeof(frame));
	session_close(&session);
}

static void each_cpu_fills_its_own_pool(void **state)
{
	struct session session =
		session_start((struct npf_kmod_setup){ .flags = NPF_KMOD_BY_CPU, .queues = 2 });

	(void)state;
	for (uint32_t i = 0; i < 9; i++) {
		stay_on_cpu(i % 3 == 1);
		send_udp(wire, 1, 7, i);
	}
	session_await(&session, 9);
	assert_int_equal(session_stats(&session, 0).stored, 6);
	assert_int_equal(session_stats(&session, 1).stored, 3);
	session_close(&session);
}

static int edit(const struct session *session, uint32_t flags, const void *steps, size_t size)
{
	return call(session->fd, NPF_KMOD_EDIT,
		    &(struct npf_kmod_edit){ 0, flags, (uintptr_t)steps, size });
}

static int put(const struct session *session, uint32_t flags, const struct npf_insn *insns,
	       uint32_t count)
{
	size_t size = sizeof(struct npf_kmod_rule) + count * sizeof(*insns);
	struct npf_kmod_step *step = calloc(1, sizeof(*step) + size);
	struct npf_kmod_rule *rule = (void *)(step + 1);
	int err;

	*step = (struct npf_kmod_step){ NPF_KMOD_RULE_PUT, size };
	rule->insns = count;
	memcpy(rule + 1, insns, count * sizeof(*insns));
	err = edit(session, flags, step, sizeof(*step) + size);
	free(step);
	return err;
}

static bool keeps(const struct session *session)
{
	struct npf_kmod_stats before = session_stats(session, 0);

	send_udp(wire, 1, 7, 0);
	session_await(session, before.filtered + before.stored + 1);
	return session_stats(session, 0).stored > before.stored;
}

static void a_batch_shows_only_when_it_is_whole(void **state)
{
	static const struct npf_insn yes = { NPF_INSN_PASS }, no = { NPF_INSN_ANY };
	static const struct npf_kmod_step unknown = { NPF_KMOD_RULE_DELETE, 0, { 5 } };
	struct session session = session_start((struct npf_kmod_setup){ 0 });

	(void)state;
	assert_int_equal(put(&session, 0, &no, 1), -ENOENT);
	assert_int_equal(put(&session, NPF_KMOD_EDIT_FRESH | NPF_KMOD_EDIT_MORE, &no, 1), 0);
	assert_true(keeps(&session));
	assert_int_equal(edit(&session, 0, NULL, 0), 0);
	assert_false(keeps(&session));
	for (int i = 0; i < 2; i++) {
		assert_int_equal(put(&session, NPF_KMOD_EDIT_MORE, &yes, 1), 0);
		assert_false(keeps(&session));
		if (i)
			assert_int_equal(edit(&session, NPF_KMOD_EDIT_ABORT, NULL, 0), 0);
		else
			assert_int_equal(edit(&session, 0, &unknown, sizeof(unknown)), -ENOENT);
		assert_int_equal(edit(&session, 0, NULL, 0), 0);
		assert_false(keeps(&session));
	}
	assert_int_equal(put(&session, 0, &yes, 1), 0);
	assert_true(keeps(&session));
	session_close(&session);
}

static void a_record_is_cut_where_the_filter_ends(void **state)
{
	static const struct npf_insn far = { NPF_INSN_EQ, .count = 1, .offset = 52 };
	static const struct npf_insn near = { NPF_INSN_EQ, .count = 1, .offset = 1 };
	struct session session = session_start((struct npf_kmod_setup){ .cut = 20 });
	struct npf_kmod_chunk chunk;

	(void)state;
	for (int i = 0; i < 2; i++) {
		assert_int_equal(put(&session, NPF_KMOD_EDIT_FRESH, i ? &near : &far, 1), 0);
		assert_true(keeps(&session));
		assert_true(session_take(&session, 0, &chunk));
		assert_int_equal(first_record(&session, &chunk)->caplen, i ? 20 : 53);
		assert_int_equal(first_record(&session, &chunk)->len, VETH_UDP_SIZE);
	}
	session_close(&session);
}

static void wrong_instructions_and_limits(void **state)
{
	static const struct npf_insn wrong[] = {
		{ NPF_INSN_END },
		{ NPF_INSN_EQ, NPF_MODE_END },
		{ NPF_INSN_EQ, .count = 8, .log_width = 2 },
		{ NPF_INSN_EQ, NPF_MODE_BASE, .param[NPF_ANCHOR] = NPF_BASES },
		{ NPF_INSN_SET },
		{ NPF_INSN_CALC },
		{ NPF_INSN_PASS, .param = { 1 } },
		{ NPF_INSN_PASS, .param = { ~0u } },
		{ NPF_INSN_JUMP },
		{ NPF_INSN_TERM },
	};
	struct npf_insn *insns = calloc(NPF_KMOD_WORK_MAX + 1, sizeof(*insns));
	struct session session = session_start((struct npf_kmod_setup){ 0 });
	const uint32_t fresh = NPF_KMOD_EDIT_FRESH;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(put(&session, fresh, &wrong[i], 1), -EINVAL);
	assert_int_equal(edit(&session, fresh, insns, NPF_KMOD_EDIT_SIZE_MAX + 8), -E2BIG);
	assert_int_equal(edit(&session, fresh, NULL, 24), -EFAULT);
	for (uint32_t over = 0; over < 2; over++) {
		insns[0] = (struct npf_insn){ NPF_INSN_ANY,
					      .param = { NPF_KMOD_WORK_MAX - 1 + over } };
		assert_int_equal(put(&session, fresh, insns, NPF_KMOD_WORK_MAX + over),
				 over ? -E2BIG : 0);
	}
	assert_false(keeps(&session));
	for (uint32_t depth = NPF_TREE_DEPTH + 1; depth >= NPF_TREE_DEPTH; depth--) {
		for (uint32_t i = 0; i < depth; i++)
			insns[i] = (struct npf_insn){ NPF_INSN_PASS, .param = { depth - 1 - i } };
		assert_int_equal(put(&session, fresh, insns, depth),
				 depth > NPF_TREE_DEPTH ? -E2BIG : 0);
	}
	assert_true(keeps(&session));
	session_close(&session);
	free(insns);
}

static void ranges_may_not_pile_up_in_a_bucket(void **state)
{
	struct {
		struct npf_kmod_step step;
		struct npf_kmod_set set;
	} make = { { NPF_KMOD_SET_NEW, sizeof(make.set) }, { 4 } };
	struct {
		struct npf_kmod_step step;
		struct npf_kmod_range range;
	} add = { { NPF_KMOD_SET_ADD, sizeof(add.range) }, { { 2 }, { 1 } } };
	struct session session = session_open((struct npf_kmod_setup){ 0 });

	(void)state;
	assert_int_equal(edit(&session, NPF_KMOD_EDIT_FRESH, &make, sizeof(make)), 0);
	assert_int_equal(edit(&session, 0, &make, sizeof(make)), -EEXIST);
	assert_int_equal(edit(&session, 0, &add, sizeof(add)), -EINVAL);
	for (uint32_t i = 0; i < 9; i++) {
		add.range = (struct npf_kmod_range){ { 1 }, { 100 + i } };
		assert_int_equal(edit(&session, 0, &add, sizeof(add)), i < 8 ? 0 : -E2BIG);
	}
	session_close(&session);
}

static int set_up(void **state)
{
	(void)state;
	wire = guest_wire();
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_unprivileged_user_is_refused),
		cmocka_unit_test(all_interfaces_are_those_of_one_namespace),
		cmocka_unit_test(wrong_setups_and_calls_out_of_turn),
		cmocka_unit_test(only_a_captured_chunk_is_recycled),
		cmocka_unit_test(the_mapping_starts_clean_and_is_never_believed),
		cmocka_unit_test(each_cpu_fills_its_own_pool),
		cmocka_unit_test(a_batch_shows_only_when_it_is_whole),
		cmocka_unit_test(a_record_is_cut_where_the_filter_ends),
		cmocka_unit_test(wrong_instructions_and_limits),
		cmocka_unit_test(ranges_may_not_pile_up_in_a_bucket),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
