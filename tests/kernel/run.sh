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

# busybox starts far sooner here than programs with many libraries do.
for test; do
	read -r started _ </proc/uptime
	busybox insmod "$MODULES/npf.ko" || exit 1
	if busybox unshare -n "$test"; then
		case $test in *.sh) report PASSED "$test" ;; esac
	else
		report FAILED "$test"
	fi
	busybox rmmod npf || { report FAILED "unloading after $test"; exit 1; }
	read -r ended _ </proc/uptime
	echo "$test took $((${ended%.*} - ${started%.*})) s"
done
exit $status
