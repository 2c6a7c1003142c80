#!/usr/bin/env python3
# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Draw the README's chart, as SVG, from the first table of engines in the page that is named."""

import sys
from pathlib import Path

ROW = "geometric mean"
TITLE = "Nanoseconds a packet, in batches, as the mean over four filters"
# For each column: its label, and whether it is NPF.
BARS = {
    "libpcap": ("libpcap", False),
    "DPDK JIT": ("DPDK's JIT", False),
    "C": ("hand-written C", False),
    "avx512": ("NPF, vector", True),
    "jit": ("NPF, JIT", True),
}
WIDTH, LEFT, LONGEST, TOP, STEP = 600, 130, 400, 44, 28


def read_times(page: str) -> dict[str, str]:
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines()]
    header = next(row for row in rows if set(BARS) <= set(row))
    means = next(row for row in rows if row and row[0].startswith(ROW))
    return {name: means[header.index(name)] for name in BARS}


def draw(times: dict[str, str]) -> str:
    scale = LONGEST / max(map(float, times.values()))
    height = TOP + STEP * len(times) + 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img" '
        'font-family="sans-serif" font-size="14" fill="#1f2328">',
        f"<title>{TITLE}</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-weight="bold">{TITLE}</text>',
    ]
    for index, (name, time) in enumerate(times.items()):
        label, ours = BARS[name]
        top, length = TOP + STEP * index, round(scale * float(time))
        lines += [
            f'<text x="{LEFT - 8}" y="{top + 15}" text-anchor="end">{label}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length}" height="20" '
            f'fill="{"#0969da" if ours else "#afb8c1"}"/>',
            f'<text x="{LEFT + length + 6}" y="{top + 15}">{time}</text>',
        ]
    return "\n".join([*lines, "</svg>"])


if __name__ == "__main__":
    print(draw(read_times(Path(sys.argv[1]).read_text())))
