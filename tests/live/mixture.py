# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Traffic to replay."""

import itertools
import random
import struct

from captures import TCP, UDP, ethernet, ip
from connections import CLIENT, SERVER, Connection, datagram

# The tags of a frame, from the outermost: each a protocol and its control word.
TAGS = [
    [],
    [(0x8100, 10)],
    [(0x8100, 0)],
    [(0x8100, 5 << 13 | 1 << 12 | 20)],
    [(0x88A8, 10), (0x8100, 20)],
    [(0x8100, 30), (0x8100, 10)],
]


def mixture(count: int = 360) -> list[bytes]:
    """Frames that all differ: TCP, UDP and ARP, over both IPs, with each of TAGS."""
    chance = random.Random(6)
    frames = []
    for serial in range(count):
        host = chance.randrange(1, 9)
        payload = struct.pack("!HH", 1024 + serial, chance.choice([53, 80, 443]))
        payload += bytes(8) + b"\x50\x10" + chance.randbytes(chance.choice([6, 90, 1300]))
        protocol = chance.choice([TCP, UDP])
        kind, packet = chance.choice(
            [
                *2 * [(0x0800, ip(f"192.0.2.{host}", SERVER, protocol, payload))],
                (0x86DD, ip(f"2001:db8::{host}", "2001:db8:1::1", protocol, payload)),
                (0x0806, payload.ljust(28, b"\0")),
            ]
        )
        plain = ethernet(kind, packet)
        tags = b"".join(struct.pack("!HH", *tag) for tag in TAGS[serial % len(TAGS)])
        frames.append(plain[:12] + tags + plain[12:])
    return frames


def numbered(count: int, port: int = 53, first: int = 0, size: int = 20) -> list[bytes]:
    """UDP frames that all differ, in up to 50 flows."""
    return [
        datagram((b"%d" % i).ljust(size), f"192.0.2.{i % 50}", ports=(5000, port))
        for i in range(first, first + count)
    ]


def conversations(count: int = 12) -> list[bytes]:
    """HTTP connections that are all open at once, some tagged or over IPv6, and DNS queries."""
    talks = []
    for i in range(count):
        body = random.Random(i).randbytes(3000 * (i + 1)) + b"needle"
        request = b"GET /%d HTTP/1.1\r\nHost: example.org\r\n\r\n" % i
        reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        hosts = ("2001:db8::1", "2001:db8::2") if i % 4 == 3 else (CLIENT, SERVER)
        talks.append(Connection(2000 + i, hosts, [(), (10,), (10, 20)][i % 3]).talk(request, reply))
        query = struct.pack("!6H", i, 0x100, 1, 0, 0, 0) + b"\x07example\x03org\0\0\1\0\1"
        talks.append([datagram(query, ports=(3000 + i, 53))])
    return [frame for turn in itertools.zip_longest(*talks) for frame in turn if frame]
