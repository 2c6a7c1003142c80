# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Objects from npfc, loaded by bpftool and changed by npfc."""

import json
import socket
import subprocess
from ipaddress import ip_address
from pathlib import Path

import pytest

from captures import TCP, UDP, ethernet, ip, ports
from programs import NPFC, PATIENCE, complaint, refuse, run, started, succeed, terminal

XDP_DROP, XDP_PASS, ALL_BYTES = 1, 2, 2**32 - 1
VERDICTS = {"ebpf": (0, ALL_BYTES), "xdp": (XDP_DROP, XDP_PASS)}
PIN = "bpf/filter"
BAD = ("--set", "bad=bad.txt", "host @bad")


def tool(*words):
    done = subprocess.run(words, check=False, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout


def load(form, *words):
    succeed("compile", f"--emit={form}", "-o", "filter.o", *words)
    tool("bpftool", "prog", "load", "filter.o", PIN)


def update(*words):
    assert succeed("compile", "--update", PIN, *words) == ""


def write(path, lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines))


def frame(source, port=80, protocol=TCP):
    ethertype, destination = (0x86DD, "2001:db8:f::1") if ":" in source else (0x800, "198.51.100.1")
    return ethernet(ethertype, ip(source, destination, protocol, ports(1024, port)))


def result(form, packet):
    # A test run takes the Ethernet header off before a socket filter sees the packet.
    Path("packet").write_bytes(packet if form == "xdp" else ethernet(0x88B5, packet))
    answer = tool("bpftool", "-j", "prog", "run", "pinned", PIN, "data_in", "packet")
    return json.loads(answer)["retval"]


def kept(form, *sources):
    return [source for source in sources if VERDICTS[form].index(result(form, frame(source)))]


@pytest.mark.parametrize("form", VERDICTS)
def test_members_are_in_force_after_a_plain_load_and_change_in_place(kernel, form):
    sources = "192.0.2.1", "192.0.2.2", "10.7.255.255", "10.8.0.0", "2001:db8::9", "2001:db8:1::"
    write("bad.txt", ["192.0.2.1", "10.0.0.0/13", "2001:db8::/49"])
    load(form, *BAD)
    assert kept(form, *sources) == ["192.0.2.1", "10.7.255.255", "2001:db8::9"]
    for members in (sources[1::2], sources[4:], sources[:1]):
        write("bad.txt", members)
        update(*BAD)
        assert kept(form, *sources) == list(members)


def test_a_million_members(kernel):
    members = [socket.inet_ntoa((0x0A000000 + 3 * n).to_bytes(4, "big")) for n in range(10**6)]
    some = [*members[::99_991], members[-1]]
    write("bad.txt", members)
    load("xdp", *BAD)
    assert kept("xdp", *some, *(str(ip_address(member) + 1) for member in some)) == some


def test_indexed_rules_change_with_no_reload(kernel):
    def rules(hosts, action):
        sessions = (f"s{n}: tcp and src 192.0.2.{n} and dst port 80 => {action}" for n in hosts)
        write("site.rules", [*sessions, "rest: udp[4:2] < 9 => snaplen 30"])

    def results():
        packets = frame("192.0.2.1"), frame("192.0.2.99"), frame("192.0.2.1", protocol=UDP)
        return [result("ebpf", packet) for packet in packets]

    rules(range(5), "snaplen 40")
    load("ebpf", "--rules", "site.rules")
    assert results() == [40, 0, 30]
    rules(range(2, 200), "snaplen 50")
    update("--rules", "site.rules")
    assert results() == [0, 50, 30]


def test_an_inline_list_changes_with_no_reload(kernel):
    def hosts(first):
        return " or ".join(f"ip src 192.0.2.{n}" for n in range(first, 200, 2))

    load("xdp", hosts(0))
    assert kept("xdp", "192.0.2.6", "192.0.2.7") == ["192.0.2.6"]
    update(hosts(5))
    assert kept("xdp", "192.0.2.6", "192.0.2.7") == ["192.0.2.7"]


def test_xdp_on_an_interface(kernel):
    def arriving(*sources):
        end = frame("203.0.113.1")
        for packet in (*map(frame, sources), end):
            sender.send(packet)
        return [socket.inet_ntoa(packet[26:30]) for packet in iter(lambda: receiver.recv(99), end)]

    words = "--set", "bad=bad.txt", "not host @bad"
    write("bad.txt", ["192.0.2.1"])
    load("xdp", *words)
    tool("ip", "link", "set", "far", "xdpgeneric", "pinned", PIN)
    with (
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender,
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as receiver,
    ):
        sender.bind(("near", 0))
        receiver.bind(("far", 0x800))
        receiver.settimeout(PATIENCE)
        assert arriving("192.0.2.1", "192.0.2.2") == ["192.0.2.2"]
        write("bad.txt", ["192.0.2.2"])
        update(*words)
        assert arriving("192.0.2.1", "192.0.2.2") == ["192.0.2.1"]


def test_updates_at_the_same_time_take_turns(kernel):
    write("bad.txt", ["192.0.2.2"])
    load("xdp", *BAD)
    write("bad.txt", ["192.0.2.1"])
    words = "compile", "--update", PIN, *BAD
    with started(*words) as a, started(*words) as b, started(*words) as c:
        assert [process.wait(PATIENCE) for process in (a, b, c)] == [0, 0, 0]
    assert kept("xdp", "192.0.2.1", "192.0.2.2") == ["192.0.2.1"]


def test_a_refused_update_changes_nothing(kernel):
    write("bad.txt", ["192.0.2.1"])
    load("xdp", *BAD)
    write("bad.txt", ["192.0.2.2"])
    assert "load it anew" in refuse("compile", "--update", PIN, *BAD, "and tcp")
    assert "load it anew" in refuse("compile", "--update", PIN, "-y", "RAW", *BAD)
    write("bad.txt", ["192.0.2.2", "192.0.2.256"])
    assert "bad.txt" in refuse("compile", "--update", PIN, *BAD)
    assert kept("xdp", "192.0.2.1", "192.0.2.2") == ["192.0.2.1"]


def test_what_is_no_pinned_program_is_named(kernel):
    shape = "type", "array", "key", "4", "value", "4", "entries", "1"
    tool("bpftool", "map", "create", "bpf/map", *shape, "name", "other")
    assert "bpf/map: it is no program" in refuse("compile", "--update", "bpf/map", "ip")
    assert "bpf/none: cannot open" in refuse("compile", "--update", "bpf/none", "ip")
    write("filter.o", [])
    assert "filter.o: it is not in a BPF file" in refuse("compile", "--update", "filter.o", "ip")


def test_update_takes_no_output():
    assert "--update writes nothing" in refuse("compile", "--update", PIN, "--emit=xdp", "ip")


def test_an_object_is_the_same_each_time():
    first, second = (run("compile", "--emit=xdp", "tcp port 80").stdout for _ in range(2))
    assert first.startswith(b"\x7fELF") and first == second


def test_an_object_does_not_go_to_a_terminal():
    with terminal() as (_, device):
        done = run("compile", "--emit=ebpf", "ip", stdout=device)
    assert "give -o FILE" in complaint(done.returncode, done.stderr)


def test_deep_mode_is_refused():
    assert "eBPF cannot express the test" in refuse("compile", "--deep", "--emit=xdp", "port 53")


def test_npfc_starts_without_libbpf():
    libraries = tool("ldd", NPFC)
    assert b"libc.so" in libraries and b"libbpf" not in libraries and b"libelf" not in libraries


def test_an_object_from_the_first_release_takes_updates(kernel):
    """It was compiled from BAD, with 192.0.2.1 in the set."""
    tool("bpftool", "prog", "load", Path(__file__).parents[1] / "surface/samples/xdp.o", PIN)
    assert kept("xdp", "192.0.2.1", "192.0.2.2") == ["192.0.2.1"]
    write("bad.txt", ["192.0.2.2"])
    update(*BAD)
    assert kept("xdp", "192.0.2.1", "192.0.2.2") == ["192.0.2.2"]
