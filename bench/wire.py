# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""A network namespace of the benchmark's own, with quiet veth pairs."""

import ctypes
import os
import sys
import time

from harness import run

CLONE_NEWNET = 0x40000000
PAIRS = (("va", "vb"), ("vc", "vd"))
ENDS = [end for pair in PAIRS for end in pair]


def lay_wire() -> None:
    """Move this process, and so its children, to the namespace."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        sys.exit(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
    os.environ["PATH"] += ":/usr/sbin"
    for name, peer in PAIRS:
        run(["ip", "link", "add", "name", name, "type", "veth", "peer", "name", peer])
    for setting in (["addrgenmode", "none"], ["up"]):
        for end in ENDS:
            run(["ip", "link", "set", "dev", end, *setting])
    while not all("state UP" in run(["ip", "link", "show", "dev", end]) for end in ENDS):
        time.sleep(0.01)
