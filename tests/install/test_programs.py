# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The examples and the C++ wrapper, built with pkg-config against the installed library."""

import signal
import struct
import subprocess
import sys
from functools import cache

import pytest

from captures import TCP, ethernet, ip, pcap, timed, traffic
from installed import ROOT, build, output, run

CLIENT, SERVER = "192.0.2.1", "198.51.100.7"
FIN, ACK = 0x01, 0x10


@pytest.fixture(scope="module", params=["shared", "static"])
def example(request, prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    static = request.param == "static"

    @cache
    def built(name):
        program = build(prefix, ROOT / "examples" / name, folder / name, static=static)
        assert ("libnpf.so.0" in output("readelf", "-d", program)) != static
        return program

    return built


def segment(source, sport, destination, dport, payload=b"", flags=ACK):
    header = struct.pack("!HHIIBBHI", sport, dport, 0, 0, 5 << 4, flags, 1000, 0)
    return ethernet(0x0800, ip(source, destination, TCP, header + payload))


def test_count(example):
    capture = pcap(traffic(200))
    assert output(example("count.c"), "udp port 53", input=capture) == "67 packets\n"
    refused = run(example("count.c"), "tcp port 80 )", input=capture)
    assert refused.returncode == 1 and b"column 13: " in refused.stderr


def test_blocklist(example, tmp_path):
    feed = tmp_path / "feed.txt"
    feed.write_text("# blocked from the start\n203.0.113.0/24\n")
    packets = timed(
        [
            segment(CLIENT, 1024, SERVER, 80),
            segment("203.0.113.9", 1024, SERVER, 80),
            segment(CLIENT, 1025, SERVER, 23),
            segment(CLIENT, 1024, SERVER, 80),
            segment(SERVER, 80, CLIENT, 1024),
        ]
    )
    done = run(example("blocklist.c"), feed, input=pcap(packets))
    assert (done.returncode, done.stdout) == (0, pcap([packets[0], packets[4]]))


def test_sessions(example):
    def reply(port):
        text = f"227 Entering Passive Mode (198,51,100,7,{port >> 8},{port & 255}).\r\n"
        return segment(SERVER, 21, CLIENT, 1024, text.encode())

    frames = [
        segment(CLIENT, 1025, SERVER, 50000),
        reply(50000),
        segment(CLIENT, 1025, SERVER, 50000),
        reply(50001),
        segment(SERVER, 50001, CLIENT, 1026),
        segment("203.0.113.9", 50000, CLIENT, 1025),
        segment(SERVER, 50000, CLIENT, 1025, flags=FIN),
        segment(CLIENT, 1025, SERVER, 50000),
        segment(SERVER, 21, CLIENT, 1024, b"226 Done\r\n"),
        segment(CLIENT, 1026, SERVER, 50001),
    ]
    assert output(example("sessions.c"), input=pcap(timed(frames))) == "3\n5\n7\n10\n"


def test_ssh_versions(example):
    frames = [
        segment(CLIENT, 1024, SERVER, 2222, b"SSH-2.0-Client\x1b\r\nmore\n"),
        segment(CLIENT, 1025, SERVER, 22, b"GET / HTTP/1.1\r\n"),
    ]
    found = output(example("ssh_versions.c"), input=pcap(timed(frames)))
    assert found == "port 1024: SSH-2.0-Client?\n"


def test_tally(example):
    capture = pcap(traffic(200))
    counts = output(example("tally.cc"), "ip", "udp", "arp", input=capture)
    assert counts == "200\tip\n67\tudp\n0\tarp\n"
    refused = run(example("tally.cc"), "ip", "tcp port 80 )", input=capture)
    assert refused.returncode == 1 and refused.stderr.startswith(b"column 13: ")


@pytest.mark.parametrize("static", [False, True])
def test_only_a_dynamic_program_loads_llvm(prefix, tmp_path, static):
    # Where the program looks first, so that it finds the plug-in.
    (tmp_path / "lib").symlink_to(prefix / "lib")
    program = build(prefix, ROOT / "tests/install/engine.c", tmp_path / "engine", static=static)
    said = output(program)
    assert "linked with -static" in said if static else said == "jit\n"


def test_wrapper(prefix, tmp_path):
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    program = build(prefix, ROOT / "tests/install/wrapper.cc", tmp_path / "wrapper", *sanitizers)
    packets = traffic(6)
    done = run(program, input=pcap(packets))
    assert (done.returncode, done.stderr.decode()) == (0, "")
    assert done.stdout == pcap(packets[::3])


ON_A_WIRE = """
ip link add name va type veth peer name vb
for end in va vb; do ip link set $end addrgenmode none; ip link set $end up; done
until ip link show va | grep -q 'state UP'; do sleep 0.01; done
exec "$@"
"""
SEND = """
import socket, sys
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
    wire.bind(("va", 0))
    for frame in sys.argv[1:]:
        wire.send(bytes.fromhex(frame))
"""


def capture_live(*command):
    """Run a program that says when it listens on vb, send it DNS and HTTP, and interrupt it."""
    if run("unshare", "-n", "true").returncode:
        pytest.skip("a network namespace needs CAP_SYS_ADMIN")
    frames = [segment(CLIENT, 1024, SERVER, port) for port in (53, 80, 53)]
    words = ["unshare", "-n", "sh", "-ec", ON_A_WIRE, "sh", *command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            assert child.stderr.readline() == b"listening\n"
            inside = ["nsenter", "-n", "-t", str(child.pid), sys.executable, "-c", SEND]
            output(*inside, *(frame.hex() for frame in frames))
            child.send_signal(signal.SIGINT)
            written, said = child.communicate(timeout=60)
        finally:
            child.kill()
    assert child.returncode == 0, said
    assert written.count(frames[0]) == 2 and len(written) == 24 + 2 * (16 + len(frames[0]))
    return said


def test_sniff(example):
    said = capture_live(example("sniff.c"), "vb", "port 53")
    assert said == b"2 of 3 packets kept, 0 dropped\n"


def test_live_wrapper(prefix, tmp_path):
    source = ROOT / "tests/install/live.cc"
    assert not capture_live(build(prefix, source, tmp_path / "live", "-fsanitize=address"))
