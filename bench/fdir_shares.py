# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The share of a trace's packets that the model of an 82599 lets into memory."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import positive, run
from report import print_table

CUTOFFS = {"0": 0, "10 KB": 10_000}
DELAYS = {"0.1 ms": 100, "10 ms": 10_000}
FLOWS = 200


def replay(build: Path, trace: str, cutoff: int, profile: str, delay: int) -> dict[str, int]:
    output = run([build / "bench/fdir", trace, str(cutoff), profile, str(delay)])
    return {name: int(value) for name, value in map(str.split, output.splitlines())}


def measure(build: Path, trace: str, title: str, cutoff: int) -> list[list[str]]:
    plain = replay(build, trace, cutoff, "none", 0)
    floors = {
        "least for any NIC": plain["needed"],
        "least for IPv4 TCP and UDP rules": plain["needed"] + plain["unmatchable"],
    }
    rows = [
        [f"cutoff {title}, {name}", f"{count / plain['packets']:.1%}", "", "", "", ""]
        for name, count in floors.items()
    ]
    for profile in ("stock", "flex"):
        for lag, delay in DELAYS.items():
            counts = replay(build, trace, cutoff, profile, delay)
            if (counts["sum"], counts["flows"]) != (plain["sum"], plain["flows"]):
                sys.exit(f"cutoff {title}, {profile}, {lag}: the NIC has changed the streams")
            rows.append(
                [
                    f"cutoff {title}, {profile}, {lag}",
                    f"{counts['admitted'] / counts['packets']:.1%}",
                    f"{counts['admitted_bytes'] / counts['bytes']:.1%}",
                    f"{counts['installed']:,}",
                    f"{counts['evicted']:,}",
                    f"{counts['flow_bytes'] / plain['flow_bytes'] - 1:+.1%}",
                ]
            )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--packets", type=positive, default=2_000_000, help="in the trace")
    args = parser.parse_args()
    with tempfile.NamedTemporaryFile(dir=args.build / "bench") as trace:
        shape = ["--packets", str(args.packets), "--flows", str(FLOWS), "--snaplen", "128"]
        subprocess.run(
            [args.build / "mktrace", *shape], stdout=trace, stderr=subprocess.DEVNULL, check=True
        )
        rows = [row for cut in CUTOFFS.items() for row in measure(args.build, trace.name, *cut)]
    print_table(
        f"What reaches memory behind a software model of the 82599, not the hardware. The trace "
        f"has {args.packets:,} packets, with {FLOWS} connections of heavy-tailed sizes open at "
        "once. A rule counts after the delay with which software sees a packet, as given, and "
        "10 µs for each change of the table, one after another. The least is each flow's first "
        "packet, SYNs, FINs, RSTs, wanted data and what is not IP. Scap reports 3% at cutoff 0, "
        "on a trace of its own.",
        ["Case", "Packets", "Bytes", "Rules", "Evictions", "Error in the flows' bytes"],
        rows,
    )


if __name__ == "__main__":
    main()
