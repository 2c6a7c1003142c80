# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Capture for long, with edits and overload. Fail if anything grows, or a packet is uncounted."""

import argparse
import multiprocessing
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median_low
from subprocess import DEVNULL, PIPE

import npfilter
from harness import add_selection, positive
from report import print_table
from soak_consumers import CONSUMERS, PERIOD, STALL, Counts, Soak
from wire import PAIRS, lay_wire

NEAR, FAR = PAIRS[0]
RATE, BURSTS = 4000, 20
# What is sampled, and how far it may rise from the second quarter of the run to the last.
SLACK = {"Resident KiB": 1024, "Descriptors": 0, "eBPF KiB": 128}

Sample = tuple[int, int, int]


def sample(pid: int) -> Sample:
    process, descriptors, locked = Path(f"/proc/{pid}"), 0, 0
    for info in (process / "fdinfo").iterdir():
        with suppress(FileNotFoundError):
            locked += sum(map(int, re.findall(r"memlock:\s*(\d+)", info.read_text())))
            descriptors += 1
    resident = re.findall(r"VmRSS:\s*(\d+)", (process / "status").read_text())
    if not resident:
        sys.exit(f"Process {pid} has ended early")
    return int(resident[0]), descriptors, locked >> 10


def send(build: Path, seconds: int) -> Iterator[None]:
    """Send ever new connections, and yield after each second's worth."""
    options = f"--packets {RATE * seconds} --flows 200 --reorder 2".split()
    mktrace = subprocess.Popen([build / "mktrace", *options], stdout=PIPE, stderr=DEVNULL)
    assert mktrace.stdout
    with (
        mktrace,
        npfilter.open(mktrace.stdout) as trace,
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as wire,
    ):
        wire.bind((NEAR, 0))
        start = time.monotonic()
        for burst in range(1, seconds * BURSTS + 1):
            for packet in islice(trace, RATE // BURSTS):
                wire.send(packet.data)
            time.sleep(max(0, start + burst / BURSTS - time.monotonic()))
            if burst % BURSTS == 0:
                yield


def start(name: str, build: Path) -> tuple[Connection, int]:
    """Run a consumer in a process of its own, until it captures."""
    ours, theirs = multiprocessing.Pipe()

    def consume() -> None:
        ours.close()
        theirs.send(CONSUMERS[name](Soak(build, FAR, theirs)))

    multiprocessing.get_context("fork").Process(target=consume, daemon=True).start()
    theirs.close()
    return ours, ours.recv()


def report_growth(samples: dict[str, list[Sample]]) -> list[str]:
    rows, faults = [], []
    for name, series in samples.items():
        size = len(series) // 4
        for (title, slack), values in zip(SLACK.items(), zip(*series, strict=True), strict=True):
            quarters = [median_low(values[i * size : (i + 1) * size]) for i in range(4)]
            rows.append([f"{name}: {title}", *(f"{n:,}" for n in (*quarters, max(values)))])
            if quarters[3] > quarters[1] + slack:
                faults.append(f"{name}: {title} grew from {quarters[1]:,} to {quarters[3]:,}")
    print_table(
        "The median of each quarter of the run, from a sample a second.",
        ["Consumer", "First", "Second", "Third", "Last", "Peak"],
        rows,
    )
    return faults


def report_balance(results: dict[str, Counts], sent: int) -> list[str]:
    rows, faults = [], []
    for name, counts in results.items():
        missing = sent - counts.delivered - counts.filtered - counts.dropped
        rows.append([name, *(f"{n:,}" for n in (*astuple(counts), missing))])
        if missing:
            faults.append(f"{name}: the counts are off by {missing:,} packets")
        if not all(astuple(counts)):
            faults.append(f"{name}: a count of 0 shows that the run left a case out")
    print_table(
        f"What became of the {sent:,} packets that were sent.",
        ["Consumer", "Edits", "Delivered", "Filtered", "Dropped", "Uncounted"],
        rows,
    )
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--minutes", type=positive, default=20, help="the length of the run")
    add_selection(parser, "--only", {name: name for name in CONSUMERS}, list(CONSUMERS))
    options = parser.parse_args()
    seconds = options.minutes * 60
    lay_wire()
    print(f"\n## Soak\n\n{RATE:,} packets a second on a veth pair, for {seconds:,} s.")
    print(f"Each consumer stalls for {STALL} s in every {PERIOD}.", flush=True)

    consumers = {name: start(name, options.build) for name in options.only}
    samples: dict[str, list[Sample]] = {name: [] for name in consumers}
    for _ in send(options.build, seconds):
        for name, (_, pid) in consumers.items():
            samples[name].append(sample(pid))
    for connection, _ in consumers.values():
        connection.send("stop")
    results = {name: connection.recv() for name, (connection, _) in consumers.items()}
    if faults := report_growth(samples) + report_balance(results, RATE * seconds):
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
