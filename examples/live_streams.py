# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Print how each TCP stream starts, until Ctrl-C: live_streams.py INTERFACE EXPRESSION"""

import signal
import sys

import npfilter


def show(stream: npfilter.Stream, chunk: npfilter.Chunk) -> None:
    ends = f"{stream.src} port {stream.sport} to {stream.dst} port {stream.dport}"
    print(f"{ends}: {chunk.data.splitlines()[0]!r}")


interface, expression = sys.argv[1:]
with npfilter.Tracker(firm_cutoff=True) as tracker:
    # The rest of each stream stays in the kernel.
    tracker.subscribe(expression, protocols="tcp", on_data=show, cutoff=80)
    with npfilter.live(interface, tracker) as capture:
        signal.signal(signal.SIGINT, lambda *_: capture.stop())
        print(f"listening on {interface}", file=sys.stderr)
        tracker.read(capture)

stats = capture.stats()
print(f"{stats.packets} packets, {sum(stats.dropped.values())} dropped", file=sys.stderr)
