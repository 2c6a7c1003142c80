#!/bin/sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# In the guest: run each test in a network namespace of its own, with npf.ko freshly loaded.
# Unloading it afterwards fails if it is still held, and warns if it has leaked.
set -u

[ -n "${KERNEL_FOLDER-}" ] || { echo "$0: this runs only in guest.sh's guest" >&2; exit 2; }
status=0

# In cmocka's words, which scripts/tally.py adds up.
report() {
	echo "[  $1  ] 1 test(s): $2"
	[ "$1" = PASSED ] || status=1
}

for test; do
	started=$(date +%s)
	insmod "$MODULES/npf.ko" || exit 1
	if unshare -n "$test"; then
		case $test in *.sh) report PASSED "$test" ;; esac
	else
		report FAILED "$test"
	fi
	rmmod npf || { report FAILED "unloading after $test"; exit 1; }
	echo "$test took $(($(date +%s) - started)) s"
done
exit $status
