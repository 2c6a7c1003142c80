#!/bin/sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Unpack Debian's current kernel of a series, with its headers, into a folder. It installs nothing.
# The folder then has `vmlinuz`, `headers`, `release` and `lib/modules`.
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
ln -sfn "boot/vmlinuz-$release" vmlinuz
echo "$release" >release
