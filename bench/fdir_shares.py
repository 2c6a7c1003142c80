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
COLUMNS = ["Case", "Packets", "Of TCP", "Bytes", "Rules", "Evictions", "Error in the flows' bytes"]


def replay(build: Path, trace: str, cutoff: int, profile: str, delay: int) -> dict[str, int]:
    output = run([build / "bench/fdir", trace, str(cutoff), profile, str(delay)])
    return {name: int(value) for name, value in map(str.split, output.splitlines())}


def floor_row(name: str, count: int, plain: dict[str, int]) -> list[str]:
    return [name, f"{count / plain['packets']:.1%}", *[""] * (len(COLUMNS) - 2)]


def measure(build: Path, trace: str, title: str, plain: dict[str, int]) -> list[list[str]]:
    unavoidable = plain["needed"] + plain["unmatchable"] + plain["early_acks"]
    rows = [floor_row(f"cutoff {title}, least for any NIC", plain["needed"], plain)]
    for profile, passed in (("stock", plain["watched"]), ("flex", plain["udp"])):
        case = f"cutoff {title}, {profile}"
        rows.append(floor_row(f"{case}, least", unavoidable + passed, plain))
        for lag, delay in DELAYS.items():
            counts = replay(build, trace, CUTOFFS[title], profile, delay)
            if (counts["sum"], counts["flows"]) != (plain["sum"], plain["flows"]):
                sys.exit(f"{case}, {lag}: the NIC has changed the streams")
            rows.append(
                [
                    f"{case}, {lag}",
                    f"{counts['admitted'] / counts['packets']:.1%}",
                    f"{counts['admitted_tcp'] / counts['tcp']:.1%}",
                    f"{counts['admitted_bytes'] / counts['bytes']:.1%}",
                    f"{counts['installed']:,}",
                    f"{counts['evicted']:,}",
                    f"{counts['flow_bytes'] / plain['flow_bytes'] - 1:+.1%}",
                ]
            )
    return rows


def describe(plain: dict[str, int]) -> str:
    return (
        f"It has {plain['packets']:,} packets in {plain['flows']:,} flows, and "
        f"{plain['tcp'] / plain['packets']:.0%} are TCP over IPv4. Flows of 1,000 packets or more "
        f"are {plain['long_flows'] / plain['flows']:.1%} of the flows, and have "
        f"{plain['long_packets'] / plain['packets']:.0%} of the packets."
    )


def report(build: Path, trace: str, about: str) -> None:
    plains = {title: replay(build, trace, cutoff, "none", 0) for title, cutoff in CUTOFFS.items()}
    print_table(
        f"What reaches memory behind a software model of the 82599, not the hardware. {about} "
        f"{describe(plains['0'])} "
        "A rule counts after the delay with which software sees a packet, as given, and 10 µs for "
        "each change of the table, one after another. Any NIC must pass each flow's first packet, "
        "SYNs, FINs, RSTs, wanted data and what is not IP. Both profiles must also pass all but "
        "IPv4 TCP and UDP, and the acknowledgements of a side that is short of its cutoff; stock "
        "also one direction of TCP, and flex also UDP. Dropped UDP is missing from the flows' "
        "bytes. Scap reports 3% at cutoff 0, on a trace of its own with 95% TCP.",
        COLUMNS,
        [row for title, plain in plains.items() for row in measure(build, trace, title, plain)],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--seconds", type=positive, default=60, help="of campus traffic")
    parser.add_argument("--packets", type=positive, default=500_000, help="from mktrace")
    args = parser.parse_args()
    report(
        args.build,
        str(args.seconds),
        f"The trace is {args.seconds} s of synthetic IPv4, with 1,000 new flows a second and a "
        "round trip of 30 ms. Their lengths follow the heavy-tailed law that Jurkiewicz and "
        "others (2021) fitted to a campus's traffic. Each sends at up to 100 Mbit/s, gets an "
        "answer to every second packet, and is cut short where the trace ends.",
    )
    with tempfile.NamedTemporaryFile(dir=args.build / "bench") as trace:
        shape = ["--packets", str(args.packets), "--flows", str(FLOWS), "--snaplen", "128"]
        subprocess.run(
            [args.build / "mktrace", *shape], stdout=trace, stderr=subprocess.DEVNULL, check=True
        )
        report(
            args.build,
            trace.name,
            "The trace is a hard case: mktrace's, whose flows are short and brief, and a tenth of "
            f"them IPv6. {FLOWS} connections are open at once.",
        )


if __name__ == "__main__":
    main()
