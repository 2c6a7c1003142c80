# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Each test has a network namespace of its own, with a quiet veth pair from `near` to `far`."""

import ctypes
import os
import subprocess

import pytest

CLONE_NEWNET = 0x40000000


@pytest.fixture(autouse=True)
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin")
    # tcpdump does not free all, and in a jail there is no /proc to look for leaks with.
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        pytest.skip(f"cannot make a namespace: {os.strerror(ctypes.get_errno())}")
    script = """
        ip link add near type veth peer name far
        for end in near far; do ip link set $end addrgenmode none; ip link set $end up; done
        for end in near far; do
            until ip link show $end | grep -q 'state UP'; do sleep 0.01; done
        done
    """
    subprocess.run(["sh", "-ec", script], check=True, timeout=60)
