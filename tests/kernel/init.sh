#!/bin/busybox sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# shellcheck shell=dash
# The guest's first process. It runs the host's command in the host's tree, which it cannot change.
/bin/busybox --install -s /bin
for module in /modules/*; do
	insmod "$module"
done
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $options,ro,cache=loose host /host
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
# QEMU can leave a CPU running the breakpoint that another put in to patch the kernel's code. Nearly
# all patching is over by now, so the second CPU has waited.
echo 1 >/host/sys/devices/system/cpu/cpu1/online
mount -t devtmpfs dev /host/dev
ln -s /proc/self/fd /host/dev/fd
mount -t tmpfs run /host/run
mkdir /host/run/result
mount -t 9p -o $options result /host/run/result
# Unlike chroot, this leaves the right to make a user namespace.
cd /host && mount --move . / && exec chroot . /bin/sh /run/result/command
