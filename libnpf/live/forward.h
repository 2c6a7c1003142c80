/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sending captured packets on, through another interface. */
#ifndef NPF_LIBNPF_LIVE_FORWARD_H
#define NPF_LIBNPF_LIVE_FORWARD_H

#include "libnpf/live/live.h"

/* After the source's open(), if the options name an interface. Close it even if this fails. */
int npf_forwarder_open(struct npf_live *live, struct npf_diag *diag);
void npf_forwarder_close(struct npf_live *live);

/*
 * Pause for an interface that is busy. `pauses` starts at 0 whenever it has taken a packet. Fails
 * with -ETIMEDOUT when the capture has been stopped and the interface stays busy.
 */
int npf_forwarder_pause(const struct npf_live *live, u32 *pauses);

#endif
