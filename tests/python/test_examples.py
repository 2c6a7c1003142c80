# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The programs in examples/, and the snippets of the manual."""

import doctest
import re
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

import npfilter
from captures import load, pcap, save, timed
from connections import Connection, capture
from oracle import HOSTS, frame
from programs import PATIENCE, tcpdump
from wire import FAR, frames_of, namespace, pair, send

ROOT = Path(__file__).parents[2]
CLIENT, OTHER, SERVER, LISTED = HOSTS


def run(name, *arguments):
    command = [sys.executable, "-W", "error", ROOT / "examples" / name, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    return done.returncode, done.stdout + done.stderr


def test_filter_capture():
    assert run("filter_capture.py", "in.pcap", "out.pcap", "udp") == (0, "")
    assert tcpdump("-xxr", "out.pcap") == tcpdump("-xxr", "in.pcap", "udp")
    status, output = run("filter_capture.py", "in.pcap", "out.pcap", "port 70000")
    assert status == 1 and output.startswith("line 1, column 6: ")


def test_block_list():
    sent = [(CLIENT, 80), (LISTED, 23), (CLIENT, 23), (CLIENT, 23), (OTHER, 80), (CLIENT, 80)]
    save("in.pcap", pcap(timed(frame(host, dport=port) for host, port in sent)))
    save("feed.txt", b"203.0.113.0/24\n")
    expected = f"packet 3: blocking {CLIENT}\n3 packets blocked\n"
    assert run("block_list.py", "in.pcap", "feed.txt") == (0, expected)


def test_follow_ftp():
    def reply(port, numbers):
        return frame(SERVER, CLIENT, port, 1024, payload=b"227 Passive (198,51,100,%s)" % numbers)

    data = frame(CLIENT, SERVER, 1025, 4000)
    story = [
        (reply(80, b"7,15,160"), False),
        (reply(21, b"7,15,999"), True),
        (data, False),
        (reply(21, b"7,15,160"), True),
        (data, True),
        (frame(SERVER, CLIENT, 4000, 1025), True),
        (frame(CLIENT, OTHER, 1025, 4000), False),
        (frame(CLIENT, SERVER, 1025, 4001), False),
    ]
    save("in.pcap", pcap(timed(data for data, _ in story)))
    assert run("follow_ftp.py", "in.pcap", "out.pcap") == (0, "")
    assert [packet.data for packet in load("out.pcap")] == [data for data, kept in story if kept]


def test_search_streams():
    found, absent = (
        Connection(1024).talk(b"x", b"a needle, a needle", 3),
        Connection(1025).talk(b"n"),
    )
    capture(found + absent)
    expected = "198.51.100.20 port 80 to 192.0.2.10 port 1024: at byte 2\n"
    assert run("search_streams.py", "in.pcap", "needle") == (0, expected)
    capture(Connection(1024).talk(b"", bytes(65533) + b"needle"))
    assert run("search_streams.py", "in.pcap", "needle") == (0, expected.replace("e 2", "e 65533"))


def test_live_streams():
    with namespace():
        pair()
        command = [sys.executable, "-u", ROOT / "examples/live_streams.py", FAR, "tcp port 80"]
        with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
            try:
                assert process.stderr.readline() == "listening on far\n"
                send(Connection().talk(b"GET /\x1b\r\n" + bytes(3000), b"")[:-3])
                process.send_signal(signal.SIGINT)
                output, errors = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
    assert output == "192.0.2.10 port 40000 to 198.51.100.20 port 80: b'GET /\\x1b'\n"
    assert (process.returncode, errors) == (0, "7 packets, 0 dropped\n")


@pytest.fixture
def eth0(monkeypatch):
    """An interface on which each capture sees web.pcap."""

    def live(*arguments, start=npfilter.live):
        capture = start(*arguments)
        send(frames_of("web.pcap"))
        return capture

    monkeypatch.setattr(npfilter, "live", live)
    with namespace():
        pair(far="eth0")
        yield


def test_the_manual(eth0):
    """Its snippets form one session, with a packet to port 80 in `frame`."""
    save("feed.txt", b"203.0.113.0/24\n")
    save("site.rules", b"dns: port 53 => priority 3\n")
    request = b"GET /a HTTP/1.1\r\nHost: example.org\r\n\r\n"
    capture(Connection().talk(request, b"HTTP/1.1 200 OK\r\n\r\nhello"), "web.pcap")
    text = (ROOT / "docs/python.md").read_text()
    assert set(re.findall(r"^```(\w+)", text, re.MULTILINE)) == {"pycon", "sh"}
    session = doctest.DocTestParser().get_doctest(
        text.replace("```\n", "\n"), {"frame": frame()}, "python.md", "docs/python.md", 0
    )
    failed, attempted = doctest.DocTestRunner().run(session)
    assert attempted and not failed
    assert [name for name in npfilter.__all__ if not re.search(rf"\b{name}\b", text)] == []
