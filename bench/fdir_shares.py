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
    ipv4 = plain["needed"] + plain["unmatchable"]
    floors = {
        "least for any NIC": plain["needed"],
        "least for an 82599": ipv4,
        "least if one direction of TCP passes": ipv4 + plain["watched"],
        "least if UDP passes": ipv4 + plain["udp"],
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


def report(build: Path, trace: str, about: str) -> None:
    print_table(
        f"What reaches memory behind a software model of the 82599, not the hardware. {about} "
        "A rule counts after the delay with which software sees a packet, as given, and 10 µs for "
        "each change of the table, one after another. Any NIC must pass each flow's first packet, "
        "SYNs, FINs, RSTs, wanted data and what is not IP; an 82599 also all but IPv4 TCP and UDP. "
        "The stock profile passes one direction of TCP. The flex profile passes UDP, and the "
        "acknowledgements of a side that is short of its cutoff. Dropped UDP is missing from the "
        "flows' bytes. Scap reports 3% at cutoff 0, on a trace of its own with 95% TCP.",
        ["Case", "Packets", "Bytes", "Rules", "Evictions", "Error in the flows' bytes"],
        [row for cut in CUTOFFS.items() for row in measure(build, trace, *cut)],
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
        "others (2021) fitted to a campus's traffic.",
    )
    with tempfile.NamedTemporaryFile(dir=args.build / "bench") as trace:
        shape = ["--packets", str(args.packets), "--flows", str(FLOWS), "--snaplen", "128"]
        subprocess.run(
            [args.build / "mktrace", *shape], stdout=trace, stderr=subprocess.DEVNULL, check=True
        )
        report(
            args.build,
            trace.name,
            f"The trace is a hard case: {args.packets:,} packets of mktrace's, whose flows are "
            f"short and brief, and a tenth of them IPv6. {FLOWS} connections are open at once.",
        )


if __name__ == "__main__":
    main()
