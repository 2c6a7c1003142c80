# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The kernel's filter for live capture. One test counts the programs that it loads.

TEST_LDFLAGS_gate_edits := -Wl,--wrap=npf_sys_load
