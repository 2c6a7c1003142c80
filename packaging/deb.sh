#!/bin/sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# deb.sh VERSION DIST: build the Debian packages, in a copy of the tree.
set -eu

version=$1
dist=$2
maintainer="${DEBFULLNAME:-NPF} <${DEBEMAIL:-root@localhost}>"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir -p "$scratch/npf" "$dist"
tar -c --anchored --exclude=./.git --exclude=./build . | tar -x -C "$scratch/npf"
cd "$scratch/npf"
cp -r packaging/debian debian
{
	printf 'Source: npf\nMaintainer: %s\n' "$maintainer"
	cat packaging/debian/control
} >debian/control
printf 'npf (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' \
	"$version" "$version" "$maintainer" "$(date -R)" >debian/changelog
cat LICENSE LICENSES/MIT.txt >debian/copyright
printf '\nThe GPL is in /usr/share/common-licenses/GPL-2.\n\nnpfc and libnpf contain llhttp:\n\n' \
	>>debian/copyright
cat /usr/share/doc/node-llhttp/copyright >>debian/copyright

env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign --no-pre-clean
rm -f "$dist"/*.deb
mv ../*.deb "$dist"
