# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Each limit that refuses: just past it, and with no end. The message must name it."""

import lzma
import struct
import zlib
from collections.abc import Callable
from itertools import chain, count, islice, repeat
from typing import NamedTuple

import pytest

from capped import KIB, MIB, capped
from captures import ETHERNET, pcap, pcapng
from programs import complaint


class Limit(NamedTuple):
    """The input is the head, so many pieces, and the tail."""

    command: str
    head: bytes
    piece: bytes | Callable[[int], bytes]
    past: int
    tail: bytes
    message: str
    mib: int = 64


def host(i):
    return b"10.%d.%d.%d" % (i >> 15 & 255, i >> 7 & 255, i << 1 & 255)


def interface(options=b""):
    size = struct.pack("<I", 20 + len(options))
    return b"\1\0\0\0" + size + struct.pack("<HHI", ETHERNET, 0, 0) + options + size


def option(code, value):
    return struct.pack("<HH", code, len(value)) + value + bytes(-len(value) % 4)


def packet_head(length):
    return pcap([]) + struct.pack("<4I", 0, 0, length, length)


def xz_head(dictionary):
    block = bytes([2, 0, 0x21, 1, dictionary, 0, 0, 0])
    return lzma.compress(b"")[:12] + block + struct.pack("<I", zlib.crc32(block))


READ, TEXT = "-r - --count", "-r in.pcap -F -"
LIST, RULES, BPF = "-r in.pcap --set s=- host @s", "-r in.pcap --rules -", "-r in.pcap --bpf -"
SECTION, ZSTD = pcapng(), b"\x28\xb5\x2f\xfd\0"
ZEROS, LETTERS, COMMENT = bytes(KIB), b"a" * KIB, b"#" * (KIB - 1) + b"\n"
# It takes 254 prefixes.
WIDEST = b"::1-" + b"ffff:" * 7 + b"fffe\n"

CAPTURES = {
    "packet": Limit(READ, packet_head(16 * MIB + 1), ZEROS, 16 * KIB, b"\0", "16 MiB"),
    "longest packet": Limit(READ, packet_head(2**32 - 1), ZEROS, 1, b"", "16 MiB"),
    "block": Limit(
        READ, SECTION + interface() + struct.pack("<II", 6, 17 * MIB + 4), ZEROS, 1, b"", "17 MiB"
    ),
    "interfaces": Limit(READ, SECTION, interface(), 65_537, b"", "65536 interfaces"),
    "options": Limit(READ, SECTION, interface(option(1, LETTERS * 32)), 513, b"", "16 MiB"),
    "decimal times": Limit(READ, SECTION, interface(option(9, b"\x14")), 1, b"", "10^-19"),
    "binary times": Limit(READ, SECTION, interface(option(9, b"\xc0")), 1, b"", "2^-63"),
    "zstd window": Limit(READ, ZSTD + bytes([18 << 3 | 1]), ZEROS, 1, b"", "256 MiB"),
    "xz dictionary": Limit(READ, xz_head(33), ZEROS, 1, b"", "256 MiB"),
    "names of -V": Limit("-V - --count", b"", COMMENT, 64 * KIB, b"a", "64 MiB", 160),
}
# Text with no end meets the limit on its length before these.
TEXTS = {
    "terms": Limit(TEXT, b"", b"ip or ", 249_999, b"ip", "250000 terms", 160),
    "nesting": Limit(TEXT, b"", b"not ", 1001, b"ip", "1000 deep"),
    "parentheses": Limit(TEXT, b"", b"(" * KIB, 8000, b"ip", "1000 deep"),
    "memory": Limit(
        TEXT, b"", lambda i: b"port %d or " % (i % 65536), 160_000, b"ip", "512 MiB", 640
    ),
    "tags": Limit(TEXT, b"", b"vlan and ", 1001, b"ip", "limit is 1000"),
    "protochains": Limit(TEXT, b"", b"ip protochain 6 or ", 257, b"ip", "256"),
    "value": Limit(TEXT, b"host ", b"a" * 16, 16, b"", "255 bytes"),
    "deep indexes": Limit(
        f"{TEXT} --deep", b"ip[" * 900 + b"0", b":2]", 900, b"=1", "100000 terms", 160
    ),
    "name": Limit(RULES, b"", b"a" * 67, 3, b": ip", "200 bytes"),
    "value of an action": Limit(RULES, b"a: => queue ", b"9", 10, b"", "4294967295"),
}
FILES = {
    "text": Limit(TEXT, b"", COMMENT, 8 * KIB, b" ", "8 MiB"),
    "row": Limit(LIST, b"10.0.0.1 ", LETTERS, KIB, b"", "1024 KiB"),
    "quoted row": Limit(LIST, b'10.0.0.1,"', COMMENT, KIB, b'"', "quote is not closed"),
    "ranges": Limit(LIST, b"", WIDEST, 100_000_000 // 254 + 1, b"", "100000000 prefixes"),
    "titles": Limit(LIST, b"", b"title\n", 11, b"10.0.0.1", "line 11"),
    "rule": Limit(RULES, b"a: ", b" " * KIB, 8 * KIB, b"", "8192 KiB"),
    "kept pipe": Limit("-r two.pcapng --rules -", b"", COMMENT, 256 * KIB, b"\n", "256 MiB"),
    "patterns": Limit("grep -r in.pcap -f -", b"", COMMENT, 16 * KIB, b"a", "16 MiB", 160),
    "instructions": Limit(BPF, b"", b"{ 6, 0, 0, 1 },\n", 65_536, b"", "65535 instructions"),
}
CLASSIC, EBPF = "compile -ddd", "compile --emit=ebpf -o out"
PROGRAMS = {
    "classic code": Limit(
        f"{CLASSIC} -F -", b"", lambda i: b"host %s or " % host(i), 40_000, b"ip", "65535", 160
    ),
    "classic set": Limit(
        f"{CLASSIC} --set s=- src @s", b"", lambda i: host(i) + b"\n", 65_536, b"", "65535"
    ),
    "eBPF rules": Limit(
        f"{EBPF} --rules -", b"", lambda i: b"r%d: len > %d\n" % (i, i), 4095, b"", "4094", 160
    ),
    "eBPF jump": Limit(
        f"{EBPF} -F -", b"", lambda i: b"link[%d] > 7 or " % i, 2000, b"ip", "for eBPF's", 160
    ),
}
LIMITS = CAPTURES | TEXTS | FILES | PROGRAMS


def expect_refusal(limit, times):
    pieces = map(limit.piece, count()) if callable(limit.piece) else repeat(limit.piece)
    content = chain([limit.head], islice(pieces, times), [limit.tail])
    status, _, errors = capped(limit.command, content, limit.mib)
    assert limit.message in complaint(status, errors.encode())


@pytest.mark.parametrize("name", LIMITS)
def test_just_past(name):
    expect_refusal(LIMITS[name], LIMITS[name].past)


@pytest.mark.parametrize("name", CAPTURES | FILES)
def test_endless(name):
    expect_refusal(LIMITS[name], None)


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("terms", 1_300_000),
        ("nesting", 2_000_000),
        ("tags", 100_000),
        ("protochains", 100_000),
        ("value", 500_000),
        ("name", 100_000),
        ("classic set", 300_000),
        ("eBPF rules", 40_000),
        ("eBPF jump", 20_000),
    ],
)
def test_far_past(name, times):
    expect_refusal(LIMITS[name]._replace(mib=160), times)


@pytest.mark.parametrize("excess", [1, 2**60])
@pytest.mark.parametrize(
    ("line", "most", "message"),
    [
        ("-r in.pcap --threads {}", 64, "64"),
        ("flows -r in.pcap --threads {}", 64, "64"),
        ("-i none --queues {}", 256, "256"),
        ("-i none --chunk-size {}", 16 * MIB, "16 MiB"),
        ("-i none -B {}", 2**30, str(2**30)),
    ],
)
def test_numbers(line, most, message, excess):
    status, _, errors = capped(line.format(most + excess))
    assert message in complaint(status, errors.encode())


@pytest.mark.parametrize(
    ("line", "word", "most"),
    [("", "-i none{}", 64), ("streams -r in.pcap --count", "--policy=::{:x}=last", 4096)],
)
@pytest.mark.parametrize("times", [1, 3])
def test_repeated_options(line, word, most, times):
    status, _, errors = capped(" ".join([line, *map(word.format, range(times * most + 1))]))
    assert str(most) in complaint(status, errors.encode())
