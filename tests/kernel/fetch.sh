#!/bin/sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Unpack Debian's current kernel of a series, with its headers, into a folder. It installs nothing.
# The folder then has `vmlinux`, `headers`, `release` and `lib/modules`.
set -eu
PATH=$PATH:/usr/sbin:/sbin

[ $# -eq 2 ] || { echo "usage: $0 6.1|6.12 FOLDER" >&2; exit 2; }
case $1 in
6.1) flavour=amd64 ;;
*) flavour=$1-amd64 ;;
esac
mkdir -p "$2"
cd "$2"
exec 9>.lock
flock 9
[ ! -e release ] || exit 0

# The packages that one depends on, whose names match a pattern.
depends() {
	apt-cache depends "$1" | sed -n "s/^ *Depends: \($2.*\)/\1/p"
}

# A number in an image's header: see the kernel's x86 boot protocol.
field() {
	od -An -t "u$3" -j "$2" -N "$3" "$1"
}

# An emulated processor would take seconds over this at each boot. The last word is the size.
unpack_image() {
	start=$((($(field "$1" 0x1f1 1) + 1) * 512 + $(field "$1" 0x248 4)))
	tail -c +$((start + 1)) "$1" | head -c $(($(field "$1" 0x24c 4) - 4)) |
		if grep -q ^CONFIG_KERNEL_ZSTD=y boot/config-*; then zstd -dc; else xz -dc; fi
}

image=$(depends "linux-image-$flavour" linux-image-)
[ -n "$image" ] || { echo "$0: apt knows no linux-image-$flavour" >&2; exit 1; }
release=${image#linux-image-}
echo "Fetching Linux $release into $PWD" >&2
# shellcheck disable=SC2046 # one word per package
apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$image" "linux-headers-$release" \
	$(depends "linux-headers-$release" 'linux-\(headers\|kbuild\)-')

# Most of the image is drivers that no guest has.
dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --wildcards --no-wildcards-match-slash \
	--exclude='*/*/*/*/kernel/sound' --exclude='kernel/drivers/[!nv]*' \
	--exclude='kernel/drivers/net/wireless' --exclude='kernel/drivers/net/ethernet'
for package in linux-headers-*.deb linux-kbuild-*.deb; do
	dpkg-deb -x "$package" .
done
rm ./*.deb
[ -d lib/modules ] || { mkdir -p lib && ln -sfn ../usr/lib/modules lib/modules; }
sed -i "s# /usr/src# $PWD/usr/src#" "usr/src/linux-headers-$release/Makefile"
depmod -b . "$release"
ln -sfn "usr/src/linux-headers-$release" headers
unpack_image "boot/vmlinuz-$release" >vmlinux
echo "$release" >release
