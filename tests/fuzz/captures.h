/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* For the targets of the capture formats. */
#ifndef TESTS_FUZZ_CAPTURES_H
#define TESTS_FUZZ_CAPTURES_H

#include "tests/fuzz/fuzz.h"

/*
 * A byte of choices, and a capture. Read in blocks and mapped, it gives the same packets and the
 * same end. Unless a writer refuses them, they come back from its output too.
 */
void check_capture(struct input input);

/* With each choice. */
void seed_capture(const uint8_t *bytes, size_t size);

#endif
