# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""For test_python.sh: packets, edits and streams with source="kmod", from `va` to `vb`."""

import os
import signal
import socket
import struct
import threading
import time
import warnings

import npfilter

SYN, ACK = 0x02, 0x10


def segment(port, seq=0, flags=ACK, data=b""):
    ip = struct.pack(">BxH4xBBxx", 0x45, 40 + len(data), 64, 6) + bytes((10, 0, 0, 1, 10, 0, 0, 2))
    tcp = struct.pack(">HHI4xBB6x", 40000, port, seq, 0x50, flags)
    return bytes(12) + b"\x08\x00" + ip + tcp + data


def await_link(wire):
    """Until the kernel has readied the pair, it drops what is sent."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as far:
        far.bind(("vb", 0x88B5))
        far.settimeout(0.1)
        while True:
            wire.send(bytes(12) + b"\x88\xb5" + bytes(46))
            try:
                return far.recv(64)
            except TimeoutError:
                continue


def the_kernel_follows_edits(wire):
    rules = npfilter.Filter("tcp dst port @open", sets={"open": [80]})
    with npfilter.live("vb", rules, source="kmod", pool_size=1 << 20) as capture:
        assert capture.offload == "kmod"
        wire.send(segment(81, 1))
        wire.send(segment(80, 2))
        assert next(capture).data == segment(80, 2)
        rules.sets["open"].add(81)
        wire.send(segment(81, 3))
        assert next(capture).data == segment(81, 3)
        stats = capture.stats()
        assert (stats.packets, stats.kernel_filtered) == (3, 1), stats


def the_kernel_reassembles(wire, workers):
    chunks, opened = [], threading.Event()
    with npfilter.Tracker(workers=workers) as tracker:
        tracker.subscribe(
            "tcp port 80",
            on_open=lambda stream: opened.set(),
            on_data=lambda stream, chunk: chunks.append(bytes(chunk.data)),
        )
        with npfilter.live("vb", tracker, source="kmod", pool_size=1 << 20) as capture:

            def talk():
                while not opened.wait(0.1):
                    wire.send(segment(80, 0, SYN))
                wire.send(segment(80, 4, data=b"def"))
                wire.send(segment(80, 1, data=b"abc"))
                # The kernel may put off receiving, but keeps the order.
                wire.send(segment(81, 1, data=b"unwanted"))
                while not capture.stats().kernel_filtered:
                    time.sleep(0.01)
                capture.stop()

            talker = threading.Thread(target=talk)
            talker.start()
            tracker.read(capture)
            talker.join()
            assert capture.stats().kernel_filtered == 1, capture.stats()
            assert capture.stats().chunks == 0
    assert b"".join(chunks) == b"abcdef", chunks


def main():
    signal.alarm(300)
    warnings.simplefilter("error")
    # Frames that are sent from one CPU arrive in order.
    os.sched_setaffinity(0, {0})
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("va", 0))
        await_link(wire)
        the_kernel_follows_edits(wire)
        the_kernel_reassembles(wire, workers=0)
        the_kernel_reassembles(wire, workers=2)


main()
