# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The commands that track flows give on an interface what they give on a file."""

import fcntl
import os
import random
import signal
import socket
import struct
import threading
from pathlib import Path

import pytest

from captures import save
from connections import CLIENT, SERVER, Connection, capture, files, parse_csv, track
from mixture import conversations, numbered
from programs import PATIENCE, wait_until
from wire import FAR, ip, listening, metrics, namespace, replay, send

# These go by the clock, or count packets that the kernel may keep from npfc.
UNSTABLE = {"time", "start_time", "end_time", "duration", "flow"}


def stable(table):
    rows = parse_csv(table)
    assert rows
    return sorted([cell for cell in row.items() if cell[0] not in UNSTABLE] for row in rows)


@pytest.fixture
def frames():
    capture(content := conversations())
    return content


@pytest.mark.parametrize(
    "line",
    [
        "flows",
        "flows --threads 3 tcp dst port 80 and not port 2001",
        "flows --rules site.rules",
        "flows --rules site.rules --threads 2",
        "http",
        "http --cutoff 4k ip6",
        "dns",
        "grep -f patterns.txt",
    ],
)
def test_rows(frames, line):
    save("patterns.txt", b"needle\n")
    save("site.rules", b"not: port 2002 => drop\nweb: port 80 => cutoff 2k, priority 1\ndns: udp\n")
    assert stable(replay(frames, *line.split()).output) == stable(track(*line.split())[0])


@pytest.mark.parametrize(
    "source", ["--offload=cbpf", "--offload=none", "--source=xdp", "--source=pcap"]
)
def test_flows_and_streams_from_each_source(frames, source):
    def output_of(*words):
        with listening(*words, "-i", FAR, source, "--metrics=npf.prom") as npfc:
            send(frames)
            wait_until(lambda: metrics()["packets_total"] >= len(frames))
            return npfc.stop().output

    assert stable(output_of("flows")) == stable(track("flows")[0])
    words = "streams", "--count", "--cutoff=20k", "-o"
    assert output_of(*words, "live") == track(*words, "file")[0]
    assert files("live") == files("file") != {}


@pytest.mark.parametrize("line", ["", "--cutoff 5k", "--cutoff 5k --threads 2 vlan 10"])
def test_streams(frames, line):
    words = line.split()
    expected = track("streams", "--count", "-o", "file", *words)[0]
    assert replay(frames, "streams", "--count", "-o", "live", *words).output == expected
    assert files("live") == files("file") != {}


def test_the_kernel_drops_past_the_cutoff_and_counts_it(frames):
    ending = replay(frames, "streams", "--count", "--cutoff=2k", "--metrics=npf.prom")
    seen = metrics()
    assert seen["packets_total"] == len(frames)
    assert ending.counts["past their cutoff, left in the kernel"] > len(frames) / 3
    assert seen["filtered_packets_total.cutoff"] > len(frames) / 3
    assert (seen["open_flows"], seen["gap_bytes_total"]) == (0, 0)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_silent_flow_ends_with_no_further_packet(threads):
    with listening("flows", "-i", FAR, "--idle-timeout=1", "--threads", threads) as npfc:
        send(numbered(1))
        wait_until(lambda: ",idle," in npfc.output)


def test_ipfix_leaves_before_its_message_is_full():
    with listening("flows", "-i", FAR, "--format=ipfix", "--idle-timeout=1", "-o", "out"):
        send(numbered(1))
        wait_until(lambda: struct.pack("!HH", 5000, 53) in Path("out").read_bytes())


def test_limit():
    with listening("flows", "-i", FAR, "-c", "70") as npfc:
        send(numbered(200))
        assert sum(int(row["packets"]) for row in parse_csv(npfc.wait().output)) == 70


def test_a_reload_applies_to_new_flows():
    save("filter", b"port 2000")
    old, new, late = Connection(2000), Connection(2001), Connection(2000, vlans=[5])
    with listening("streams", "-i", FAR, "-F", "filter", "-o", "out") as npfc:
        send([*old.open(), old.send(0, b"before ")])
        npfc.await_captured(4)
        save("filter", b"port 2001")
        assert npfc.reload()
        send([old.send(0, b"after"), *new.talk(b"new"), *late.talk(b"late")])
        npfc.stop()
    assert sorted(files().values()) == [b"before after", b"new"]


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_blocked_output_costs_the_low_priority_its_data_and_nothing_else(threads):
    save("site.rules", b"vip: port 1000 => priority 1\nrest: tcp\n")
    request = b"GET /%s HTTP/1.1\r\nHost: example.org\r\n\r\n"
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
    chatty = [Connection(port) for port in range(2000, 2016)]
    rows_out, rows_in = os.pipe()
    fcntl.fcntl(rows_in, fcntl.F_SETPIPE_SZ, 4096)
    words = "--rules=site.rules", "--memory=4m", "--stats", "--metrics=npf.prom"
    with listening("http", "-i", FAR, "--threads", threads, *words, stdout=rows_in) as npfc:
        os.close(rows_in)
        sent = 0

        def offer(frames):
            nonlocal sent
            send(frames)
            npfc.await_captured(sent := sent + len(frames))

        offer([frame for talk in chatty for frame in talk.open()])
        # Several times what the pipe and the workers' queues hold.
        for _ in range(15):
            pair = (0, request % (b"x" * 1300)), (1, reply)
            offer([talk.send(*turn) for talk in chatty * 10 for turn in pair])
        offer(Connection(1000).talk(request % b"precious", reply))
        offer([frame for port in range(3000, 3020) for frame in Connection(port).open()])
        npfc.await_message(r"[1-9]\d* of priority 0")
        npfc.process.send_signal(signal.SIGINT)
        with os.fdopen(rows_out) as rows:
            assert "/precious" in rows.read()
        ending = npfc.wait()
    seen = metrics()
    assert ending.counts["dropped by kernel"] == 0 and " 37 flows, " in ending.errors
    assert 0 < seen["overloaded_packets_total.0"] < seen["offered_packets_total.0"]
    assert seen["overloaded_packets_total.1"] == 0 < seen["offered_packets_total.1"]


@pytest.fixture
def server():
    """A listening socket in another namespace, beyond the interface `here`."""
    with Path("/proc/thread-self/ns/net").open("rb") as home, namespace():
        ip(f"link add there type veth peer name here netns /proc/{os.getpid()}/fd/{home.fileno()}")
        ip(f"address add {SERVER} peer {CLIENT} dev there")
        ip("link set there up")
        listener = socket.create_server((SERVER, 80))
    with listener:
        ip(f"address add {CLIENT} peer {SERVER} dev here")
        ip("link set here up")
        yield listener


@pytest.mark.parametrize("cutoff", [None, 10_000])
@pytest.mark.parametrize("words", [[], ["--immediate-mode"], ["--source=pcap"]], ids=str)
def test_the_kernels_own_tcp(server, words, cutoff):
    """Its segments are merged up to 64 KiB, and have no checksums."""
    reply = random.Random(1).randbytes(1_000_000)
    limit = [f"--cutoff={cutoff}"] if cutoff else []
    with listening("streams", "-i", "here", "-o", "out", *words, *limit, "port 80") as npfc:
        with socket.create_connection((SERVER, 80), PATIENCE) as client, server.accept()[0] as peer:
            client.sendall(b"GET")
            assert peer.recv(3, socket.MSG_WAITALL) == b"GET"
            (sender := threading.Thread(target=peer.sendall, args=[reply])).start()
            assert client.makefile("rb").read(len(reply)) == reply
            sender.join()
        assert npfc.stop().counts["dropped by kernel"] == 0
    assert sorted(files().values(), key=len) == [b"GET", reply[:cutoff]]
