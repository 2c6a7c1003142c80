// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Play a scene of libpcap's calls on `far`, and print what they return. The output must be the same
 * with the preloaded library as without.
 */
#include <net/if.h>
#include <netpacket/packet.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(call) printf("%s = %d\n", #call, (int)(call))

static char error[PCAP_ERRBUF_SIZE];
static u_char frame[100] = { [12] = 8, [14] = 0x45, [23] = 17, [30] = 10, [33] = 255 };
static pcap_t *pcap;

/* Send UDP packets to 10.0.0.255, to ports from `first` on. */
static void send_on(const char *interface, int first, int count)
{
	struct sockaddr_ll to = { AF_PACKET, .sll_ifindex = (int)if_nametoindex(interface) };
	int fd = socket(AF_PACKET, SOCK_RAW, 0);

	for (int i = 0; i < count; i++) {
		frame[37] = first + i;
		if (sendto(fd, frame, sizeof(frame), 0, (struct sockaddr *)&to, sizeof(to)) < 0)
			abort();
	}
	close(fd);
}

static void print(u_char *user, const struct pcap_pkthdr *header, const u_char *data)
{
	(void)user;
	printf("port %d, %u of %u bytes\n", data[37], header->caplen, header->len);
}

static void open_far(void)
{
	pcap = pcap_open_live("far", 1000, 1, 10, error);
	if (!pcap)
		abort();
}

static void set_filter(const char *text, bpf_u_int32 netmask)
{
	struct bpf_program code;

	SHOW(pcap_compile(pcap, &code, text, 1, netmask));
	SHOW(pcap_setfilter(pcap, &code));
	pcap_freecode(&code);
}

static void ask(void)
{
	struct pcap_stat stats = { 0 };
	struct bpf_program code;
	int *list;

	SHOW(pcap_set_snaplen(pcap, 80));
	SHOW(pcap_set_promisc(pcap, 1));
	SHOW(pcap_set_timeout(pcap, 10));
	SHOW(pcap_set_immediate_mode(pcap, 1));
	SHOW(pcap_set_buffer_size(pcap, 1 << 20));
	SHOW(pcap_set_rfmon(pcap, 0));
	SHOW(pcap_set_protocol_linux(pcap, 0));
	SHOW(pcap_set_tstamp_type(pcap, PCAP_TSTAMP_HOST));
	SHOW(pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO));
	SHOW(pcap_get_tstamp_precision(pcap));
	SHOW(pcap_can_set_rfmon(pcap));
	SHOW(pcap_list_tstamp_types(pcap, &list));
	pcap_free_tstamp_types(list);
	SHOW(pcap_datalink(pcap));
	SHOW(pcap_datalink_ext(pcap));
	SHOW(pcap_snapshot(pcap));
	SHOW(pcap_is_swapped(pcap));
	SHOW(pcap_major_version(pcap));
	SHOW(pcap_minor_version(pcap));
	SHOW(pcap_bufsize(pcap) > 0);
	SHOW(pcap_file(pcap) != NULL);
	SHOW(pcap_fileno(pcap) >= 0);
	SHOW(pcap_get_selectable_fd(pcap) >= 0);
	SHOW(pcap_get_required_select_timeout(pcap) != NULL);
	SHOW(pcap_getnonblock(pcap, error));
	SHOW(pcap_stats(pcap, &stats));
	SHOW(pcap_setdirection(pcap, 7));
	SHOW(pcap_set_datalink(pcap, DLT_RAW));
	SHOW(pcap_setnonblock(pcap, 1, error));
	SHOW(pcap_dispatch(pcap, 1, print, NULL));
	SHOW(pcap_compile(pcap, &code, "tcp prot 80", 1, 0));
	puts(pcap_geterr(pcap));
	SHOW(pcap_dump_open(pcap, "no/such/file") != NULL);
	puts(pcap_geterr(pcap));
}

static void queries(void)
{
	int *dlts;

	pcap = pcap_create("far", error);
	ask();
	SHOW(pcap_activate(pcap));
	SHOW(pcap_activate(pcap));
	ask();
	SHOW(pcap_list_datalinks(pcap, &dlts) > 0 && dlts[0] == DLT_EN10MB);
	pcap_free_datalinks(dlts);
	SHOW(pcap_open_live("nowhere", 100, 0, 10, error) != NULL);
	puts(error);
}

static void reading(void)
{
	struct pcap_pkthdr *header, copy;
	struct pcap_stat stats;
	const u_char *data;

	open_far();
	set_filter("udp dst portrange 2-99", 0);
	send_on("near", 0, 12);
	SHOW(pcap_loop(pcap, 3, print, NULL));
	SHOW(pcap_dispatch(pcap, 1, print, NULL));
	SHOW(pcap_next_ex(pcap, &header, &data));
	print(NULL, header, data);
	print(NULL, &copy, pcap_next(pcap, &copy));
	SHOW(labs(copy.ts.tv_sec - time(NULL)) < 600 && copy.ts.tv_usec < 1000000);
	SHOW(pcap_loop(pcap, 4, print, NULL));
	SHOW(pcap_setnonblock(pcap, 1, error));
	SHOW(pcap_getnonblock(pcap, error));
	SHOW(pcap_dispatch(pcap, -1, print, NULL));
	SHOW(pcap_next_ex(pcap, &header, &data));
	SHOW(pcap_stats(pcap, &stats));
	printf("%u received, %u dropped\n", stats.ps_recv, stats.ps_drop);
}

static void read_by_polling(int fd, int count)
{
	struct pollfd readable = { fd, POLLIN };

	while (count > 0 && poll(&readable, 1, 60000) == 1)
		count -= pcap_dispatch(pcap, 1, print, NULL);
	SHOW(count);
}

/* The descriptor outlasts a change of direction, and a filter that NPF leaves to libpcap. */
static void polling(void)
{
	struct pollfd readable = { .events = POLLIN };
	int rounds = 0;

	open_far();
	readable.fd = pcap_get_selectable_fd(pcap);
	pcap_setnonblock(pcap, 1, error);
	send_on("near", 0, 150);
	read_by_polling(readable.fd, 150);
	while (poll(&readable, 1, 0) && rounds++ < 100)
		pcap_dispatch(pcap, 1, print, NULL);
	SHOW(rounds < 100);
	SHOW(pcap_setdirection(pcap, PCAP_D_OUT));
	send_on("near", 1, 1);
	send_on("far", 2, 1);
	read_by_polling(readable.fd, 1);
	set_filter("outbound and port 5", 0);
	/* libpcap runs a new filter itself on the first block, where it cannot tell the direction.
	 */
	do
		send_on("far", 4, 2);
	while (poll(&readable, 1, 60000) == 1 && !pcap_dispatch(pcap, 1, print, NULL));
	SHOW(pcap_getnonblock(pcap, error));
}

static void break_now(int signal)
{
	struct pcap_stat stats;

	(void)signal;
	pcap_stats(pcap, &stats);
	pcap_breakloop(pcap);
}

static void *break_later(void *unused)
{
	usleep(20000);
	pcap_breakloop(pcap);
	return unused;
}

static void print_and_break(u_char *user, const struct pcap_pkthdr *header, const u_char *data)
{
	print(user, header, data);
	pcap_breakloop(pcap);
}

static void breaking(void)
{
	pthread_t thread;

	open_far();
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = break_now }, NULL);
	ualarm(20000, 0);
	SHOW(pcap_loop(pcap, -1, print, NULL));
	pthread_create(&thread, NULL, break_later, NULL);
	SHOW(pcap_loop(pcap, -1, print, NULL));
	pthread_join(thread, NULL);
	pcap_breakloop(pcap);
	SHOW(pcap_dispatch(pcap, -1, print, NULL));
	send_on("near", 0, 3);
	SHOW(pcap_loop(pcap, -1, print_and_break, NULL));
	SHOW(pcap_loop(pcap, 2, print, NULL));
}

static void programs(void)
{
	struct bpf_insn wild = BPF_JUMP(BPF_JMP | BPF_JA, 9, 0, 0);
	struct bpf_program code, invalid = { 1, &wild };

	open_far();
	SHOW(pcap_setfilter(pcap, &invalid));
	pcap_compile(pcap, &code, "udp dst port 5", 1, 0);
	for (u_int i = 0; i < code.bf_len; i++) {
		struct bpf_insn *insn = &code.bf_insns[i];

		if (insn->k == 5 || (BPF_CLASS(insn->code) == BPF_RET && insn->k))
			insn->k = 50;
	}
	SHOW(pcap_setfilter(pcap, &code));
	pcap_freecode(&code);
	send_on("near", 0, 60);
	SHOW(pcap_loop(pcap, 1, print, NULL));
	set_filter("ip broadcast", 0xffffff00);
	send_on("near", 0, 5);
	SHOW(pcap_loop(pcap, 1, print, NULL));
	set_filter("port 3", 0);
	send_on("near", 3, 1);
	SHOW(pcap_loop(pcap, 1, print, NULL));
}

static void injecting(void)
{
	pcap_t *near = pcap_open_live("near", 1000, 0, 10, error);

	open_far();
	SHOW(pcap_inject(pcap, frame, 60));
	SHOW(pcap_sendpacket(pcap, frame, 70));
	SHOW(pcap_inject(pcap, frame, 3));
	SHOW(pcap_loop(near, 2, print, NULL));
	send_on("near", 9, 1);
	SHOW(pcap_loop(pcap, 1, print, NULL));
	pcap_close(near);
}

static void in_child(bool reads)
{
	int status;

	fflush(stdout);
	if (fork()) {
		wait(&status);
		SHOW(status);
		return;
	}
	if (reads) {
		pcap_setnonblock(pcap, 1, error);
		SHOW(pcap_dispatch(pcap, 1, print, NULL));
		send_on("near", 0, 5);
		read_by_polling(pcap_get_selectable_fd(pcap), 1);
		pcap_close(pcap);
	}
	fflush(stdout);
	_exit(0);
}

static void forking(void)
{
	open_far();
	set_filter("port 3", 0);
	in_child(false);
	send_on("near", 0, 5);
	SHOW(pcap_loop(pcap, 1, print, NULL));
	in_child(true);
}

/* In an empty folder there is no table of services, and no library to load. */
static void jailed(void)
{
	struct bpf_program code;

	open_far();
	SHOW(pcap_compile(pcap, &code, "udp port domain", 1, 0));
	SHOW(chroot(".") || setuid(65534));
	SHOW(pcap_setfilter(pcap, &code));
	pcap_freecode(&code);
	fputs("listening on far\n", stderr);
	SHOW(pcap_loop(pcap, 100, print, NULL));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "queries", queries },	  { "reading", reading },   { "polling", polling },
		{ "breaking", breaking }, { "programs", programs }, { "injecting", injecting },
		{ "forking", forking },	  { "jailed", jailed },
	};

	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play();
			pcap_close(pcap);
			return 0;
		}
	}
	return 2;
}
