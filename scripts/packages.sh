#!/bin/sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Install, or only name, the packages of packages.txt that this system lacks.
set -eu

usage() {
	echo "usage: $0 install|report GROUP..." >&2
	exit 2
}

# Print the packages of the given groups, each once.
needed() {
	list=$(dirname "$0")/packages.txt
	names=
	for group; do
		found=$(sed -n "s/^${group}[[:space:]]//p" "$list")
		if [ -z "$found" ]; then
			echo "$0: $list has no group '$group'" >&2
			exit 2
		fi
		names="$names $found"
	done
	echo "$names" | xargs -n 1 | sort -u | xargs
}

installed() {
	dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

apt_get() {
	# wireshark-common would stop to ask who may capture.
	set -- env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@"
	if [ "$(id -u)" -eq 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		echo "$0: there is no sudo; as root, run: apt-get install$missing" >&2
		exit 1
	fi
}

[ $# -ge 2 ] || usage
action=$1
shift
[ "$action" = install ] || [ "$action" = report ] || usage
packages=$(needed "$@")

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
	echo "This system has no apt. It needs its own equivalents of: $packages" >&2
	exit 0
fi

missing=
for package in $packages; do
	installed "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

# A report is no failure: the tools may have come from elsewhere.
if [ "$action" = report ]; then
	echo "Not installed:$missing. Install them with apt-get, or in a checkout with 'make run'." >&2
	exit 0
fi

echo "Installing with apt-get:$missing" >&2
# One unreachable third-party source fails the update, though the lists we need have arrived.
apt_get update || true
# shellcheck disable=SC2086 # one word per package
apt_get install -y --no-install-recommends $missing
