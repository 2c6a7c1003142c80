# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The guest's test driver is the model that the unit tests use. This file comes after kernel.mk.
GUEST_DRIVERS += tests/support/i82599.h
