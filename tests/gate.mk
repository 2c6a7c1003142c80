# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The kernel's filter for live capture. One test watches the calls that it makes.

TEST_LDFLAGS_gate_edits := -Wl,--wrap=npf_sys_load,--wrap=npf_sys_map,--wrap=npf_sys_update,--wrap=npf_store_open
