# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""What each stored file in samples/ means. Nothing rewrites those files."""

import zlib
from pathlib import Path

import npfilter
from npfc_facts import printed

SAMPLES = Path(__file__).parent / "samples"
TRAFFIC = SAMPLES / "traffic.pcap"


def capture(path):
    for packet in npfilter.open(path):
        yield (
            f"packet {packet.number}",
            f"interface {packet.interface}, link type {packet.linktype}, at {packet.time_ns}, "
            f"{len(packet.data)} of {packet.length} bytes, CRC {zlib.crc32(packet.data):08x}",
        )


def members(path):
    native = npfilter.Filter(sets={"list": []})
    native.sets["list"].load(path)
    yield "members", " ".join(sorted(map(str, native.sets["list"])))


def rules(path):
    native = npfilter.Filter(sets={"bad": ["203.0.113.0/24"]})
    native.load_rules(path)
    for place, rule in enumerate(native.rules, 1):
        matches = [p.number for p in npfilter.open(TRAFFIC) if rule in native.match_all(p.data)]
        actions = {key: value for key, value in sorted(rule.actions.items()) if value}
        yield f"rule {place}", f"{rule.name} {actions} matches {matches}"


def numbers(*words):
    return " ".join(printed("--numbers", "-r", TRAFFIC, *words).split())


def program(path):
    yield "matches", numbers("--bpf", path)


def expression(path):
    yield "matches", numbers("-F", path)


READERS = {
    "written*": capture,
    "*.list*": members,
    "*.rules": rules,
    "*.bpf": program,
    "*.filter": expression,
}


def facts():
    for pattern, reader in READERS.items():
        for path in sorted(SAMPLES.glob(pattern)):
            yield from ((f"{path.name} {name}", value) for name, value in reader(path))
