# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""TCP connections and datagrams as frames, and running the commands that track them."""

import csv
import io
import itertools
import random
import struct
from pathlib import Path

from captures import TCP, UDP, ethernet, ip, pcap, save, timed
from programs import run

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
CLIENT, SERVER = "192.0.2.10", "198.51.100.20"


def frame(source, destination, protocol, payload, fragment=0, *, vlans=()):
    kind = 0x86DD if ":" in source else 0x0800
    packet = ethernet(kind, ip(source, destination, protocol, payload, fragment))
    return packet[:12] + b"".join(struct.pack("!HH", 0x8100, vlan) for vlan in vlans) + packet[12:]


def udp(payload, sport, dport):
    return struct.pack("!4H", sport, dport, 8 + len(payload), 0) + payload


def datagram(data, source=CLIENT, destination=SERVER, ports=(5000, 53)):
    return frame(source, destination, UDP, udp(data, *ports))


def vxlan(inner, network):
    header = struct.pack("!II", 8 << 24, network << 8)
    return datagram(header + inner, "203.0.113.1", "203.0.113.2", (50000, 4789))


class Connection:
    """Side 0 is the client. A frame that is made and left out is a gap."""

    def __init__(self, port=40000, hosts=(CLIENT, SERVER), vlans=(), first=1000, server_port=80):
        self.hosts, self.ports, self.vlans = hosts, (port, server_port), vlans
        self.next = [first, first + 6000]

    def send(self, side, data=b"", flags=ACK):
        other = 1 - side
        numbers = self.next[side], self.next[other] if flags & ACK else 0
        header = struct.pack(
            "!HHIIBB3H", self.ports[side], self.ports[other], *numbers, 5 << 4, flags, 65535, 0, 0
        )
        self.next[side] += len(data) + bool(flags & (SYN | FIN))
        return frame(self.hosts[side], self.hosts[other], TCP, header + data, vlans=self.vlans)

    def open(self):
        return [self.send(0, flags=SYN), self.send(1, flags=SYN | ACK), self.send(0)]

    def close(self):
        return [self.send(0, flags=FIN | ACK), self.send(1, flags=FIN | ACK), self.send(0)]

    def talk(self, request, reply=b"", size=1000):
        frames = self.open()
        for side, data in enumerate((request, reply)):
            frames += [self.send(side, data[at : at + size]) for at in range(0, len(data), size)]
        return frames + self.close()


def capture(frames, name="in.pcap", step=1_000_000):
    save(name, pcap(timed(frames, step)))


def crowd(count, largest=3000):
    """Save connections that are all open at once, and return the data of their streams."""
    chance = random.Random(1)
    talks, streams = [], []
    for i in range(count):
        hosts = (
            (f"2001:db8::{i + 1:x}", "2001:db8:1::1")
            if i % 5 == 0
            else (f"192.0.2.{i % 250}", SERVER)
        )
        both = [chance.randbytes(chance.randint(1, largest)) for _ in range(2)]
        talks.append(Connection(1024 + i, hosts).talk(*both))
        streams += both
    capture(one for turn in itertools.zip_longest(*talks) for one in turn if one)
    return streams


def track(command, *words, **how):
    """Standard output and error of a run on in.pcap that must succeed."""
    done = run(command, "-r", "in.pcap", *words, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


def rows(command, *words, **how):
    return parse_csv(track(command, *words, **how)[0])


def column(name, command, *words):
    return [row[name] for row in rows(command, *words)]


def files(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
