/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Writers with no descriptor of their own, for npfc. This is neither installed nor exported. */
#ifndef NPF_PRIVATE_HOLD_H
#define NPF_PRIVATE_HOLD_H

#include <npf/capture.h>

enum {
	/* Ignore the descriptor, and keep the output in memory. Closing drops what is held. */
	NPF_WRITE_HOLD = 1 << 30,
};

/*
 * Write what is held to its place in a regular file, which starts with the capture and is open
 * without O_APPEND, and free that memory. So any number of writers can share one descriptor.
 */
int npf_writer_drain(struct npf_writer *writer, int fd, struct npf_diag *diag);

#endif
