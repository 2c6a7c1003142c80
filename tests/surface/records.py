# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The record of the public surface: a file for each part, with a fact a line, as NAME: VALUE.

Run as a program, this rewrites it.
"""

from pathlib import Path

import c_facts
import npfc_facts
import python_facts
import sample_facts

FOLDER = Path(__file__).parent / "record"
PARTS = {
    "c": c_facts.library,
    "c++": c_facts.wrapper,
    "kmod": c_facts.module,
    "npfc": npfc_facts.facts,
    "python": python_facts.facts,
    "samples": sample_facts.facts,
}


def read(part):
    lines = (FOLDER / f"{part}.txt").read_text().splitlines()
    return dict(line.split(": ", 1) for line in lines)


def breaks(recorded, present):
    """The recorded facts that no longer hold. A new fact is no break."""
    return [
        f"{name}: was {was}, is {now or 'gone'}"
        for name, was in recorded.items()
        if (now := present.get(name)) != was and not python_facts.extends(was, now)
    ]


if __name__ == "__main__":
    for part, find in PARTS.items():
        facts = dict(find())
        path = FOLDER / f"{part}.txt"
        for line in breaks(read(part), facts) if path.exists() else []:
            print(f"{part} breaks: {line}")
        path.write_text("".join(f"{name}: {value}\n" for name, value in facts.items()))
