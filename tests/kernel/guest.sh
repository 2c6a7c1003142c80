#!/bin/sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Run a command as root in QEMU, on a kernel from fetch.sh, in the present folder. The guest sees the
# host's files but can write only to /run, and has no network. This fails if the command does, if
# the kernel complains, or after GUEST_SECONDS.
set -eu
PATH=$PATH:/usr/sbin:/sbin

[ $# -ge 2 ] || { echo "usage: $0 KERNEL_FOLDER COMMAND..." >&2; exit 2; }
kernel=$(realpath "$1")
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
mkdir -p "$work/root/bin" "$work/root/modules" "$work/root/host" "$work/result"

make_initrd() {
	cp "$(command -v busybox)" "$work/root/bin/"
	cp "$(dirname "$0")/init.sh" "$work/root/init"
	modprobe -d "$kernel" -S "$(cat "$kernel/release")" -a --show-depends \
		virtio_pci 9pnet_virtio 9p veth |
		awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' |
		while read -r number module; do
			xz -dcf "$module" >"$work/root/modules/$number.ko"
		done
	(cd "$work/root" && find . | cpio -o -H newc --quiet) >"$work/initrd"
}

quoted() {
	for word; do
		printf "'%s' " "$(printf %s "$word" | sed "s/'/'\\\\''/g")"
	done
}

make_initrd
cat >"$work/result/command" <<END
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run KERNEL_FOLDER=$(quoted "$kernel")
cd $(quoted "$PWD") && $(quoted "$@") </dev/null >/dev/ttyS1 2>&1
echo \$? >/run/result/status
echo o >/proc/sysrq-trigger
read -r never </dev/ttyS1
END

# The first serial port is the kernel's, and the second the command's.
debug=${GUEST_DEBUG-slub_debug=FZP page_poison=1}
{
	timeout --foreground "${GUEST_SECONDS:-1200}" qemu-system-x86_64 -accel tcg -cpu max,la57=off \
		-smp 2 -m 1G -nodefaults -display none -no-reboot \
		-serial "file:$work/console" -serial stdio \
		-kernel "$kernel/vmlinux" -initrd "$work/initrd" \
		-append "console=ttyS0 loglevel=5 panic=-1 oops=panic ipv6.disable_ipv6=1 mitigations=off \
			cryptomgr.notests nosoftlockup rcupdate.rcu_cpu_stall_suppress=1 no_timer_check \
			sysrq_always_enabled maxcpus=1 $debug" \
		-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
		-virtfs "local,path=$work/result,mount_tag=result,security_model=none" </dev/null ||
		echo "QEMU failed, or ran out of time"
} | stdbuf -oL tr -d '\r'

if [ ! -s "$work/result/status" ] ||
	grep -Eq 'BUG|WARNING|Oops|Kernel panic|Call Trace|waiting for .* to become free' \
		"$work/console"; then
	cat "$work/console"
	echo "The guest's kernel has complained, or the command never ended."
	exit 1
fi
exit "$(cat "$work/result/status")"
