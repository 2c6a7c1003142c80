# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Measure the share of bytes that still reach userspace with a 10 KB cutoff, beside libpcap."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import make_parser, positive, run
from report import print_table
from wire import lay_wire

CUTOFF = 10_240
PACKETS = 400_000
RATE = 100_000
FLOWS = ("100", "5000")
# The engine, and its flush time in milliseconds, where 0 is the default.
CONTESTANTS = {
    "libpcap": ("libpcap", 0),
    "NPF, told by the tracker": ("npf", 0),
    "NPF, told by the tracker, flush 1 ms": ("npf", 1),
    "NPF, firm cutoff": ("firm", 0),
}


def measure(build: Path, trace: Path, repetitions: int) -> list[list[str]]:
    def command(engine: str, flush_ms: int) -> list[str]:
        words = (build / "bench" / "dynamic", "cutoff", engine, trace, CUTOFF, RATE, flush_ms)
        return list(map(str, words))

    least = json.loads(run(command("least", 0)))
    rows = []
    for name, (engine, flush_ms) in CONTESTANTS.items():
        runs = [json.loads(run(command(engine, flush_ms))) for _ in range(repetitions)]
        for one in runs:
            if engine != "libpcap" and not one["dropped"] and one["told"] != least["told"]:
                sys.exit(f"{name}: the flows add up to {one['told']}, not {least['told']}")
        share = median(one["reached"] / one["offered"] for one in runs)
        rows.append([name, f"{share:.1%}", f"{sum(one['dropped'] for one in runs):,}"])
    return [*rows, ["the least possible", f"{least['reached'] / least['offered']:.1%}", ""]]


def main() -> None:
    parser = make_parser(__doc__, (), FLOWS, repetitions=1)
    parser.add_argument("--shrink", type=positive, default=1, help="divide the packets by this")
    options = parser.parse_args()
    packets = PACKETS // options.shrink
    lay_wire()
    print(
        f"\n## Cutoffs in the kernel\n\n{packets:,} packets from mktrace, whose streams' sizes "
        f"have a heavy tail, are sent at {RATE:,} a second. The first {CUTOFF:,} bytes of each "
        "TCP stream are wanted, and both engines get 32 MiB. The least possible is the frames "
        "with such bytes, or a SYN, FIN or RST. Unless packets are lost, NPF's flows must add up "
        "to the packets, bytes and stream bytes that it finds in the file.",
        flush=True,
    )
    for flows in options.only:
        with tempfile.NamedTemporaryFile(dir=options.build / "bench", suffix=".pcap") as trace:
            maker = [options.build / "mktrace", "--packets", str(packets), "--flows", flows]
            subprocess.run(maker, stdout=trace, stderr=subprocess.DEVNULL, check=True)
            print_table(
                f"With {int(flows):,} connections at once.",
                ["Engine", "TCP's bytes that reach userspace", "Packets lost"],
                measure(options.build, Path(trace.name), options.repetitions),
            )


if __name__ == "__main__":
    main()
