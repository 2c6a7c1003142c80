# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Measure live capture beside libpcap, on a veth pair: loss with slow consumers, and CPU."""

import gzip
import os
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import make_parser, pin, positive, run
from report import figure, print_table, ratio
from wire import lay_wire
from workload import FILTERS, Trace

MIB = 1 << 20
# The pace of the paper's loaded consumer.
SERVICE_RATE = 38_844
SERVICE_NS = 10**9 // SERVICE_RATE

BURST = 100_000
# Frame sizes, and buffers in MiB.
BURSTS = ((60, 4), (60, 8), (60, 16), (1514, 64), (1514, 160))

# live/main.c sends 8 in 11 of them to the first of four queues.
SKEW_RATE = 110_000
SKEW_SECONDS = 5
SKEW_MIB = 8
THRESHOLDS = (20, 50, 80)

TRACE = Trace(65_536, snaplen=1514)
REPLAYED = 250_000
REPLAY_MIB = 32
HOSTS = 100_000
ENGINES = {"libpcap": "libpcap", "NPF": "ebpf", "NPF, userspace only": "none"}

Figures = dict[str, int]


@dataclass(frozen=True)
class Bench:
    build: Path
    repetitions: int
    shrink: int

    def once(self, *words: object) -> Figures:
        said = run([self.build / "bench" / "live", *map(str, words)])
        return {name: int(value) for name, value in (word.split("=") for word in said.split())}


def loss(runs: Sequence[Figures], sent: int) -> str:
    """The median share lost, and the worst. Each engine must have counted what it lost."""
    for found in runs:
        if found["kept"] + found["dropped"] != sent:
            sys.exit(f"{sent:,} packets were sent, but the counts are {found}")
    lost = [found["dropped"] / sent for found in runs]
    return f"{median(lost):.1%} ({max(lost):.1%})" if any(lost) else "none"


def rate(runs: Sequence[Figures], sent: int) -> str:
    return figure(sent * 1e6 / median(found["wall_ns"] for found in runs))


def report_burst(bench: Bench) -> None:
    sent, rows = BURST // bench.shrink, []
    for size, mib in BURSTS:
        runs: dict[str, list[Figures]] = {"libpcap": [], "ebpf": []}
        for _ in range(bench.repetitions):
            for engine, found in runs.items():
                found.append(bench.once(engine, "burst", sent, mib * MIB, SERVICE_NS, size))
        cells = [cell(found, sent) for found in runs.values() for cell in (loss, rate)]
        rows.append([f"{size:,} bytes, {mib} MiB", *cells])
    print_table(
        f"Loss from a burst of {sent:,} packets into one queue, as fast as they can be sent: the "
        f"median of {bench.repetitions} runs, and the worst.",
        ["Frames, buffer", "libpcap", "at kpps", "NPF", "at kpps"],
        rows,
    )


def report_skew(bench: Bench) -> None:
    sent, rows = SKEW_RATE * SKEW_SECONDS // bench.shrink, []
    contestants = [("libpcap, a ring for each", "libpcap", 0), ("NPF, no buddies", "ebpf", 0)]
    contestants += [(f"NPF, buddies above {mark}%", "ebpf", mark) for mark in THRESHOLDS]
    for title, engine, mark in contestants:
        runs = [bench.once(engine, "skew", sent, SKEW_MIB * MIB, SERVICE_NS, SKEW_RATE, mark)]
        late = runs[0]["wall_ns"] * SKEW_RATE > 1.03e9 * sent
        lost = "void: sent too slowly" if late else loss(runs, sent).split()[0]
        rows.append([title, lost, rate(runs, sent)])
    print_table(
        f"Loss from {sent:,} packets of 60 bytes over four queues of {SKEW_MIB} MiB, in one run. "
        f"One queue gets {SKEW_RATE * 8 // 11:,} a second, the others {SKEW_RATE // 11:,} each.",
        ["Engine", "Lost", "at kpps"],
        rows,
    )


def cost_rows(bench: Bench, title: str, mode: str, argument: object) -> list[list[str]]:
    sent, trace = REPLAYED // bench.shrink, TRACE.generate(bench.build)
    runs: dict[str, list[Figures]] = {name: [] for name in ENGINES}
    for _ in range(bench.repetitions):
        for name, engine in ENGINES.items():
            runs[name].append(bench.once(engine, mode, sent, REPLAY_MIB * MIB, trace, argument))
    results = {(one["kept"], one["sum"], one["dropped"]) for some in runs.values() for one in some}
    if len(results) > 1:
        sys.exit(f"{title}: the runs disagree on the packets kept, their sum and drops: {results}")
    rows, totals = [], {}
    for name, some in runs.items():
        unheard = median(one["unheard_ns"] for one in some) / sent
        kernel = median(one["heard_ns"] - one["unheard_ns"] for one in some) / sent
        threads = median(one["others_ns"] for one in some) / sent
        totals[name] = kernel + threads
        rows.append(
            [
                f"{title}; {name}",
                f"{min(results)[0] / sent:.1%}",
                *map(figure, (unheard, kernel, threads, totals[name])),
                ratio(totals["libpcap"] / totals[name]),
            ]
        )
    return rows


def cpu_time_has_interrupts() -> bool:
    """As far as the kernel's configuration can be found."""
    packed, plain = Path("/proc/config.gz"), Path(f"/boot/config-{platform.release()}")
    config = gzip.decompress(packed.read_bytes()) if packed.exists() else b""
    config += plain.read_bytes() if plain.exists() else b""
    return b"CONFIG_IRQ_TIME_ACCOUNTING=y" not in config


def report_cpu(bench: Bench) -> None:
    if not cpu_time_has_interrupts():
        print("\nNo CPU figures: this kernel leaves its receive path out of a thread's time.")
        return
    print_table(
        f"CPU nanoseconds for each packet sent, on one core: medians of {bench.repetitions} runs. "
        "On veth the kernel filters and copies in the sender's time, so its share is what sending "
        "takes beyond the same with no capture. libpcap cannot compile the set, so it captures "
        "all, and its consumer looks in a hash table.",
        ["Filter; engine", "Kept", "No capture", "Kernel", "Threads", "Sum", "libpcap / this"],
        cost_rows(bench, str(FILTERS[5]), "filter", FILTERS[5].expression)
        + cost_rows(bench, f"a set of {HOSTS:,}", "set", HOSTS),
    )


PARTS: dict[str, Callable[[Bench], None]] = {
    "burst": report_burst,
    "skew": report_skew,
    "cpu": report_cpu,
}


def main() -> None:
    parser = make_parser(__doc__, (), list(PARTS), repetitions=3)
    parser.add_argument("--shrink", type=positive, default=1, help="divide all counts by this")
    options = parser.parse_args()
    cores = os.sched_getaffinity(0)
    lay_wire()

    print(f"\n## Live capture\n\nOn {pin(options.core)}, or for loss on all {len(cores)}.")
    print(
        f"Both engines get the same buffer memory. A slow consumer takes {SERVICE_RATE:,} packets "
        "a second, and sleeps in place of working, as if it had a core to itself.",
        flush=True,
    )
    for part in options.only:
        os.sched_setaffinity(0, {options.core} if part == "cpu" else cores)
        PARTS[part](Bench(options.build, options.repetitions, options.shrink))


if __name__ == "__main__":
    main()
