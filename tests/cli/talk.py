# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Conversations as frames, and the rows that npfc makes of them."""

import json

from captures import UDP, pcap, timed
from connections import ACK, FIN, Connection, frame, parse_csv, udp
from programs import run

CLIENT, SERVER = "192.0.2.1", "198.51.100.7"
CLIENT6, SERVER6 = "2001:db8::1", "2001:db8::7"


def datagram(payload, sport=1024, dport=53, hosts=(CLIENT, SERVER)):
    return frame(*hosts, UDP, udp(payload, sport, dport))


class Talk:
    """A TCP connection. Its calls chain, and leave their frames in `frames`."""

    def __init__(self, sport=1024, dport=80, hosts=(CLIENT, SERVER), handshake=True, frames=None):
        self.connection = Connection(sport, hosts, server_port=dport)
        self.hosts, self.sequence = hosts, self.connection.next
        self.frames = [] if frames is None else frames
        if handshake:
            self.frames += self.connection.open()

    def segment(self, end, data=b"", flags=ACK):
        self.frames.append(self.connection.send(end, data, flags))
        return self

    def say(self, end, data, size=1400):
        for at in range(0, len(data), size):
            self.segment(end, data[at : at + size])
        return self

    def ask(self, data):
        return self.say(0, data)

    def answer(self, data):
        return self.say(1, data)

    def lose(self, end, data):
        """The capture misses data that arrives, and is acknowledged."""
        self.sequence[end] += len(data)
        return self.segment(1 - end)

    def play(self, script, size=1400):
        for end, data in script:
            self.say(end, data, size)
        return self

    def close(self):
        return self.segment(1, flags=FIN | ACK).segment(0, flags=FIN | ACK).segment(1)


def every_cut(script, dport):
    """A connection for each place where one message can be cut, and one with all of the cuts."""
    talks = [Talk(1024, dport).play(script, 1)]
    for turn, (end, data) in enumerate(script):
        for at in range(1, len(data)):
            cut = [*script[:turn], (end, data[:at]), (end, data[at:]), *script[turn + 1 :]]
            talks.append(Talk(1024 + len(talks), dport).play(cut))
    return [talk.close() for talk in talks]


def capture(talks):
    return pcap(timed(each for talk in talks for each in getattr(talk, "frames", [talk])))


def output(command, talks, *words):
    """`talks` may hold single frames too."""
    done = run(command, "-r", "-", *words, input=capture(talks))
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def rows(command, talks, *words):
    """By the client's port, since a hole delays a connection's rows."""
    lines = output(command, talks, "--format=json", *words).splitlines()
    return sorted(map(json.loads, lines), key=lambda row: max(row["sport"], row["dport"]))


def csv_rows(command, talks, *words):
    return parse_csv(output(command, talks, *words))


def cells(table, names):
    return [tuple(row[name] for name in names.split()) for row in table]


def damage(rng, data):
    """Change, drop, repeat or add a few runs of bytes."""
    data = bytearray(data)
    for _ in range(rng.randrange(4)):
        at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 9])
        data[at : at + size] = rng.choice([b"", rng.randbytes(size), data[at : at + size] * 9])
    return bytes(data)


def damaged_talks(rng, script, dport, count):
    talks = []
    for port in range(1024, 1024 + count):
        talk = Talk(port, dport, handshake=rng.random() < 0.8)
        for end, data in script:
            data = damage(rng, data)
            while data:
                size = rng.choice([1, 7, 40, 1400])
                (talk.lose if rng.random() < 0.04 else talk.say)(end, data[:size])
                data = data[size:]
        talks.append(talk.close() if rng.random() < 0.7 else talk)
    return talks
