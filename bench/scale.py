# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Run each kind of input at a usual size and at ten times that. Fail if its cost outgrows it."""

import argparse
import os
import resource
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from harness import make_parser, pin, run
from report import figure, print_table, ratio
from scale_inputs import CASES, Case

# Ten times the work may cost this many times as much, as tables double and leave the caches. A
# quadratic cost would give 100.
LINEAR = 25
FLAT = 2
# Smaller costs are lost in the noise of starting a process.
LEAST_MS, LEAST_MIB = 5, 4
HEADER = ["Usual input", "ms", "Tenfold", "Growth", "MiB", "Tenfold", "Growth", "Memory", "Fits"]


class Cost(NamedTuple):
    ms: float
    mib: float


def cpu_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (usage.ru_utime + usage.ru_stime)


def measure(case: Case, size: int, options: argparse.Namespace) -> Cost:
    """The least of some runs, each of which must give the right result. A long run is enough."""
    costs: list[Cost] = []
    with tempfile.TemporaryDirectory(dir=options.build) as scratch, chdir(scratch):
        command, expected = case.prepare(size)
        while len(costs) < options.repetitions and sum(cost.ms for cost in costs) < 1000:
            before = cpu_ms()
            # A child of ours would start out with Python's peak; one of time(1) does not.
            said = run(["time", "--format=%M", "--output=peak", "sh", "-c", command])
            costs.append(Cost(cpu_ms() - before, int(Path("peak").read_text()) / 1024))
            if said.split()[:1] != [str(expected)]:
                sys.exit(f"`{command}` gives {said[:80]!r} at {size:,}, not {expected}")
    return Cost(*map(min, zip(*costs, strict=True)))


def compare(case: Case, options: argparse.Namespace, again: bool = True) -> list[str]:
    """A row of the table. A noisy spell is unlikely to spoil a case twice."""
    base, usual, large = (measure(case, size, options) for size in (1, case.size, 10 * case.size))
    time = (large.ms - base.ms) / max(usual.ms - base.ms, base.ms / 2, LEAST_MS)
    memory = (large.mib - base.mib) / max(usual.mib - base.mib, LEAST_MIB)
    fits = time <= LINEAR and memory <= (FLAT if case.flat else LINEAR)
    if again and not fits:
        return compare(case, options, again=False)
    return [
        f"{case.size:,} {case.title}",
        *(figure(usual.ms), figure(large.ms), ratio(max(time, 0))),
        *(figure(usual.mib), figure(large.mib), ratio(max(memory, 0))),
        "flat" if case.flat else "linear",
        "yes" if fits else "NO",
    ]


def main() -> None:
    options = make_parser(__doc__, (), list(CASES), repetitions=3).parse_args()
    options.build = options.build.resolve()
    os.environ["PATH"] = f"{options.build}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    print(
        f"\n## Scale\n\nCPU time and peak resident memory, on {pin(options.core)}. Growth leaves "
        f"out the cost at a size of 1, and counts from at least {LEAST_MS} ms, half that cost, and "
        f"{LEAST_MIB} MiB. It may be {LINEAR}-fold, or {FLAT}-fold for memory that should be flat.",
        flush=True,
    )
    failed = []
    for part in options.only:
        rows = [compare(case, options) for case in CASES[part]]
        print_table(f"{part.capitalize()}.", HEADER, rows)
        failed += [row[0] for row in rows if row[-1] == "NO"]
    if failed:
        sys.exit(f"These grow faster than their job: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
