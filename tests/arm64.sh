#!/bin/sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Unpack Debian's arm64 builds of the libraries that the unit tests need. It installs nothing.
set -eu

[ $# -eq 1 ] || { echo "usage: $0 FOLDER" >&2; exit 2; }
mkdir -p "$1/apt/lists/partial" "$1/apt/archives/partial"
cd "$1"
: >apt/status

# An apt with this system's sources, and with no package installed.
apt_get() {
	apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
		-o Dir::State="$PWD/apt" -o Dir::State::status="$PWD/apt/status" \
		-o Dir::Cache="$PWD/apt" -o APT::Sandbox::User="$(id -un)" "$@"
}

echo "Fetching arm64 libraries into $PWD" >&2
apt_get update
apt_get install --yes --download-only --no-install-recommends libc6-dev liburcu-dev zlib1g-dev \
	libzstd-dev liblz4-dev liblzma-dev libbpf-dev libpcap0.8-dev libvectorscan-dev libcmocka-dev \
	libllvm19
for package in apt/archives/*.deb; do
	dpkg-deb -x "$package" .
done
# LLVM's headers name the processor that it compiles for.
apt_get download llvm-19-dev
dpkg-deb --fsys-tarfile llvm-19-dev_*.deb | tar -x ./usr/include ./usr/lib/llvm-19/include
rm -r apt ./*.deb
find . -type l -lname '/*' -exec sh -c 'ln -sfn "$PWD$(readlink "$1")" "$1"' sh {} \;
