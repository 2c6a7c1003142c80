/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Waiting for what another thread, or the kernel, is about to do. */
#ifndef TESTS_SUPPORT_AWAIT_H
#define TESTS_SUPPORT_AWAIT_H

#include "tests/support/test.h"

#include <unistd.h>

/* Only a hang takes this long. */
#define PATIENCE_MS 60000

#define AWAIT(condition)                                   \
	for (int waited = 0; !(condition); waited++) {     \
		if (waited == PATIENCE_MS)                 \
			fail_msg("never: %s", #condition); \
		usleep(1000);                              \
	}

#endif
