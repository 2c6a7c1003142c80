# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Traffic that is hard to split over files: ports used again, gaps, fragments, jumps in time."""

import random
from pathlib import Path

from captures import SECOND, START, UDP, Packet, ethernet, pcap, save
from connections import ACK, FIN, RST, SYN, frame, udp
from talk import CLIENT6, SERVER6, Talk, datagram

STEPS = [1000] * 200 + [0, -(10**8), 10**8, 5 * SECOND, 59 * SECOND]


def tunnelled_in_fragments(inner):
    whole = udp(b"\x08\0\0\0\0\0\7\0" + inner, 50000, 4789)
    ends = "203.0.113.1", "203.0.113.2"
    return [frame(*ends, UDP, whole[:24], 0x2000), frame(*ends, UDP, whole[24:], 3)]


def tangle(seed, count):
    rng, time, packets = random.Random(seed), START, []
    pairs = [(f"192.0.2.{i}", "198.51.100.7") for i in range(9)] + [(CLIENT6, SERVER6)]
    talks = [Talk(1024 + i, 80, pairs[i % 10], handshake=False) for i in range(40)]
    while len(packets) < count:
        talk, end, data = rng.choice(talks), rng.randrange(2), rng.choice([b"", b"\0", b"GET /abc"])
        if rng.random() < 0.02:
            talk.sequence[end] = rng.getrandbits(31)
        talk.segment(end, data, rng.choice([ACK] * 12 + [SYN, SYN | ACK, FIN | ACK, RST]))
        one = talk.frames.pop()
        others = [datagram(data, hosts=talk.hosts)], tunnelled_in_fragments(one), [ethernet(6, b"")]
        for each in rng.choice([[one]] * 8 + [*others]):
            time += rng.choice(STEPS) if rng.random() > 0.001 else rng.randint(-999, 999) * SECOND
            packets.append(Packet(time, each, len(each)))
    return packets


def rotate(packets, count, seed=1, folder="archive"):
    """Save them in this many files, cut at random, and return the names."""
    cuts = sorted(random.Random(seed).choices(range(len(packets)), k=count - 1))
    Path(folder).mkdir(exist_ok=True)
    return [
        str(save(f"{folder}/{i:03}.pcap", pcap(packets[start:end], nano=True)))
        for i, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(packets)], strict=True))
    ]
