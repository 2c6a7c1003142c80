/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The program's pcap_t is always libpcap's own. While NPF captures for it, it stays unactivated and
 * a struct handle stands beside it. So its error text and options need no copy, and libpcap can
 * take it back at any time.
 *
 * As in libpcap, a handle belongs to one thread at a time, but for pcap_breakloop().
 */
#ifndef NPF_PRELOAD_HANDLE_H
#define NPF_PRELOAD_HANDLE_H

#include "preload/real.h"

#include <npf/npf.h>

#include <net/if.h>
#include <stdatomic.h>
#include <stdbool.h>

/* How many of a handle's latest expressions are remembered. */
#define COMPILED_MAX 16

struct program {
	struct bpf_program code;
	char *text; /* or NULL */
};

struct handle {
	pcap_t *pcap;
	char device[IF_NAMESIZE];
	int snaplen, timeout, buffer_size, dlt;
	pcap_direction_t direction;
	bool promiscuous, immediate, nonblock, nano;
	/* Options that only libpcap has. */
	bool rfmon, protocol, adapter_time;

	struct npf_live *_Atomic live; /* NULL while the calls are libpcap's */
	struct npf_live *retired;      /* a callback may still be reading its packet */
	struct npf_filter *filter, *retired_filter;
	bool inherited; /* `live` is the parent's, whose threads are not in this process */
	pcap_t *dead;	/* of the same link type, snapshot length and precision */
	int poll_fd;	/* epoll, over the capture's descriptor and `wake_fd` */
	int wake_fd, send_fd;

	struct program compiled[COMPILED_MAX], installed;
	unsigned int compilations;
	bool cuts; /* the installed program may keep less than the snapshot length */

	const struct npf_batch *batch;
	uint64_t unread; /* a mask */
	struct pcap_pkthdr header;
	bool watched; /* the program has `poll_fd` */
	bool woken;   /* `wake_fd` is readable on behalf of `unread` */
	atomic_bool broken;
	struct pcap_stat earlier, counted; /* by captures that have ended; when last asked */
};

struct handle *handle_new(pcap_t *pcap);
void handle_free(struct handle *handle);

/* A signal handler may call these two. The second finds only a handle for which NPF captures. */
struct handle *handle_find(const pcap_t *pcap);
struct handle *handle_active(const pcap_t *pcap);

/* Set the text of pcap_geterr(), and return PCAP_ERROR. */
int handle_fail(struct handle *handle, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* A line on standard error, if NPF_PCAP_VERBOSE asks for it. */
void handle_say(const struct handle *handle, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/*
 * Start a capture with the handle's settings, in place of any that it has. Returns a negative errno
 * and sets the error text on failure, which leaves the old capture alone.
 */
int capture_open(struct handle *handle);
void capture_close(struct handle *handle);

/* After fork(), give the child a capture of its own. Returns 0 or PCAP_ERROR. */
int capture_own(struct handle *handle);
void capture_forked(struct handle *handle);

/* Let libpcap capture from now on. Returns 0 or PCAP_ERROR. */
int capture_hand_back(struct handle *handle, const char *reason);
void capture_free_retired(struct handle *handle);

/* Bring `counted` up to date. */
void capture_count(struct handle *handle);

/* NPF_PCAP_SOURCE, or NULL. */
const char *capture_source(void);

/* Set while this thread is in libnpf, whose locks a signal handler must not wait for. */
extern _Thread_local atomic_bool in_library;

uint32_t linktype_of(int dlt);
int dlt_of(uint32_t linktype);

int program_filter(const struct program *program, int dlt, struct npf_filter **filter);
void program_free(struct program *program);

/* Install the handle's program on libpcap's capture. */
int program_hand_back(struct handle *handle);

#endif
