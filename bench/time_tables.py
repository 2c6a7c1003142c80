# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Time the way from a capture to a pandas data frame of flows, with npfilter and with nfstream."""

import sys
import time
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any

from nfstream import NFStreamer

import npfilter
from harness import make_parser, pin
from report import figure, print_table, ratio
from workload import Trace

# Whole packets, since nfstream leaves out IPv6 packets that are cut.
TRACES = (Trace(100_000, 65535), Trace(500_000, 65535))


def with_nfstream(path: Path) -> Any:
    """At its fastest: it names no application."""
    flows = NFStreamer(source=str(path), n_dissections=0).to_pandas()
    return flows["bidirectional_packets"]


def with_npfilter(path: Path) -> Any:
    return npfilter.flows(path).to_pandas()["packets"]


WAYS = {"nfstream": with_nfstream, "npfilter": with_npfilter}


def read_alone(path: Path) -> None:
    block = bytearray(128 << 10)
    with path.open("rb", buffering=0) as file:
        while file.readinto(block):
            pass


def measure(path: Path, repetitions: int) -> list[str]:
    samples: dict[str, list[float]] = {name: [] for name in WAYS}
    packets = {}
    floors = []
    for _ in range(repetitions):
        floors.append(1000 * timeit(lambda: read_alone(path), number=1))
        for name, way in WAYS.items():
            start = time.perf_counter()
            packets[name] = way(path)
            samples[name].append(1000 * (time.perf_counter() - start))
    totals = {name: int(column.sum()) for name, column in packets.items()}
    if len(set(totals.values())) > 1:
        sys.exit(f"The flows hold different numbers of packets: {totals}")
    theirs, ours = (median(samples[name]) for name in WAYS)
    flows = " / ".join(f"{len(column):,}" for column in packets.values())
    return [flows, figure(theirs), figure(ours), figure(median(floors)), ratio(theirs / ours)]


def main() -> None:
    options = make_parser(__doc__, (), ["flows"], repetitions=3).parse_args()
    processor = pin(options.core)
    paths = {trace: trace.generate(options.build).resolve() for trace in TRACES}
    print(f"\n## Tables\n\nOn {processor}, beside nfstream {version('nfstream')}.", flush=True)
    # nfstream goes through a file in the current folder.
    with TemporaryDirectory() as folder, chdir(folder):
        rows = [[str(trace), *measure(path, options.repetitions)] for trace, path in paths.items()]
    print_table(
        f"Milliseconds from a capture to a pandas data frame of its flows: the median of "
        f"{options.repetitions} interleaved runs, without imports. nfstream's dissection is off.",
        ["Capture", "Flows", *WAYS, "the reading alone", "nfstream / npfilter"],
        rows,
    )


if __name__ == "__main__":
    main()
