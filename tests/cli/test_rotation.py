# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""-C, -G and -W."""

from pathlib import Path

import pytest

from captures import ETHERNET, PCAPNG_MAGIC, SECOND, START, load, magic, pcap, pcapng, save, traffic
from programs import refuse, run, succeed, tcpdump

YEAR = 365 * 86400


@pytest.fixture(scope="module")
def bulk():
    """3.5 MB, in which the first file reaches exactly one million bytes and so takes one more."""
    packets = traffic(3500, size=984)
    return [packets[0]._replace(data=packets[0].data[:-24]), *packets[1:]]


def folder(name):
    return {str(path.relative_to(name)): load(path) for path in Path(name).rglob("*.*")}


def at_seconds(*offsets):
    pairs = zip(traffic(len(offsets)), offsets, strict=True)
    packets = [packet._replace(time=START + offset * SECOND) for packet, offset in pairs]
    save("in.pcap", pcap(packets))
    return packets


@pytest.mark.parametrize(
    "line", ["", "tcp", "-W 1", "-W 3", "-W 10", "-W 11", "-G 999", "-G 999 -W 2"]
)
def test_size_as_tcpdump(bulk, line):
    save("in.pcap", pcap(bulk))
    Path("theirs").mkdir()
    tcpdump("-r", "in.pcap", "-C", "1", "-w", "theirs/o.pcap", *line.split())
    succeed("-r", "in.pcap", "-C", "1", "-w", "ours/o.pcap", *line.split())
    assert folder("ours") == folder("theirs") != {}


def test_every_pcapng_file_stands_alone(bulk):
    succeed("-r", save("ng", pcapng((ETHERNET, bulk))), "-C", "2", "-w", "o")
    assert magic("o") == magic("o1") == PCAPNG_MAGIC
    assert sum(int(tcpdump("--count", "-r", name).split()[0]) for name in ("o", "o1")) == 3500


@pytest.mark.parametrize("ring", [[], ["-W", "2"]])
def test_rotated_name_is_the_input(bulk, ring):
    assert "also an input" in refuse("-r", save("o1", pcap(bulk)), "-C", "1", "-w", "o", *ring)
    assert load("o1") == bulk


def test_periods_follow_packet_time():
    packets = at_seconds(0, 9, 10, 19, 35, 44, 45)
    succeed("-r", "in.pcap", "-G", "10", "-w", "out/%H/%M%S.pcap")
    assert folder("out") == {
        "22/1320.pcap": packets[:2],
        "22/1330.pcap": packets[2:4],
        "22/1355.pcap": packets[4:6],
        "22/1405.pcap": packets[6:],
    }


def test_time_jumps():
    packets = at_seconds(0, -YEAR, 10 * YEAR, 0, 10 * YEAR)
    succeed("-r", "in.pcap", "-G", "1", "-w", "out/%Y.pcap")
    assert folder("out") == {"2023.pcap": packets[:2], "2033.pcap": packets[2:]}


def test_names_are_in_local_time(monkeypatch):
    monkeypatch.setenv("TZ", "EAST-3")
    succeed("-r", "in.pcap", "-G", "60", "-w", "out/%F-%H.pcap")
    assert list(folder("out")) == ["2023-11-15-01.pcap"]


def test_no_match_makes_no_period():
    succeed("-r", "in.pcap", "-G", "1", "-w", "out/%S.pcap", "port 1")
    assert not Path("out").exists()


def test_file_limit_ends_the_run():
    packets = at_seconds(0, 0, 1, 2, 3)
    words = ("-r", "in.pcap", "-G", "1", "-W", "2", "-w", "out/%S.pcap", "--count")
    assert succeed(*words) == "3 packets\n"
    assert folder("out") == {"20.pcap": packets[:2], "21.pcap": packets[2:3]}


@pytest.mark.parametrize("ring", [[], ["-C", "1", "-W", "2"]])
def test_name_comes_round_again(ring):
    packets = at_seconds(0, 1, 60)
    assert "written earlier" in refuse("-r", "in.pcap", "-G", "1", "-w", "out/%S.pcap", *ring)
    assert sorted(folder("out").values()) == [packets[:1], packets[1:2]]


@pytest.mark.parametrize("option", ["-C", "-G"])
def test_name_too_long(option):
    assert "name" in refuse("-r", "in.pcap", option, "1", "-w", "x" * 9000)


def test_command_gets_each_closed_file_as_one_word():
    packets = at_seconds(0, 10, 20)
    save("keep", b'#!/bin/sh\n[ $# = 1 ] && mv "$1" done/\n').chmod(0o755)
    Path("done").mkdir()
    succeed("-r", "in.pcap", "-G", "10", "-w", "-%S; $(x) y.pcap", "-z", "./keep")
    assert folder("done") == {f"-{20 + 10 * i}; $(x) y.pcap": [packets[i]] for i in range(3)}


def test_ring_waits_for_the_command_on_a_file_that_it_reuses(bulk):
    save("in.pcap", pcap(bulk))
    save("slow", b'#!/bin/sh\nsleep 0.1; tail -c +25 "$1" >>all\n').chmod(0o755)
    succeed("-r", "in.pcap", "-C", "1", "-W", "1", "-w", "out.pcap", "-z", "./slow")
    assert Path("all").read_bytes() == pcap(bulk)[24:]


@pytest.mark.parametrize(
    ("command", "message"),
    [("false", "false out: ended with status 1"), ("gzip -9", "cannot run gzip -9 on out")],
)
def test_failed_command_is_a_warning(packets, command, message):
    done = run("-r", "in.pcap", "-C", "1", "-w", "out", "-z", command)
    assert (done.returncode, load("out")) == (0, packets)
    assert f"npfc: warning: -z: {message}" in done.stderr.decode()
