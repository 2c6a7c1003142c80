# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Time edits of rules and sets, beside libpcap's compiler and DPDK's rte_acl."""

import argparse
import os

from harness import pin
from report import figure, print_table, ratio
from sizes import CONTESTANTS, KINDS, LARGE, OURS, SMALL, Job, parse_options

EDITS = 100_000
SESSIONS = [SMALL, 100, 400, LARGE["sessions"]]
MEMBERS = [SMALL, 10_000, LARGE["hosts"]]
# The sizes for each contestant. Of rte_acl's two forms, this one builds faster.
PLANS = {
    "sessions": {
        "pass": SESSIONS,
        "text": SESSIONS,
        "libpcap": SESSIONS[:-1],
        "acl-ends": SESSIONS,
    },
    "hosts": {"set": MEMBERS, "acl-ends": MEMBERS},
}
GROWING = {"pass": "sessions", "text": "sessions", "set": "hosts"}
COLUMNS = ["Count", "Median", "Mean", "99.9%", "Worst"]
METHOD = f"""\
A table keeps its size while a new entry is added and a random one removed, {EDITS:,} times or for
a second. Then its verdicts are checked. A session is `ip host X and tcp port Y`; as a Pass it is a
duplicate with two pokes, in one commit. The peers rebuild the whole table for either edit, so they
have one row. Each edit is timed alone, and its time includes one reading of the clock."""


def cells(stats: dict[str, float]) -> list[str]:
    """In microseconds. It takes a thousand samples to have a 99.9th percentile."""
    middle, mean, tail, worst = (
        figure(stats[key] / 1000) for key in ("median", "mean", "tail", "worst")
    )
    return [f"{stats['count']:,.0f}", middle, mean, tail if stats["count"] >= 1000 else "", worst]


def report_edits(options: argparse.Namespace, kind: str) -> None:
    rows = []
    medians = {}
    for name, sizes in PLANS[kind].items():
        for size in sizes if name in options.contestants else []:
            repetitions = options.repetitions if name in OURS else 1
            result = Job("update", kind, size, name, EDITS).run(options, repetitions)
            if isinstance(result, str):
                rows.append([f"{CONTESTANTS[name]}: {result}", f"{size:,}", *[""] * len(COLUMNS)])
                continue
            for edit in ("add", "remove") if name in OURS else ("add",):
                title = f"{CONTESTANTS[name]}: {edit if name in OURS else 'rebuild'}"
                rows.append([title, f"{size:,}", *cells(result[edit])])
                medians[name, edit, size] = result[edit]["median"]
            if (name, size) == ("pass", SMALL):
                rows.insert(0, ["an edit that changes nothing", "", *cells(result["empty"])])
    print_table(f"Microseconds per edit of {KINDS[kind]}.", ["Edit", "Size", *COLUMNS], rows)
    report_ratios(kind, medians)


def report_ratios(kind: str, medians: dict[tuple[str, str, int], float]) -> None:
    base = PLANS[kind]["acl-ends"][1]
    peers = [name for name in PLANS[kind] if name not in OURS and (name, "add", base) in medians]
    rows = [
        [
            f"{CONTESTANTS[name]}: {edit}",
            *(ratio(medians[peer, "add", base] / time) for peer in peers),
            *(
                ratio(medians[name, edit, LARGE[kind]] / medians[name, edit, n])
                for n in (base, SMALL)
            ),
        ]
        for (name, edit, size), time in medians.items()
        if name in OURS and size == base
    ]
    targets = f" The targets for Passes are 1,000 beside libpcap, and 2 for size, from {base}."
    print_table(
        f"Ratios of those medians.{targets if kind == 'sessions' else ''}",
        [
            "Edit",
            *(f"{CONTESTANTS[peer]} / NPF at {base:,}" for peer in peers),
            *(f"{LARGE[kind]:,} / {size:,}" for size in (base, SMALL)),
        ],
        rows,
    )


def report_growth(options: argparse.Namespace, reader_core: int) -> None:
    titles = {"add": "add", "during": "batch, meanwhile", "after": "batch, afterwards"}
    rows = []
    for name, kind in GROWING.items():
        if name in options.contestants:
            job = Job("grow", kind, LARGE[kind], name, reader_core)
            result = job.run(options, options.repetitions)
            assert not isinstance(result, str)
            rows += [
                [f"{CONTESTANTS[name]}: {title}", f"{job.size:,}", *cells(result[part])]
                for part, title in titles.items()
            ]
    print_table(
        "Microseconds while a table grows from one entry, and a reader on a second core matches "
        "batches of 64. Afterwards the reader runs alone for as long, which shows what the machine "
        "adds to the tail.",
        ["Work", "Final size", *COLUMNS],
        rows,
    )


def main() -> None:
    options = parse_options(
        __doc__, [*PLANS, "growth"], [*OURS, "libpcap", "acl-ends"], repetitions=1
    )
    other_cores = os.sched_getaffinity(0) - {options.core}
    print(f"\n## Updates\n\nOn {pin(options.core)}.\n{METHOD}")
    if options.repetitions > 1:
        print(f"NPF's figures are medians over {options.repetitions} processes.")
    for part in options.only:
        if part != "growth":
            report_edits(options, part)
        elif other_cores:
            report_growth(options, min(other_cores))
        else:
            print("\nGrowth is not measured: its reader needs a second core.")


if __name__ == "__main__":
    main()
