# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Capture passive FTP beside libpcap, as the NPF thesis does, at rising background rates."""

import json
import os
from pathlib import Path
from statistics import mean, median

from harness import make_parser, pin, run
from report import figure, print_table
from wire import lay_wire

SESSIONS = ("25", "500")
# The thesis's rates, after none at all.
RATES = (0, 100_000, 250_000, 333_000, 555_000)
ENGINES = {"libpcap": "libpcap", "npf": "NPF"}


def measure(build: Path, engine: str, sessions: str, rate: int, repetitions: int) -> list[str]:
    runs = [
        json.loads(run([build / "bench" / "dynamic", "ftp", engine, sessions, str(rate)]))
        for _ in range(repetitions)
    ]
    packets, sent = (sum(one[name] for one in runs) for name in ("packets", "sent"))
    updates = [ns / 1000 for one in runs for ns in one["updates_ns"]]
    return [
        f"{rate:,}, {ENGINES[engine]}",
        f"{mean(one['rate'] for one in runs):,.0f}",
        "all" if packets == sent else f"{packets / sent:.2%}",
        f"{sum(one['whole'] for one in runs)} of {int(sessions) * repetitions}",
        figure(median(updates)),
        figure(max(updates)),
    ]


def main() -> None:
    options = make_parser(__doc__, (), SESSIONS, repetitions=1).parse_args()
    cores = os.sched_getaffinity(0)
    lay_wire()
    print(f"\n## Passive FTP\n\nOn {pin(options.core)}, and {len(cores) - 1} more.")
    os.sched_setaffinity(0, cores)
    print(
        "Sessions rise to their number in a second, and fall in another. Each data connection "
        "opens 1 ms after its 227 reply. The background is 62-byte frames of TCP between other "
        "hosts, in runs of up to 64 of one flow. Both engines get 32 MiB. libpcap runs in "
        "immediate mode, and compiles and sets its filter at each reply and FIN. NPF's kernel "
        "filter needs no update, so its update is the follower's work on a reply.",
        flush=True,
    )
    for sessions in options.only:
        print_table(
            f"With {sessions} sessions. Rates are packets a second, and updates microseconds.",
            ["Background", "Reached", "Data packets", "Whole connections", "Update", "Slowest"],
            [
                measure(options.build, engine, sessions, rate, options.repetitions)
                for rate in RATES
                for engine in ENGINES
            ],
        )


if __name__ == "__main__":
    main()
