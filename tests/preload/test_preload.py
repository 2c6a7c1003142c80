# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Programs that know only libpcap give the same results with libnpf-pcap.so as without."""

import os
import re
import shlex
import signal
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

import captures
from captures import ethernet
from connections import Connection
from wire import send

PROGRAMS = Path(os.environ["NPF_PROGRAMS"])
DEADLINE = 30
IN_USE = "captures, from the source"
FROM_TEXT = "the filter comes from its text"
PLAIN = [packet.data for packet in captures.traffic(300, 200)]
TAGGED = [ethernet(0x0800, frame[14:], [0x8100]) for frame in PLAIN[:30]]


def preloaded(**settings):
    ours = {"LD_PRELOAD": os.environ["NPF_PRELOAD"], "NPF_PCAP_VERBOSE": "1"}
    return {**os.environ, **ours, **settings}


def run(*command, env=None):
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=DEADLINE)


@contextmanager
def listening(command, env):
    """Yield the process once it says that it listens. Its `said` gathers standard error."""
    pipe = subprocess.PIPE
    with subprocess.Popen(shlex.split(command), env=env, stdout=pipe, stderr=pipe) as process:
        watchdog = threading.Timer(DEADLINE, process.kill)
        watchdog.start()
        try:
            process.said = ""
            while "listening on" not in process.said:
                line = process.stderr.readline().decode()
                assert line, process.said
                process.said += line
            yield process
            process.output = process.stdout.read()
            process.said += process.stderr.read().decode()
            process.wait()
        finally:
            watchdog.cancel()
            process.kill()


def both(command, frames, **settings):
    """Run it without the library and with it, and return the two ended processes."""
    processes = []
    for env in (None, preloaded(**settings)):
        with listening(command, env=env) as process:
            send(frames)
        assert process.returncode == 0, process.said
        processes.append(process)
    assert IN_USE in processes[1].said
    return processes


@pytest.mark.parametrize(
    "words",
    [
        "-i far -c 330",
        "-i far -c 100 -s 64 -B 4096 udp port 53",
        "-i far -c 10 --immediate-mode -p vlan 7 and udp",
        "-i far -c 200 -Z nobody --nano tcp",
        "-i any -c 100 -Q in udp",
        "-i any -c 100 -Q out -y LINUX_SLL udp",
    ],
)
def test_tcpdump_prints_the_same(words):
    plain, ours = both(f"tcpdump -tnexx {words}", frames=PLAIN + TAGGED)
    assert ours.output == plain.output != b""
    assert FROM_TEXT in ours.said
    assert "left to libpcap" not in ours.said
    assert "\n0 packets dropped by kernel" in ours.said


@pytest.mark.parametrize("source", ["packet", "xdp", "pcap"])
def test_tcpdump_writes_the_same_from_each_source(source):
    command = "tcpdump -Z root -i far --nano -c 130 -w - udp or vlan"
    frames = PLAIN[:150] + TAGGED + PLAIN[150:]
    plain, ours = both(command, frames=frames, NPF_PCAP_SOURCE=source)
    assert ours.output[: captures.HEADER_SIZE] == plain.output[: captures.HEADER_SIZE]
    theirs, mine = (captures.parse(process.output) for process in (plain, ours))
    assert [packet[1:] for packet in mine] == [packet[1:] for packet in theirs]
    assert 0 < mine[0].time - theirs[0].time < 2 * DEADLINE * captures.SECOND
    assert ours.said.count(IN_USE) == 1
    assert ("takes the packets" in ours.said) == (source == "xdp")


def test_a_filter_is_set_without_privileges_or_files():
    plain, ours = both(f"'{PROGRAMS}/calls' jailed", frames=PLAIN)
    assert ours.output == plain.output
    assert b"setuid(65534) = 0" in ours.output
    assert "from classic BPF, and the kernel runs: cbpf" in ours.said


def test_a_filter_means_what_it_does_on_a_file():
    """libpcap's kernel filter does not see the outer tag, so its `udp` takes tagged packets."""
    plain, ours = both("tcpdump -ne -i far -c 1 udp", frames=TAGGED + PLAIN)
    assert b"vlan 7" in plain.output
    assert b"vlan 7" not in ours.output


def test_a_filter_on_the_direction_is_left_to_libpcap():
    """libpcap loses the first packet to such a filter, so there is one to spare."""
    command = "tcpdump -tn --immediate-mode -s 99 -i far -c 9 inbound and vlan and udp"
    plain, ours = both(command, frames=PLAIN + TAGGED)
    assert ours.output == plain.output
    assert "left to libpcap" in ours.said


def test_tcpdump_ends_on_a_signal_with_its_counts():
    with listening("tcpdump -ln -i far udp", env=preloaded()) as process:
        send(PLAIN)
        assert all(process.stdout.readline() for _ in range(100))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert re.findall(r"^(\d+) packets", process.said, re.MULTILINE) == ["100", "100", "0"]


def test_tcpdump_reports_a_lost_interface():
    with listening("tcpdump -n -i far", env=preloaded()) as process:
        subprocess.run(["ip", "link", "del", "far"], check=True)
    assert process.returncode == 1
    assert "pcap_loop: far" in process.said


@pytest.mark.parametrize("words", ["-nr in.pcap udp", "-i nowhere", "-i far -I", "-i far tcp prot"])
def test_files_and_errors_stay_libpcaps(words):
    captures.save("in.pcap", captures.pcap(captures.traffic(9)))
    plain = run("tcpdump", *words.split())
    ours = run("tcpdump", *words.split(), env=preloaded(NPF_PCAP_VERBOSE=""))
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout)
    assert ours.stderr == plain.stderr


def test_a_chosen_source_that_fails_is_an_error():
    result = run("tcpdump", "-i", "any", env=preloaded(NPF_PCAP_SOURCE="xdp"))
    assert result.returncode == 1
    assert "name each interface" in result.stderr


def test_af_xdp_does_not_go_on_without_its_filter():
    result = run(
        "tcpdump", "-Z", "nobody", "-i", "far", "udp", env=preloaded(NPF_PCAP_SOURCE="xdp")
    )
    assert result.returncode == 1
    assert "would take every packet" in result.stderr


def conversation(port, server_port):
    talk = Connection(port, server_port=server_port)
    start, hello, world = talk.open(), talk.send(0, b"hello"), talk.send(0, b"world")
    return [*start, world, hello, talk.send(1, b"%05d" % port), *talk.close()]


def test_a_libnids_program_sees_the_same_streams():
    talks = [conversation(2000 + i, 80 + i % 2) for i in range(40)]
    frames = [frame for step in zip(*talks, strict=True) for frame in step]
    plain, ours = both(f"'{PROGRAMS}/nids' far 'tcp port 80' 20", frames=frames)
    assert ours.output == plain.output
    assert ours.output.count(b"> hello") == 20
    assert b"2038 < 02038" in ours.output
    assert FROM_TEXT in ours.said


@pytest.mark.parametrize(
    "scene", ["queries", "reading", "polling", "breaking", "programs", "injecting", "forking"]
)
def test_each_call_returns_what_libpcaps_does(scene):
    leaks = f"detect_leaks={int(scene != 'forking')}"
    plain = run(PROGRAMS / "calls", scene)
    ours = run(PROGRAMS / "calls", scene, env=preloaded(ASAN_OPTIONS=leaks))
    assert (plain.returncode, ours.returncode) == (0, 0), plain.stderr + ours.stderr
    assert ours.stdout.splitlines() == plain.stdout.splitlines()
    assert IN_USE in ours.stderr
    assert ("far: left to libpcap" in ours.stderr) == (scene == "polling")
    assert ours.stderr.count("from classic BPF") == 2 * (scene == "programs")
