#!/usr/bin/env python3
# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Check that the named files include only what the table of layers in a page allows."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
# Of these folders, only the exceptions may include a header of the system's.
FREESTANDING = ("vm/", "stream/")
EXCEPTIONS = ("vm/port/", "vm/vector/avx", "stream/proto/")


def read_layers(page: Path) -> dict[str, list[str]]:
    """For each folder in the table, the other layers and single headers that it may include."""
    section = page.read_text().partition("\n## Layers\n")[2].partition("\n## ")[0]
    layers = {}
    for row in re.findall(r"^\| (`.*)\|$", section, re.MULTILINE):
        folders, _, allowed = (re.findall(r"`([^`]+)`", cell) for cell in row.split("|"))
        layers.update(dict.fromkeys(folders, allowed))
    return layers


def layer_of(path: str, layers: dict[str, list[str]]) -> str:
    return max((folder for folder in layers if path.startswith(folder)), key=len, default="")


def faults(path: str, layers: dict[str, list[str]]) -> Iterator[str]:
    layer = layer_of(path, layers)
    if not layer:
        yield f"{path}: in no layer"
        return
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        if not (found := INCLUDE.match(line)):
            continue
        bracket, name = found.groups()
        header = f"include/{name}" if name.startswith("npf/") else name
        other = "" if ".." in header else layer_of(header, layers)
        if other or bracket == '"' or ".." in header or Path(header).exists():
            if other != layer and not {other, header} & set(layers[layer]):
                yield f"{path}:{number}: {layer} may not include {name}"
        elif path.startswith(FREESTANDING) and not path.startswith(EXCEPTIONS):
            yield f"{path}:{number}: {layer} is freestanding, and may not include <{name}>"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("files", nargs="+", help="paths from the top of the tree")
    args = parser.parse_args()
    layers = read_layers(args.page)
    found = [fault for path in args.files for fault in faults(path, layers)]
    if found:
        print(*found, f"See the layers in {args.page}.", sep="\n", file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
