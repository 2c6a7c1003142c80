/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef NPF_KMOD_STREAM_CLIENT_H
#define NPF_KMOD_STREAM_CLIENT_H

#include <linux/fs.h>

struct npf_session;

/* NPF_KMOD_STREAMS, with the session's lock. The new descriptor keeps its file open. */
long npf_streams_open(struct npf_session *session, struct file *file, void __user *user);

#endif
