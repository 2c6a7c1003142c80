// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/examples.h"

#include "npfc/util.h"

#include <stdio.h>

/* tests/cookbook runs each of them. */
static const struct {
	enum command_bit command;
	const char *purpose, *words;
} examples[] = {
	{ FOR_FILTER, "One line for each DNS packet", "-r in.pcap 'udp port 53'" },
	{ FOR_FILTER, "Write the matches", "-r in.pcap -w out.pcap 'tcp port 443'" },
	{ FOR_FILTER, "Count those of a threat list",
	  "-r in.pcap --count --set bad=feed.txt 'host @bad'" },
	{ FOR_FILTER, "Search a day of a folder, on all cores",
	  "-r archive --since 2023-11-14 --until 2023-11-15 'port 53'" },
	{ FOR_FILTER, "A capture for each rule", "-r in.pcap --rules site.rules --split out" },
	{ FOR_FILTER, "FTP with its data", "-r in.pcap --follow ftp -w ftp.pcap 'tcp port 21'" },
	{ FOR_FILTER, "Watch an interface", "-i eth0 'port 53'" },
	{ FOR_FILTER, "Record an hour a file; SIGHUP reloads the rules",
	  "-i eth0 --rules site.rules -G 3600 -w 'out/%F-%H.pcap'" },
	{ FOR_COMPILE, "See what will run", "compile -y RAW 'net 192.0.2.0/24'" },
	{ FOR_COMPILE, "Classic BPF, as tcpdump lists it", "compile -d 'tcp port 443'" },
	{ FOR_COMPILE, "An eBPF object, with the list in a map",
	  "compile --emit ebpf -o bad.o --set bad=feed.txt 'host @bad'" },
	{ FOR_FLOWS, "A CSV row for each connection", "flows -r in.pcap tcp" },
	{ FOR_FLOWS, "An IPFIX file", "flows -r in.pcap --format ipfix -o flows.ipfix" },
	{ FOR_FLOWS, "A JSON line as each live flow ends", "flows -i eth0 --format json" },
	{ FOR_STREAMS, "A file for each direction", "streams -r in.pcap -o out 'port 80'" },
	{ FOR_STREAMS, "The start of each live stream", "streams -i eth0 -o out --cutoff 10k" },
	{ FOR_GREP, "A row for each match", "grep -r in.pcap -f patterns.txt" },
	{ FOR_GREP, "Count plain words, in either case",
	  "grep -r in.pcap -f patterns.txt --literal --ignore-case --count" },
	{ FOR_GREP, "Search live traffic on four cores",
	  "grep -i eth0 -f patterns.txt --threads 4" },
	{ FOR_HTTP, "A row for each request", "http -r in.pcap" },
	{ FOR_HTTP, "Save the bodies too, decoded", "http -r in.pcap -o bodies" },
	{ FOR_HTTP, "A live log", "http -i eth0 --format json 'port 80'" },
	{ FOR_DNS, "A row for each query and response", "dns -r in.pcap" },
	{ FOR_DNS, "Multicast DNS", "dns -r in.pcap 'port 5353'" },
	{ FOR_DNS, "A live log", "dns -i eth0 --format json" },
	{ FOR_REPORT, "Talkers, ports, sizes and cutoffs", "report -r in.pcap -o in.html" },
	{ FOR_REPORT, "With the hits of each rule",
	  "report -r in.pcap --rules site.rules -o in.html" },
	{ FOR_FDIR, "Print the ethtool commands", "fdir --rules site.rules" },
	{ FOR_FDIR, "Keep the rules in the card until Ctrl-C", "fdir --rules site.rules -i eth0" },
};

void examples_print(enum command_bit command)
{
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		if (examples[i].command == command)
			printf("  # %s\n  npfc %s\n", examples[i].purpose, examples[i].words);
	}
}
