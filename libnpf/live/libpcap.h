/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* libpcap, loaded on first use, for the devices that only it can open. */
#ifndef NPF_LIBNPF_LIVE_LIBPCAP_H
#define NPF_LIBNPF_LIVE_LIBPCAP_H

#include "vm/port.h"

#include <npf/live.h>

#include <pcap/pcap.h>

/* Not pcap_open_live(), whose inner call of pcap_create() would reach libnpf-pcap.so. */
#define NPF_LIBPCAP_CALLS(X)                \
	X(pcap_activate)                    \
	X(pcap_close)                       \
	X(pcap_create)                      \
	X(pcap_datalink)                    \
	X(pcap_datalink_val_to_name)        \
	X(pcap_findalldevs)                 \
	X(pcap_free_datalinks)              \
	X(pcap_freealldevs)                 \
	X(pcap_get_required_select_timeout) \
	X(pcap_get_selectable_fd)           \
	X(pcap_get_tstamp_precision)        \
	X(pcap_geterr)                      \
	X(pcap_list_datalinks)              \
	X(pcap_next_ex)                     \
	X(pcap_set_buffer_size)             \
	X(pcap_set_datalink)                \
	X(pcap_set_immediate_mode)          \
	X(pcap_set_promisc)                 \
	X(pcap_set_snaplen)                 \
	X(pcap_set_timeout)                 \
	X(pcap_set_tstamp_precision)        \
	X(pcap_setdirection)                \
	X(pcap_setfilter)                   \
	X(pcap_setnonblock)                 \
	X(pcap_stats)                       \
	X(pcap_statustostr)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name */
#define NPF_LIBPCAP_MEMBER(name) __typeof__(name) *name;

extern struct npf_libpcap {
	NPF_LIBPCAP_CALLS(NPF_LIBPCAP_MEMBER)
} npf_libpcap;

/* A handle with no options yet. Without libpcap this fails with -ELIBACC. */
int npf_libpcap_create(const char *device, pcap_t **pcap, struct npf_diag *diag);
int npf_libpcap_activate(pcap_t *pcap, const char *device, struct npf_diag *diag);

/* Fail with the handle's last error. */
int npf_libpcap_fail(pcap_t *pcap, const char *device, int err, struct npf_diag *diag);

u32 npf_libpcap_linktype(int dlt);

/* As npf_live_devices(), for those that are no network interface. Without libpcap there are none.
 */
int npf_libpcap_devices(int (*fn)(void *context, const struct npf_device *device), void *context);

/* As npf_live_linktypes(). */
int npf_libpcap_linktypes(const char *device, u32 *linktypes, size_t room, struct npf_diag *diag);

#endif
