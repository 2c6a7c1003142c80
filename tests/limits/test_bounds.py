# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Each limit that traffic may pass: the run goes on within its cap, and says what it left out."""

import gzip
import struct
from collections import Counter
from itertools import chain, repeat

import pytest

from capped import KIB, MIB, capped
from captures import UDP, pcap, records, timed
from connections import CLIENT, SERVER, SYN, Connection, datagram, frame, parse_csv, udp

GET, OK = b"GET / HTTP/1.1\r\n", b"HTTP/1.1 200 OK\r\n"
SEGMENT = 32 * KIB


def survive(line, content, mib=64):
    status, output, errors = capped(f"{line} -r -", chain([pcap([])], content), mib)
    assert status == 0, errors
    return output, errors


def record(one):
    return records(timed([one]))


def talk(turns, hole=0):
    one = Connection()
    yield from map(record, one.open())
    one.next[0] += hole
    for side, data in turns:
        for at in range(0, len(data), SEGMENT):
            yield record(one.send(side, data[at : at + SEGMENT]))


def crowd(one, count):
    """An IPv4 frame, between a new pair of hosts each time."""
    whole = record(one)
    head, tail, pack = whole[:42], whole[50:], struct.Struct("!II").pack
    return (head + pack(2**24 + i, 2**31 + i) + tail for i in range(count))


def notes(*turns):
    return [row["notes"] for row in parse_csv(survive("http", talk(chain(*turns)))[0])]


@pytest.mark.parametrize(
    ("piece", "times"),
    [(b"a" * KIB, 64), (b"a" * MIB, 100), (b"\r\nA: b", 256), (b"\r\nA: b" * 100_000, 20)],
    ids=["long", "far too long", "many", "far too many"],
)
def test_http_fields(piece, times):
    turns = [(0, GET + b"A: ")], repeat((0, piece), times), [(0, b"\r\n\r\n")]
    assert notes(*turns) == ["request-limit"]


@pytest.mark.parametrize(("piece", "times"), [(KIB, 64), (MIB, 100)])
def test_http_first_line(piece, times):
    start, end = GET + b"\r\nGET /", b" HTTP/1.1\r\n\r\n"
    assert len(notes([(0, start)], repeat((0, b"a" * piece), times), [(0, end)])) == 1


@pytest.mark.parametrize("mib", [2, 2000])
def test_http_body(mib):
    bomb = gzip.compress(bytes(MIB)) * mib
    head = OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(bomb)
    output, _ = survive("http -o out", talk([(0, GET + b"\r\n"), (1, head + bomb)]))
    assert [row["notes"] for row in parse_csv(output)] == ["response-limit"]


@pytest.mark.parametrize("count", [1025, 20_000])
def test_http_requests_that_wait(count):
    turns = [(0, (GET + b"\r\n") * count), (1, (OK + b"Content-Length: 0\r\n\r\n") * count)]
    table = parse_csv(survive("http", talk(turns))[0])
    halves = Counter((bool(row["method"]), bool(row["status"])) for row in table)
    assert halves == {(True, True): 1024, (True, False): count - 1024, (False, True): count - 1024}


def test_flows_past_the_budget():
    _, errors = survive(
        "streams --count --memory 8m", crowd(Connection().send(0, b"", SYN), 400_000)
    )
    assert "400000 flows" in errors and "--memory gives more" in errors


def test_held_data_past_the_budget():
    output, _ = survive("streams --count --memory 8m", talk(repeat((0, bytes(MIB)), 60), hole=1))
    assert output.endswith(f" {60 * MIB} bytes\n")


def test_fragments_past_the_budget():
    first = frame(CLIENT, SERVER, UDP, udp(bytes(1000), 1, 2), 0x2000)
    _, errors = survive("flows --memory 8m", crowd(first, 100_000))
    assert "100000 incomplete fragments" in errors


def in_fragments(payload, source, cut):
    first, last = payload[:cut], payload[cut:]
    return [frame(source, SERVER, UDP, first, 0x2000), frame(source, SERVER, UDP, last, cut // 8)]


def ports_of_flows(frames):
    return [row["dport"] for row in parse_csv(survive("flows --memory 8m", map(record, frames))[0])]


@pytest.mark.parametrize(("size", "ports"), [(65_535, ["2"]), (65_556, []), (120_000, [])])
def test_a_joined_datagram(size, ports):
    payload = udp(bytes(65_507), 1, 2).ljust(size - 20)
    assert ports_of_flows(in_fragments(payload, CLIENT, 60_000)) == ports


@pytest.mark.parametrize(("levels", "ports"), [(4, ["2"]), (5, []), (12, [])])
def test_fragments_within_fragments(levels, ports):
    frames = in_fragments(udp(bytes(8), 1, 2), CLIENT, 8)
    for level in range(1, levels):
        tunnelled = [udp(b"\x08\0\0\0\0\0\7\0" + one, 50000, 4789) for one in frames]
        frames = [piece for one in tunnelled for piece in in_fragments(one, f"10.0.0.{level}", 24)]
    assert ports_of_flows(frames) == ports


@pytest.mark.parametrize(
    ("what", "one", "most", "excess", "mib"),
    [
        ("fragments", frame(CLIENT, SERVER, UDP, udp(b"", 1, 2), 0x2000), 65_536, 1, 64),
        ("fragments", frame(CLIENT, SERVER, UDP, udp(b"", 1, 2), 0x2000), 65_536, 600_000, 64),
        ("connection", datagram(b""), 1_000_000, 1, 256),
    ],
    ids=["datagrams", "far too many datagrams", "flows"],
)
def test_following(what, one, most, excess, mib):
    output, errors = survive(f"--count --follow {what} udp", crowd(one, most + excess), mib)
    assert output == f"{most + excess} packets\n" and f"forgotten: {excess}\n" in errors


def test_hosts_of_a_report():
    page, _ = survive("report --memory 8m", crowd(datagram(b""), 2**19 + 1), 160)
    assert "too many to count all" in page
