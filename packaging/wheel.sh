#!/bin/sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# wheel.sh BUILD VENV DIST: an sdist, and a wheel that carries its libraries and their licences.
set -eu

build=$1
PATH=$2/bin:$PATH
dist=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# setuptools would otherwise leave both in the checkout.
printf '[build]\nbuild_base = %s\n[egg_info]\negg_base = %s\n' "$scratch/build" "$scratch" \
	>"$scratch/setup.cfg"
env -u MAKEFLAGS DIST_EXTRA_CONFIG="$scratch/setup.cfg" NPF_BUILD="$build" \
	python -m build --quiet --no-isolation --sdist --wheel --outdir "$scratch" .
wheel unpack --dest "$scratch/tree" "$scratch"/*.whl
package=$(echo "$scratch"/tree/*/npfilter)
licences=$(echo "$scratch"/tree/*/*.dist-info)/licenses

# auditwheel does not see what is opened by name. It does add what those libraries need.
mkdir "$package/lib"
for name in libbpf.so.1 libhs.so.5; do
	cp "$(${CC:-cc} -print-file-name=$name)" "$package/lib"
done
strip "$package/_native.abi3.so" "$package/bin/npfc"
# shellcheck disable=SC2016 # the dynamic linker expands it
patchelf --set-rpath '$ORIGIN/lib:$ORIGIN/../lib' "$package/_native.abi3.so" "$package/bin/npfc"
for name in libbpf1 libelf1 liblz4-1 liblzma5 liburcu8 libvectorscan5 libzstd1 node-llhttp; do
	cp "/usr/share/doc/$name/copyright" "$licences/$name.txt"
done

rm "$scratch"/*.whl
wheel pack --dest-dir "$scratch" "$scratch"/tree/*
rm -f "$dist"/npfilter-*
auditwheel repair --wheel-dir "$dist" "$scratch"/*.whl
mv "$scratch"/*.tar.gz "$dist"
