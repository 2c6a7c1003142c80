/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The libpcap that the program would have called. */
#ifndef NPF_PRELOAD_REAL_H
#define NPF_PRELOAD_REAL_H

/* So the library exports just those of libpcap's calls that it defines. */
#pragma GCC visibility push(default)
#include <pcap/pcap.h>
#pragma GCC visibility pop

#define REAL_CALLS(X)                           \
	X(bpf_filter)                           \
	X(bpf_validate)                         \
	X(pcap_activate)                        \
	X(pcap_breakloop)                       \
	X(pcap_bufsize)                         \
	X(pcap_close)                           \
	X(pcap_compile)                         \
	X(pcap_create)                          \
	X(pcap_datalink)                        \
	X(pcap_datalink_ext)                    \
	X(pcap_dispatch)                        \
	X(pcap_dump_fopen)                      \
	X(pcap_dump_open)                       \
	X(pcap_dump_open_append)                \
	X(pcap_fileno)                          \
	X(pcap_freecode)                        \
	X(pcap_get_selectable_fd)               \
	X(pcap_geterr)                          \
	X(pcap_getnonblock)                     \
	X(pcap_inject)                          \
	X(pcap_is_swapped)                      \
	X(pcap_list_datalinks)                  \
	X(pcap_loop)                            \
	X(pcap_major_version)                   \
	X(pcap_minor_version)                   \
	X(pcap_next)                            \
	X(pcap_next_ex)                         \
	X(pcap_open_dead_with_tstamp_precision) \
	X(pcap_open_live)                       \
	X(pcap_sendpacket)                      \
	X(pcap_set_buffer_size)                 \
	X(pcap_set_datalink)                    \
	X(pcap_set_immediate_mode)              \
	X(pcap_set_promisc)                     \
	X(pcap_set_protocol_linux)              \
	X(pcap_set_rfmon)                       \
	X(pcap_set_snaplen)                     \
	X(pcap_set_timeout)                     \
	X(pcap_set_tstamp_precision)            \
	X(pcap_set_tstamp_type)                 \
	X(pcap_setdirection)                    \
	X(pcap_setfilter)                       \
	X(pcap_setnonblock)                     \
	X(pcap_snapshot)                        \
	X(pcap_stats)                           \
	X(pcap_statustostr)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name */
#define REAL_MEMBER(name) __typeof__(name) *name;

struct real {
	REAL_CALLS(REAL_MEMBER)
};

const struct real *real(void);

#endif
