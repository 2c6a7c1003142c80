// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The ethtool ioctl, the real ethtool and npfc, against the test driver's interface fdir0. */
#include "tests/support/rig.h"

#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define RULES "--rules /run/fdir.rules"
#define PATIENCE_MS 120000
#define MARKER 0x88b5 /* an EtherType for experiments */

static const struct npf_nic_opts on_fdir0 = { sizeof(on_fdir0), "fdir0" };
static char output[8192];
static int wire;
static FILE *said;

/* Returns the exit status. All that it prints goes to `output`. */
static int shell(const char *command)
{
	char line[1024];
	FILE *from;

	snprintf(line, sizeof(line), "exec 2>&1; %s", command);
	from = popen(line, "r"); /* NOLINT(cert-env33-c) */
	assert_non_null(from);
	output[fread(output, 1, sizeof(output) - 1, from)] = '\0';
	return WEXITSTATUS(pclose(from));
}

static void expect(const char *command, int status, const char *words)
{
	if (shell(command) != status || !strstr(output, words))
		fail_msg("%s: wanted %d and '%s', but got:\n%s", command, status, words, output);
}

static int start(void **state)
{
	struct sockaddr_ll address = { AF_PACKET, htons(ETH_P_ALL) };

	(void)state;
	expect("insmod $DRIVERS/fdir_nic.ko && ip link set fdir0 up && printf '%s\\n' "
	       "'noise: tcp and src net 10.0.0.0/24 and dst portrange 80-81 => drop' 'rest: ip' "
	       ">/run/fdir.rules",
	       0, "");
	wire = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	address.sll_ifindex = (int)if_nametoindex("fdir0");
	return bind(wire, (struct sockaddr *)&address, sizeof(address));
}

static int end(void **state)
{
	(void)state;
	close(wire);
	return shell("rmmod fdir_nic");
}

/* Whether the tape's frame is received. A marker follows it, on the same processor. */
static bool arrives(void)
{
	const uint8_t marker[60] = { [12] = MARKER >> 8, MARKER & 0xff };
	struct pollfd ready = { wire, POLLIN };
	uint8_t frame[2000];
	bool arrived = false;

	assert_true(send(wire, tape_last()->data, tape_last()->caplen, 0) > 0);
	assert_true(send(wire, marker, sizeof(marker), 0) > 0);
	for (;; arrived = true) {
		assert_int_equal(poll(&ready, 1, PATIENCE_MS), 1);
		assert_true(recv(wire, frame, sizeof(frame), 0) >= 14);
		if (!memcmp(frame, marker, 14))
			return arrived;
	}
}

static bool reaches(uint16_t port, uint32_t client)
{
	struct talk talk = talk_to(port, client);

	send_text(&talk, CLIENT, 0, "x");
	return arrives();
}

static void assert_noise_is_dropped(void)
{
	assert_false(reaches(80, 1) || reaches(81, 255));
	assert_true(reaches(82, 1) && reaches(80, 256));
}

/* Returns once the command has said these words on standard error, which stays open. */
static pid_t start_until(const char *command, const char *words)
{
	char line[256] = "";
	int ends[2];
	pid_t pid;

	assert_int_equal(pipe(ends), 0);
	pid = fork();
	if (!pid) {
		dup2(ends[1], STDERR_FILENO);
		execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(127);
	}
	close(ends[1]);
	said = fdopen(ends[0], "r");
	while (!strstr(line, words))
		assert_non_null(fgets(line, sizeof(line), said));
	return pid;
}

static pid_t start_npfc(void)
{
	return start_until("exec $NPFC fdir -i fdir0 " RULES, "1 rule installed");
}

static int stop_npfc(pid_t pid, int signal)
{
	int status;

	kill(pid, signal);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	fclose(said);
	return status;
}

TEST(it_takes_the_capability_and_ntuple)
{
	expect("setpriv --bounding-set -net_admin $NPFC fdir -i fdir0 " RULES, 1, "CAP_NET_ADMIN");
	expect("$NPFC fdir -i fdir0 " RULES, 1, "ntuple is off");
	expect("ethtool -K fdir0 ntuple on", 0, "");
}

TEST(ethtool_takes_the_printed_lines)
{
	expect("$NPFC fdir " RULES " 2>/dev/null | sed s/DEV/fdir0/ | sh -e", 0, "ID 2045");
	assert_noise_is_dropped();
	expect("$NPFC fdir --clear -i fdir0", 0, "0 rules removed");
	assert_noise_is_dropped();
	expect("echo 'a: tcp and dst host 10.0.0.1 => drop' | $NPFC fdir -i fdir0 --rules -", 1,
	       "another mask");
	expect("ethtool -N fdir0 delete 2045", 0, "");
	assert_true(reaches(80, 1));
}

TEST(npfc_leaves_the_port_as_it_was_even_after_a_crash)
{
	pid_t pid;

	expect("ethtool -N fdir0 flow-type tcp4 src-ip 10.0.7.0 m 0.0.0.255 dst-port 80 m 1 "
	       "action -1 loc 0",
	       0, "");
	pid = start_npfc();
	assert_noise_is_dropped();
	expect("ethtool -x fdir0", 0, "6d:5a:6d:5a");
	expect("$NPFC fdir --clear -i fdir0", 1, "still running");
	assert_int_equal(stop_npfc(pid, SIGTERM), 0);
	assert_true(reaches(80, 1));

	stop_npfc(start_npfc(), SIGKILL);
	assert_noise_is_dropped();
	expect("$NPFC fdir --clear -i fdir0", 0, "1 rule removed");
	assert_true(reaches(80, 1));
	assert_false(reaches(80, 0x701));
	expect("ethtool -x fdir0 && ethtool -N fdir0 delete 0", 0, "0b:30:55:7a");
}

TEST(rules_come_back_with_the_link_and_outlast_a_hangup_under_nohup)
{
	pid_t pid = start_until("trap '' HUP; exec $NPFC fdir -i fdir0 " RULES, "1 rule installed");
	socklen_t size = sizeof(int);
	int error;

	kill(pid, SIGHUP);
	expect("ip link set fdir0 down && ip link set fdir0 up", 0, "");
	assert_int_equal(getsockopt(wire, SOL_SOCKET, SO_ERROR, &error, &size), 0);
	for (int waited = 0; reaches(80, 1); waited += 50) {
		assert_true(waited < PATIENCE_MS);
		poll(NULL, 0, 50);
	}
	assert_int_equal(stop_npfc(pid, SIGTERM), 0);
	assert_true(reaches(80, 1));
}

TEST(an_exit_removes_the_rules_of_its_own_process)
{
	struct npf_filter *filter = rig_filter("a: tcp dst port 80 => drop\n");
	struct npf_nic *nic;
	int status;

	fflush(NULL);
	if (!fork())
		exit(npf_nic_offload_filter(filter, &on_fdir0, &nic, NULL) || reaches(80, 1));
	assert_true(wait(&status) > 0 && !status);
	assert_true(reaches(80, 1));

	assert_int_equal(npf_nic_offload_filter(filter, &on_fdir0, &nic, NULL), 0);
	if (!fork())
		exit(0);
	assert_true(wait(&status) > 0 && !status);
	assert_false(reaches(80, 1));
	npf_nic_close(nic);
}

TEST(a_stream_is_dropped_until_its_timeout)
{
	struct npf_nic_stats stats = { sizeof(stats) };
	struct talk talk = talk_to(53, 1);
	struct npf_nic *nic;
	bool arrived;

	rig_start(NULL);
	rig_set(NPF_SETTING_CUTOFF, 0);
	assert_int_equal(npf_nic_offload_tracker(rig.tracker, &on_fdir0, &nic, NULL), 0);
	send_udp(&talk, CLIENT, "x");
	rig_play();
	send_udp(&talk, CLIENT, "x");
	arrived = arrives();
	npf_nic_get_stats(nic, &stats);
	assert_int_equal(stats.installed, 1);
	assert_true(!arrived || stats.expired);
	for (int waited = 0; !stats.expired; waited += 50) {
		assert_true(waited < PATIENCE_MS);
		poll(NULL, 0, 50);
		npf_nic_get_stats(nic, &stats);
	}
	assert_true(arrives());
	npf_nic_close(nic);
}

TEST(a_live_flow_is_dropped_and_marked)
{
	pid_t pid =
		start_until("exec $NPFC flows -i fdir0 -Q in --fdir --format json >/run/fdir.flows",
			    "listening on");
	struct talk talk = talk_to(53, 1);

	send_udp(&talk, CLIENT, "x");
	for (int waited = 0; arrives(); waited += 50) {
		assert_true(waited < PATIENCE_MS);
		poll(NULL, 0, 50);
	}
	assert_int_equal(stop_npfc(pid, SIGINT), 0);
	assert_true(arrives());
	expect("cat /run/fdir.flows", 0, "\"estimated\":1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(it_takes_the_capability_and_ntuple),
		RIG_TEST(ethtool_takes_the_printed_lines),
		RIG_TEST(npfc_leaves_the_port_as_it_was_even_after_a_crash),
		RIG_TEST(rules_come_back_with_the_link_and_outlast_a_hangup_under_nohup),
		RIG_TEST(an_exit_removes_the_rules_of_its_own_process),
		RIG_TEST(a_stream_is_dropped_until_its_timeout),
		RIG_TEST(a_live_flow_is_dropped_and_marked),
	};
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(0, &one);
	sched_setaffinity(0, sizeof(one), &one);
	return cmocka_run_group_tests(tests, start, end);
}
