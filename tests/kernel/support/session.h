/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* npf.ko by its own calls, without the library. A failure fails the test. */
#ifndef TESTS_KERNEL_SUPPORT_SESSION_H
#define TESTS_KERNEL_SUPPORT_SESSION_H

#include "kmod/uapi.h"
#include "tests/support/test.h"

struct session {
	int fd;
	struct npf_kmod_setup setup;
	uint8_t *map;
	size_t size;
};

/* The result of an ioctl, or its negative errno. */
int call(int fd, unsigned long command, void *argument);

/* Zeros become one queue of 4 chunks of 16 KiB, for Ethernet frames of up to 4,000 bytes. */
struct npf_kmod_setup usual_setup(struct npf_kmod_setup setup);

/* Set up and mapped, with no interface. */
struct session session_open(struct npf_kmod_setup setup);
int session_attach(const struct session *session, const char *interface);
/* Also attached to `vb`, and started. */
struct session session_start(struct npf_kmod_setup setup);
void session_close(struct session *session);

/* Capture a chunk, however young. False if there is none. */
bool session_take(const struct session *session, uint32_t queue, struct npf_kmod_chunk *chunk);
int session_recycle(const struct session *session, uint32_t id);

const struct npf_kmod_record *first_record(const struct session *session,
					   const struct npf_kmod_chunk *chunk);
const struct npf_kmod_record *next_record(const struct npf_kmod_record *record);

struct npf_kmod_stats session_stats(const struct session *session, uint32_t queue);
/* Wait until the session has counted just this many packets. */
void session_await(const struct session *session, uint64_t packets);

/* One of the module's parameters. */
uint64_t parameter(const char *name);
void set_parameter(const char *name, uint64_t value);

/* Wait until the module has no more than this in use. */
void await_memory(uint64_t bytes);

/* Frames that are sent from one CPU arrive in order. */
void stay_on_cpu(int cpu);

/* As veth_pair("va", "vb", 1), with few processes. Stays on CPU 0, and returns a socket on `va`. */
int guest_wire(void);

#endif
