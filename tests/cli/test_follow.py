# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""npfc filter --follow."""

import random
import struct
from itertools import pairwise

import pytest

from captures import ETHERNET, RAW, SECOND, UDP, load, pcap, timed
from connections import frame, udp
from programs import numbers, refuse, run, succeed
from talk import CLIENT, CLIENT6, SERVER, SERVER6, Talk, damage, datagram

V4, V6 = (CLIENT, SERVER), (CLIENT6, SERVER6)
PASV = b"227 Entering Passive Mode (198,51,100,7,195,80).\r\n"
ANNOUNCEMENTS = [
    (V4, 1, PASV),
    (V4, 1, b"227-Several\r\n lines\r\n227 =198,51,100,7,195,80\r\n"),
    (V4, 1, b"227 Behind a NAT (10,0,0,1,195,80)\r\n"),
    (V4, 1, b"229 Extended (|||50000|)\r\n"),
    (V6, 1, b"229 Extended (!!!50000!)\n"),
    (V4, 0, b"port 192,0,2,1,195,80\r\n"),
    (V4, 0, b"EPRT |1|192.0.2.1|50000|\r\n"),
    (V6, 0, b"EPRT |2|2001:db8::1|50000|\r\n"),
]


def kept(frames, *words, link=ETHERNET, step=1000):
    return numbers("-r", "-", *words, input=pcap(timed(frames, step), link))


def check(parts, *words, wrap=bytes, **how):
    """`parts` are lists of frames, each with whether they are to be kept."""
    frames = [(wanted, wrap(each)) for wanted, part in parts for each in part]
    expected = [number for number, (wanted, _) in enumerate(frames, 1) if wanted]
    assert kept([each for _, each in frames], *words, **how) == expected


def transfer(sport=2000, dport=50000, hosts=V4):
    return Talk(sport, dport, hosts).answer(b"data").close().frames


def session(hosts=V4, end=1, line=PASV, size=1400, port=21):
    towards = hosts if end else hosts[::-1]
    other = ("2001:db8::9" if hosts == V6 else "203.0.113.9"), towards[1]
    control = Talk(1024, port, hosts).answer(b"220 Hello\r\n").say(end, line, size)
    return [
        (False, transfer(1999, hosts=towards)),
        (True, control.frames),
        (False, transfer(dport=50001, hosts=towards)),
        (False, transfer(hosts=other[::-1])),
        (False, transfer(50000, 80, towards)),
        (False, [datagram(b"", 2000, 50000, towards)]),
        (True, transfer(hosts=towards)),
        (False, transfer(hosts=towards)),
        (False, transfer(2001, hosts=towards)),
    ]


def tagged(data, vlan=7):
    return data[:12] + struct.pack("!HH", 0x8100, vlan) + data[12:]


def tunnelled(data):
    return datagram(b"\x08" + bytes(5) + b"\1\0" + data, dport=4789, hosts=("10.1.1.1", "10.1.1.2"))


def with_options(data):
    """IPv6 with a header of destination options."""
    header = data[:18] + struct.pack("!HB", len(data) - 46, 60) + data[21:54]
    return header + data[20:21] + bytes(7) + data[54:]


@pytest.mark.parametrize(("hosts", "end", "line"), ANNOUNCEMENTS)
@pytest.mark.parametrize("size", [1, 1400])
def test_ftp_keeps_the_announced_connection_alone(hosts, end, line, size):
    check(session(hosts, end, line, size), "--follow=ftp", "tcp port 21")


def test_ftp_in_other_places():
    check(session(port=2121), "--follow=ftp", "tcp port 2121")
    check(session(), "--follow=ftp", "tcp port 21", wrap=lambda data: data[14:], link=RAW)
    check(session(), "--follow=ftp", "vlan and tcp port 21", wrap=tagged)
    check(session(), "--follow=ftp", "--deep", "tcp port 21", wrap=tagged)
    check(session(), "--follow=ftp", "--deep", "tcp port 21", wrap=tunnelled)
    check(session(*ANNOUNCEMENTS[4]), "--follow=ftp", "--deep", "port 21", wrap=with_options)


@pytest.mark.parametrize(
    "line",
    [
        b"227 (198,51,100,7,195)\r\n",
        b"227 (198,51,100,7,451,80)\r\n",
        b"229 (|||115536|)\r\n",
        b"211-Status\r\n" + PASV + b"211 End\r\n",
        b"PORT 198,51,100,7,195,80\r\n",
        b"234 TLS from here on\r\n" + PASV,
    ],
)
def test_ftp_lines_that_announce_nothing(line):
    control = Talk(dport=21).answer(line).frames
    check([(True, control), (False, transfer())], "--follow=ftp", "port 21")


def test_ftp_serves_two_clients_on_one_port():
    controls = [(True, Talk(port, 21).answer(PASV).frames) for port in (1024, 1025)]
    transfers = [(port < 2002, transfer(port)) for port in (2000, 2001, 2002)]
    check(controls + transfers, "--follow=ftp", "port 21")


@pytest.mark.parametrize(("wait", "wanted"), [(290, True), (310, False)])
def test_an_announcement_expires(wait, wanted):
    control = Talk(dport=21).answer(PASV).frames
    parts = [(True, control), (False, wait * [datagram(b"")]), (wanted, transfer())]
    check(parts, "--follow=ftp", "port 21", step=SECOND)


def test_a_flood_of_announcements_is_bounded_and_reported():
    lines = b"".join(b"229 (|||%d|)\r\n" % port for port in range(30000, 30000 + 16385))
    control = Talk(dport=21).answer(lines).frames
    data = pcap(timed(control + transfer(dport=30000) + transfer(dport=30001)))
    done = run("-r", "-", "--count", "--follow=ftp", "port 21", input=data)
    assert done.stdout == b"%d packets\n" % (len(control) + len(transfer()))
    assert done.stderr.endswith(b"forgotten: 1\n")


def fragments(hosts, number, dport):
    whole, pieces = udp(bytes(40), 1024, dport), []
    for start, stop in pairwise([0, 16, 32, 48]):
        more, data = stop < len(whole), whole[start:stop]
        if hosts == V6:
            pieces.append(frame(*V6, 44, struct.pack("!BxHI", UDP, start | more, number) + data))
        else:
            piece = frame(*V4, UDP, data, start // 8 | more << 13)
            pieces.append(piece[:18] + struct.pack("!H", number) + piece[20:])
    return pieces


@pytest.mark.parametrize("hosts", [V4, V6])
@pytest.mark.parametrize("kind", ["fragments", "connection"])
@pytest.mark.parametrize("wrap", [bytes, tagged, tunnelled])
def test_fragments(hosts, kind, wrap):
    wanted, other = fragments(hosts, 1, 5060), fragments(hosts, 2, 9)
    parts = [(True, wanted[:1]), (False, other), (True, wanted[:0:-1])]
    reused = [(False, fragments(hosts, 1, 9))]
    check(parts + reused, "--follow", kind, "--deep", "udp port 5060", wrap=wrap)


def test_fragments_before_the_first_are_counted():
    first, second, third = fragments(V4, 1, 5060)
    data = pcap(timed([third, first, second]))
    done = run("-r", "-", "--numbers", "--follow=fragments", "udp port 5060", input=data)
    assert (done.returncode, done.stdout) == (0, b"2\n3\n")
    assert done.stderr.endswith(b"before their datagram's first: 1\n")


def test_connection_keeps_the_rest_both_ways():
    frames = Talk().ask(b"GET ").answer(b"fine").close().frames
    parts = [(False, frames[:3]), (True, frames[3:4]), (False, transfer(1025, 80))]
    parts += [(True, frames[4:]), (False, transfer(1024, 80))]
    check(parts, "--follow=connection", "tcp[20:4] = 0x47455420")


def test_connection_goes_by_vlan_and_ends_when_idle():
    query, answer = datagram(b""), datagram(b"", 53, 1024, V4[::-1])
    parts = [(True, [tagged(query)]), (False, [tagged(answer, 8)]), (True, [tagged(answer)])]
    parts += [(False, 3 * [answer]), (False, [tagged(answer)])]
    check(parts, "--follow=connection", "--deep", "dst port 53", step=20 * SECOND)


@pytest.mark.parametrize("words", [["ftp,connection"], ["connection", "--follow=ftp"]])
def test_kinds_combine_and_reach_every_output(words):
    packets = timed(each for _, part in session() for each in part)
    wanted = [packets[n - 1] for n in kept([p.data for p in packets], "--follow=ftp", "port 21")]
    words = "-r", "-", "--count", "-w", "out.pcap", "--follow", *words, "dst port 21"
    assert succeed(*words, input=pcap(packets)) == f"{len(wanted)} packets\n"
    assert load("out.pcap") == wanted
    assert succeed(*words, "-c", "9", input=pcap(packets)) == "9 packets\n"


def test_refusals():
    assert "not 'ft'" in refuse("-r", "in.pcap", "--follow=ftp,ft")
    assert "not ''" in refuse("-r", "in.pcap", "--follow=ftp,")
    assert "--rules" in refuse("-r", "in.pcap", "--follow=ftp", "--rules", "any")


def test_garbage_only_adds_to_the_matches():
    rng = random.Random(1)
    sound = [each for how in ANNOUNCEMENTS for _, part in session(*how) for each in part]
    sound += 20 * (fragments(V4, 1, 21) + fragments(V6, 1, 21))
    frames = [damage(rng, rng.choice([bytes, tunnelled])(each)) for each in 20 * sound]
    frames = [each[: rng.choice([999, rng.randrange(120)])] for each in frames]
    words = "-r", "-", "--numbers", "--deep", "port 21"
    plain = run(*words, input=pcap(timed(frames)))
    followed = run("--follow=ftp,connection", *words, input=pcap(timed(frames)))
    assert followed.returncode == 0, followed.stderr.decode()
    assert set(plain.stdout.split()) < set(followed.stdout.split())
