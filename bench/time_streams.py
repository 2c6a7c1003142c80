# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Time flows and streams beside libnids, softflowd and tcpflow, and measure loss under overload."""

import csv
import io
import os
import random
import re
import resource
import shutil
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import Command, make_parser, pin, positive, run
from report import figure, print_table, ratio

# Concurrent connections, and the packets that make a trace of 1 GB with them.
SIZES = {1_000: 1_900_000, 100_000: 2_900_000}
# tcpflow and the paced runs would take minutes on those.
SHORT = 200_000
CROWD = 10_000_000
PATTERNS = 2_000
BANNER = "SSH-2.0-mktrace"

NS_PER_PACKET = 10_000
CUTOFF = 10_240
URGENT = "tcp port (22 or 25 or 143)"
LEVELS = ("low", "medium", "high")
# What each priority offers, in per cent of what the worker can take.
LOADS = ((30, 30, 30), (90, 30, 30), (140, 40, 20), (60, 90, 50), (40, 40, 120))
ARRIVALS = 40_000


@dataclass(frozen=True)
class Capture:
    """A file from mktrace, and the totals that mktrace gives for it."""

    path: Path
    packets: int
    flows: int
    connections: int
    streams: int
    stream_bytes: int

    def __str__(self) -> str:
        return f"{self.flows:,} at once, {self.packets:,} packets"


@dataclass(frozen=True)
class Bench:
    build: Path
    scratch: Path
    repetitions: int
    shrink: int
    cores: set[int]

    @property
    def output(self) -> Path:
        return self.scratch / "out"

    def capture(self, flows: int, packets: int) -> Capture:
        packets //= self.shrink
        maker = self.build / "mktrace"
        path = self.build / "bench" / f"streams-{flows}-{packets}.pcap"
        totals = path.with_suffix(".totals")
        if (
            not (path.exists() and totals.exists())
            or totals.stat().st_mtime < maker.stat().st_mtime
        ):
            totals.unlink(missing_ok=True)
            command: Command = [maker, "--reorder", "1", "--flows", str(flows)]
            with path.open("wb") as file:
                made = subprocess.run(
                    [*command, "--packets", str(packets)],
                    stdout=file,
                    stderr=subprocess.PIPE,
                    check=True,
                )
                os.fsync(file)
            totals.write_bytes(made.stderr)
        return Capture(path, packets, flows, *map(int, re.findall(r"\d+", totals.read_text())))

    def npfc(self, command: str, capture: Capture, *arguments: str | Path) -> Command:
        return [self.build / "npfc", command, "-r", capture.path, *arguments]

    def tracker(self, *arguments: object) -> Command:
        return [self.build / "bench" / "tracker", *map(str, arguments)]

    def time(self, command: Command) -> tuple[float, float]:
        """Seconds by the clock, and of processor time."""
        shutil.rmtree(self.output, ignore_errors=True)
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        clock, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        return clock, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def race(self, capture: Capture, *commands: Command) -> list[str]:
        """A row of `print_race`. They take turns, so a noisy spell hits all."""
        turns = [list(map(self.time, commands)) for _ in range(self.repetitions)]
        clocks, cpus = (
            [median(turn[i][kind] for turn in turns) for i in range(len(commands))]
            for kind in (0, 1)
        )
        times = [figure(1000 * clock) for clock in clocks]
        return [str(capture), *times, ratio(clocks[0] / clocks[1]), ratio(cpus[0] / cpus[1])]


def print_race(caption: str, names: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The names are the peer's, ours, and any floor's."""
    header = ["Connections", *names, f"{names[0]} / {names[1]}", "in processor time"]
    print_table(f"Milliseconds {caption}", header, rows)


def figures(command: Command) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, run(command).splitlines())}


def expect(what: str, found: object, right: object) -> None:
    if found != right:
        sys.exit(f"{what}: {found}, not {right}")


def share(part: float, whole: float = 1) -> str:
    return f"{part / whole:.1%}"


def flow_rows(bench: Bench, capture: Capture, *expression: str) -> list[Mapping[str, str]]:
    return list(csv.DictReader(io.StringIO(run(bench.npfc("flows", capture, *expression)))))


def count_connections(rows: Sequence[Mapping[str, str]]) -> int:
    """mktrace may end with lone resets, which are flows but no connections."""
    return sum(row["proto"] in ("6", "tcp") and row["packets"] != "1" for row in rows)


def report_reassembly(bench: Bench) -> None:
    rows = []
    for flows, packets in SIZES.items():
        capture = bench.capture(flows, packets)
        ours = bench.tracker("touch", capture.path)
        # With its own size of table, libnids loses most streams.
        theirs: Command = [bench.build / "bench" / "nids", capture.path, str(max(2**18, 5 * flows))]
        expect("Stream bytes", figures(ours)["bytes"], capture.stream_bytes)
        ipv4, peer = figures([*ours, "ip"]), figures(theirs)
        for name in ("bytes", "sum"):
            expect(f"IPv4 streams, {name} beside libnids", ipv4[name], peer[name])
        rows.append(bench.race(capture, theirs, ours, bench.tracker("read", capture.path)))
    print_race(
        "to reassemble TCP and read each byte once. NPF maps the file, as npfc does. libnids "
        "skips IPv6, a tenth of the bytes, and gets that for free.",
        ["libnids", "NPF", "the reading alone"],
        rows,
    )


def report_flows(bench: Bench) -> None:
    rows = []
    for flows, packets in SIZES.items():
        capture = bench.capture(flows, packets)
        theirs: Command = ["softflowd", "-d", "-6", "-m", "2000000", "-r", capture.path]
        found = flow_rows(bench, capture)
        expect("TCP connections", count_connections(found), capture.connections)
        counted = re.findall(r"Packets processed: (\d+)", run(theirs))
        expect("Packets beside softflowd", [str(sum(int(r["packets"]) for r in found))], counted)
        rows.append(bench.race(capture, theirs, bench.npfc("flows", capture)))
    print_race(
        "for flows. npfc writes CSV to /dev/null, and softflowd exports nothing.",
        ["softflowd", "npfc"],
        rows,
    )


def report_files(bench: Bench) -> None:
    capture = bench.capture(min(SIZES), SHORT)
    ours = bench.npfc("streams", capture, "-o", bench.output)
    theirs: Command = ["tcpflow", "-S", "enable_report=NO", "-r", capture.path, "-o", bench.output]
    each = capture.stream_bytes // capture.streams
    floor = bench.tracker("files", bench.output, capture.streams, each)
    shutil.rmtree(bench.output, ignore_errors=True)
    run(ours)
    sizes = [path.stat().st_size for path in bench.output.iterdir()]
    expect("Files and bytes", (len(sizes), sum(sizes)), (capture.streams, capture.stream_bytes))
    print_race(
        f"to write {capture.streams:,} streams to files. The trace is short, for tcpflow's sake.",
        ["tcpflow", "npfc", "the files alone"],
        [bench.race(capture, theirs, ours, floor)],
    )


def report_grep(bench: Bench) -> None:
    capture = bench.capture(*min(SIZES.items()))
    chance = random.Random(1)
    words = [
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(5, 16)))
        for _ in range(PATTERNS - 1)
    ]
    patterns = bench.scratch / "patterns.txt"
    patterns.write_text("\n".join([BANNER, *words, ""]))
    one, two = (bench.npfc("grep", capture, "-f", patterns, "--threads", n) for n in "12")
    matches = sorted(run(one).splitlines())
    if matches != sorted(run(two).splitlines()):
        sys.exit("One worker and two find different matches")
    banners = 2 * count_connections(flow_rows(bench, capture, "tcp port 22"))
    expect("SSH banners", sum(BANNER in line for line in matches), banners)
    print_race(
        f"for `grep` with {PATTERNS:,} patterns of 5 to 16 letters, compiling included, on "
        f"{len(bench.cores)} cores.",
        ["one worker", "two"],
        [bench.race(capture, one, two)],
    )


def report_memory(bench: Bench) -> None:
    flows, rows = CROWD // bench.shrink, []
    for version in (4, 6):
        found = figures(bench.tracker("crowd", flows, version))
        expect("Open flows and bytes", (found["open"], found["bytes"]), (flows, 20 * flows))
        rows.append([f"IPv{version}", *(figure(found[n] / flows) for n in ("resident", "counted"))])
    print_table(
        f"Bytes for each of {flows:,} open TCP connections that have sent data both ways.",
        ["Addresses", "Peak resident memory of the process", "Counted against the budget"],
        rows,
    )


def report_overload(bench: Bench) -> None:
    capture = bench.capture(min(SIZES), 2 * SHORT)
    slow = (NS_PER_PACKET, 2 * NS_PER_PACKET * capture.packets / capture.stream_bytes)

    def replay(*arguments: object) -> dict[str, int]:
        found = figures(bench.tracker("overload", capture.path, *arguments))
        counted = found["delivered"] + found["dropped"] + found["unwanted"]
        expect("Packets", found["packets"], capture.packets)
        expect("Delivered, dropped, repeated or cut off", counted, found["offered"])
        return found

    full = replay(0, 0, 0, 0, URGENT)
    expect(
        "Streams and bytes", (full["whole"], full["bytes"]), (capture.streams, capture.stream_bytes)
    )
    ranked = replay(*slow, 0, 0, URGENT)
    runs = {
        "overload": replay(*slow, 0, 0),
        "overload, priorities": ranked,
        f"overload, overload cutoff {CUTOFF:,}": replay(*slow, 0, CUTOFF),
        f"overload, cutoff {CUTOFF:,}": replay(*slow, CUTOFF, 0),
        f"no overload, cutoff {CUTOFF:,}": replay(0, 0, CUTOFF, 0),
    }
    columns = {
        "bytes": "Bytes",
        "begun": "Streams begun",
        "whole": "Streams whole",
        "openings": "Matches at a start",
        "words": "Matches anywhere",
    }
    print_table(
        f"What survives of {capture.packets:,} packets, offered at {10**9 // NS_PER_PACKET:,} a "
        "second to a worker that takes TCP bytes at half their rate, with 16 MiB. The patterns "
        "are `HTTP`, which starts streams, and `npf`, which is anywhere in them.",
        ["Run", "Packets dropped", *columns.values()],
        [
            [title, share(found["dropped"], found["offered"])]
            + [share(found[name], full[name]) for name in columns]
            for title, found in runs.items()
        ],
    )
    print(
        f"\nWith priorities, `{URGENT}` is at the top: "
        f"{share(ranked['urgent_offered'], ranked['offered'])} of the packets, of which "
        f"{ranked['urgent_dropped']:,} are dropped."
    )
    expect("Top-priority packets dropped", ranked["urgent_dropped"], 0)
    expect("Top-priority bytes", ranked["urgent_bytes"], full["urgent_bytes"])


def model_loss(loads: Sequence[float], watermarks: Sequence[int]) -> list[float]:
    """Solve the Markov chain on a queue's length, where each priority stops at its watermark."""
    chances = [1.0]
    for length in range(max(watermarks)):
        load = sum(part for part, mark in zip(loads, watermarks, strict=True) if length < mark)
        chances.append(chances[-1] * load)
    return [sum(chances[mark:]) / sum(chances) for mark in watermarks]


def report_queue(bench: Bench) -> None:
    arrivals, rows = ARRIVALS // bench.shrink, []
    for loads in LOADS:
        found = figures(bench.tracker("queue", arrivals, *loads))
        marks, offered, dropped = (
            [found[f"{level}_{name}"] for level in LEVELS]
            for name in ("watermark", "offered", "dropped")
        )
        expect("Served and dropped", found["served"] + found["dropped"], arrivals)
        model = model_loss([load / 100 for load in loads], marks)
        row = [", ".join(f"{load}%" for load in loads), ", ".join(map(str, marks))]
        for lost, sent, predicted in zip(dropped, offered, model, strict=True):
            row += [share(lost, sent), share(predicted)]
        rows.append(row)
    print_table(
        f"Loss by priority, beside Scap's queueing model, of {arrivals:,} Poisson arrivals at a "
        "worker with exponential service times. Loads are shares of what it can take. Watermarks "
        "are the longest bursts, in packets, that lose nothing while the worker stands still.",
        ["Loads", "Watermarks", *(title for level in LEVELS for title in (level, "model"))],
        rows,
    )


PARTS: dict[str, Callable[[Bench], None]] = {
    "reassembly": report_reassembly,
    "flows": report_flows,
    "files": report_files,
    "grep": report_grep,
    "memory": report_memory,
    "overload": report_overload,
    "queue": report_queue,
}
WITH_WORKERS = ("grep", "overload", "queue")


def main() -> None:
    parser = make_parser(__doc__, (), list(PARTS), repetitions=3)
    parser.add_argument("--shrink", type=positive, default=1, help="divide all sizes by this")
    options = parser.parse_args()
    cores = os.sched_getaffinity(0)
    # Debian keeps softflowd there.
    os.environ["PATH"] += ":/usr/sbin"

    print(f"\n## Streams\n\nOn {pin(options.core)}, or with workers on all, from the page cache.")
    print(f"Times are medians of {options.repetitions} interleaved runs, by the clock.", flush=True)
    with tempfile.TemporaryDirectory(dir=options.build / "bench") as scratch:
        bench = Bench(options.build, Path(scratch), options.repetitions, options.shrink, cores)
        for part in options.only:
            os.sched_setaffinity(0, cores if part in WITH_WORKERS else {options.core})
            PARTS[part](bench)


if __name__ == "__main__":
    main()
