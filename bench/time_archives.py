# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Time a folder of captures on two cores beside one, with npfc and with Dask."""

import filecmp
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from distributed import Client, LocalCluster

import npfilter.dask
from harness import Command, make_parser, pin, positive, quote, run
from report import figure, print_table, ratio
from workload import FILTERS, Trace

TRACES = {"headers": Trace(4_000_000), "whole": Trace(1_000_000, snaplen=65535)}
FILES = 32
FEW, MANY = FILTERS[3], FILTERS[4]


@dataclass(frozen=True)
class Archive:
    name: str
    folder: Path
    size: int  # before compression

    def files(self) -> list[Path]:
        return sorted(self.folder.iterdir())


def make_archives(build: Path, scratch: Path, shrink: int) -> list[Archive]:
    """Each trace as a recorder would rotate it, and the last one compressed too."""
    archives = []
    for name, trace in TRACES.items():
        source = Trace(trace.packets // shrink, trace.snaplen).generate(build)
        size = source.stat().st_size
        megabytes = str(size // FILES // 10**6 + 1)
        run([build / "npfc", "-r", source, "-C", megabytes, "-W", "99", "-w", scratch / name / "a"])
        archives.append(Archive(name, scratch / name, size))
    plain, packed = archives[-1], scratch / "zstd"
    packed.mkdir()
    run(["zstd", "-1", "-T0", "--output-dir-flat", packed, *plain.files()])
    # Otherwise the kernel writes them back while something is being timed.
    run(["sync", "--file-system", scratch])
    return [*archives, Archive(f"{plain.name}, zstd", packed, plain.size)]


def together(*jobs: tuple[Command, set[int]]) -> None:
    """Run each command on its cores, and wait for all."""
    processes = []
    for command, cores in jobs:
        os.sched_setaffinity(0, cores)
        quiet = subprocess.DEVNULL
        processes.append(subprocess.Popen(command, stdout=quiet, stderr=quiet))
    statuses = [process.wait() for process in processes]
    if any(statuses):
        sys.exit(f"This failed: {quote(jobs[0][0])}")


@dataclass(frozen=True)
class Bench:
    npfc: Path
    output: Path
    cores: list[int]
    repetitions: int

    def time(self, ways: Mapping[str, Callable[[], object]]) -> dict[str, float]:
        """Median seconds. They take turns, so a noisy spell hits them all."""
        samples: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(self.repetitions):
            for name, way in ways.items():
                shutil.rmtree(self.output, ignore_errors=True)
                start = time.perf_counter()
                way()
                samples[name].append(time.perf_counter() - start)
        return {name: median(times) for name, times in samples.items()}

    def command(self, inputs: list[Path], flag: str, expression: str, name: str) -> Command:
        reads = [word for path in inputs for word in ("-r", path)]
        target = [self.output / name] if flag == "-w" else []
        return [self.npfc, *reads, flag, *target, expression]

    def check(self, archive: Archive, expression: str) -> None:
        counts = set()
        for count in (1, 2):
            os.sched_setaffinity(0, self.cores[:count])
            command = self.command([archive.folder], "-w", expression, str(count))
            counts.add(run([*command, "--count"]))
        if len(counts) > 1 or not filecmp.cmp(self.output / "1", self.output / "2", shallow=False):
            sys.exit(f"One core and two give different results for '{expression}'")

    def filter(self, archive: Archive, flag: str, expression: str) -> dict[str, float]:
        whole, files = self.command([archive.folder], flag, expression, "all"), archive.files()
        halves = [
            (self.command(files[turn::2], flag, expression, str(turn)), {core})
            for turn, core in enumerate(self.cores)
        ]
        return self.time(
            {
                "one": partial(together, (whole, {self.cores[0]})),
                "two": partial(together, (whole, set(self.cores))),
                "halves": partial(together, *halves),
            }
        )

    def flows(self, archive: Archive) -> dict[str, float]:
        command: Command = [self.npfc, "flows", "-r", archive.folder, "-o", self.output / "flows"]
        return self.time({"one": partial(together, (command, {self.cores[0]}))})


def rate(archive: Archive, core_seconds: float) -> str:
    return figure(archive.size / core_seconds / 1e6)


def report_filter(bench: Bench, archives: list[Archive]) -> None:
    rows = []
    for archive in archives:
        bench.check(archive, MANY.expression)
        for flag, entry in (("--count", MANY), ("-w", FEW), ("-w", MANY)):
            times = bench.filter(archive, flag, entry.expression)
            rows.append(
                [
                    f"{archive.name}: `{flag}`, filter {entry.number}",
                    *(figure(1000 * times[way]) for way in ("one", "two")),
                    *(ratio(times["one"] / times[way]) for way in ("two", "halves")),
                    rate(archive, 2 * times["two"]),
                ]
            )
    print_table(
        "Milliseconds for `npfc`. *Halves* is the gain of two processes that each take half of the "
        "files and keep no order, which is what the machine allows. The rate is that of two cores.",
        ["Job", "One core", "Two cores", "One / two", "Halves", "MB/s a core"],
        rows,
    )


def report_flows(bench: Bench, archives: list[Archive]) -> None:
    times = {archive: bench.flows(archive)["one"] for archive in archives}
    print_table(
        "`npfc flows` to a CSV file, on one core.",
        ["Archive", "Milliseconds", "MB/s a core"],
        [[each.name, figure(1000 * took), rate(each, took)] for each, took in times.items()],
    )


@contextmanager
def cluster_on(cores: list[int]) -> Iterator[None]:
    """A worker for each core. The scheduler has to share them."""
    os.sched_setaffinity(0, cores)
    with (
        LocalCluster(
            n_workers=len(cores), threads_per_worker=1, dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster),
    ):
        yield


def report_dask(bench: Bench, archive: Archive) -> None:
    ways: dict[str, Callable[[], object]] = {
        "filter": lambda: npfilter.dask.filter(archive.folder, FEW.expression, output=bench.output),
        "export_flows": lambda: npfilter.dask.export_flows(archive.folder, output=bench.output),
    }
    times = []
    for count in (1, 2):
        with cluster_on(bench.cores[:count]):
            # The workers import what they need.
            npfilter.dask.flows(archive.files()[:2])
            times.append(bench.time(ways))
    one, two = times
    print_table(
        f"Milliseconds on a local Dask cluster that has started. `filter` writes what filter "
        f"{FEW.number} keeps. The rate is that of two workers.",
        ["Job", "One worker", "Two workers", "One / two", "MB/s a core"],
        [
            [
                f"{archive.name}: `{name}`",
                figure(1000 * one[name]),
                figure(1000 * two[name]),
                ratio(one[name] / two[name]),
                rate(archive, 2 * two[name]),
            ]
            for name in ways
        ],
    )


def describe(npfc: Path, archives: list[Archive]) -> None:
    def share(archive: Archive, expression: str) -> str:
        kept, every = (
            int(run([npfc, "-r", archive.folder, "--count", words]).split()[0])
            for words in (expression, "")
        )
        return f"{kept / every:.1%}"

    print_table(
        "The archives, which are in the page cache, and the packets that each filter keeps. "
        "Rates count the bytes before compression.",
        ["Archive", "Files", "MB", "MB on disk", f"Filter {FEW}", f"Filter {MANY}"],
        [
            [
                archive.name,
                str(len(archive.files())),
                figure(archive.size / 1e6),
                figure(sum(file.stat().st_size for file in archive.files()) / 1e6),
                *(share(archive, entry.expression) for entry in (FEW, MANY)),
            ]
            for archive in archives
        ],
    )


def main() -> None:
    parser = make_parser(__doc__, (), ["filter", "flows", "dask"], repetitions=7)
    parser.add_argument("--shrink", type=positive, default=1, help="divide the traces by this")
    options = parser.parse_args()
    others = os.sched_getaffinity(0) - {options.core}
    if not others:
        sys.exit("This benchmark needs two cores")
    cores = [options.core, max(others)]
    print(f"\n## Archives\n\nOn {pin(options.core)}, and on two.")
    print(f"Times are medians of {options.repetitions} interleaved runs, by the clock.", flush=True)
    os.sched_setaffinity(0, cores)
    (options.build / "bench").mkdir(exist_ok=True)
    with TemporaryDirectory(dir=options.build.resolve() / "bench") as scratch:
        bench = Bench(options.build / "npfc", Path(scratch, "out"), cores, options.repetitions)
        archives = make_archives(options.build, Path(scratch), options.shrink)
        describe(bench.npfc, archives)
        if "filter" in options.only:
            report_filter(bench, archives)
        if "flows" in options.only:
            report_flows(bench, archives)
        if "dask" in options.only:
            report_dask(bench, archives[1])


if __name__ == "__main__":
    main()
