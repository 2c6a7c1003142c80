# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""npfc streams."""

import resource
import subprocess
from pathlib import Path

import pytest

from connections import SERVER, Connection, capture, crowd, datagram, files, track, vxlan
from programs import PATIENCE, complaint, refuse, run

UP = "192.000.002.010.40000-198.051.100.020.00080"
DOWN = "198.051.100.020.00080-192.000.002.010.40000"


def written(*words, **how):
    track("streams", "-o", "out", *words, **how)
    return files()


def limited(what, most):
    return {"preexec_fn": lambda: resource.setrlimit(what, (most, most))}


def test_names_and_contents_are_those_of_tcpflow():
    talks = [
        Connection(),
        Connection(first=900_000_000),
        Connection(first=500_000_000),
        Connection(7, vlans=[10]),
        Connection(7, vlans=[10], first=900_000_000),
        Connection(8, ("2001:db8::1", "2001:db8:0:1:2:3:4:5")),
    ]
    # tcpflow would make an empty file of the last ACK.
    capture(
        one for i, talk in enumerate(talks) for one in talk.talk(b"up%d" % i, b"down%d" % i)[:-1]
    )
    command = ["tcpflow", "-S", "enable_report=NO", "-r", "in.pcap", "-o", "theirs"]
    subprocess.run(command, capture_output=True, timeout=PATIENCE, check=True)
    assert written() == files("theirs")
    assert len(files()) == 12


def test_only_tcp_with_data_is_written_and_counted():
    capture([*Connection().talk(b"hello"), *Connection(2).talk(b""), datagram(b"x")])
    assert track("streams", "--count")[0] == "1 streams, 5 bytes\n"
    assert track("streams", "--count", "-o", "new/out")[0] == "1 streams, 5 bytes\n"
    assert files("new/out") == {UP: b"hello"}


@pytest.mark.parametrize("threads", ["1", "4"])
def test_streams_of_one_name_are_numbered_in_order(threads):
    talks = [Connection().talk(b"%d" % i) for i in range(70)]
    capture(vxlan(one, i + 1) for turn in zip(*talks, strict=True) for i, one in enumerate(turn))
    assert written("--threads", threads) == {
        UP + (f"c{i}" if i else ""): b"%d" % i for i in range(70)
    }


def test_gaps_are_left_out_and_listed():
    talk = Connection()
    frames = talk.open()
    frames += [talk.send(0, data) for data in (b"lost", b"one", b"?", b"two")][1::2]
    talk.send(1, b"all lost")
    capture(frames + talk.close())
    listed = track("streams", "-o", "out")[1]
    assert files() == {UP: b"onetwo"}
    assert f"{UP}: 4 bytes missing at offset 0\n" in listed
    assert f"{UP}: 1 byte missing at offset 7\n" in listed
    assert f"{DOWN}: 8 bytes missing at offset 0; the stream has no other data" in listed
    assert "13 bytes missing, in 3 gaps" in listed


def test_data_from_before_the_first_is_listed():
    talk = Connection()
    capture([talk.send(0, data) for data in (b"one", b"two")][::-1])
    listed = track("streams", "-o", "out")[1]
    assert files() == {UP: b"two"}
    assert f"{UP}: bytes missing before offset 0" in listed


@pytest.mark.parametrize(
    ("words", "size"),
    [
        (["--cutoff", "10k"], 10240),
        (["--cutoff=7"], 7),
        (["--cutoff=0"], 0),
        (["--cutoff=7", "--rules", "rules"], 1024),
    ],
)
def test_cutoff(words, size):
    data = bytes(range(256)) * 100
    capture(Connection().talk(data))
    Path("rules").write_text("all: tcp => cutoff 1k")
    assert written(*words) == ({UP: data[:size]} if size else {})


@pytest.mark.parametrize(
    ("words", "data"),
    [
        (["--policy", "first"], b"-old"),
        (["--policy", "last"], b"-new"),
        (["--policy", "first", "--policy", f"{SERVER}=last"], b"-new"),
        (["--policy", "last", "--policy", "192.0.2.0/24=first"], b"-new"),
        (["--fast"], b"old"),
    ],
)
def test_reassembly_options(words, data):
    talk = Connection()
    frames, late, old = talk.open(), talk.send(0, b"-"), talk.send(0, b"old")
    capture([*frames, old, old.replace(b"old", b"new"), late, *talk.close()])
    assert written(*words) == {UP: data}


@pytest.mark.parametrize("words", [[], ["--threads", "3"], ["--memory", "1m"]])
def test_more_streams_than_descriptors_and_buffers(words):
    streams = crowd(100, 45000)
    assert sorted(written(*words, **limited(resource.RLIMIT_NOFILE, 24)).values()) == sorted(
        streams
    )
    assert (
        track("streams", "--count", *words)[0] == f"200 streams, {sum(map(len, streams))} bytes\n"
    )


def test_a_segment_larger_than_the_buffer():
    talk, parts = Connection(), [b"a" * 10, b"b" * 60000, b"c" * 10]
    capture([*talk.open(), *(talk.send(0, part) for part in parts)])
    assert written() == {UP: b"".join(parts)}


def test_other_files_stay():
    capture(Connection().talk(b"hello"))
    before = files(".")
    track("streams", "-o", ".")
    assert files(".") == before | {UP: b"hello"}


@pytest.mark.parametrize("make", [Path.symlink_to, Path.hardlink_to])
def test_a_name_that_is_taken_is_refused(make):
    capture(Connection().talk(b"hello"))
    content = Path("in.pcap").read_bytes()
    Path("out").mkdir()
    make(Path("out", UP), Path("in.pcap").resolve())
    assert f"out: holds streams already, such as {UP}" in refuse(
        "streams", "-r", "in.pcap", "-o", "out"
    )
    assert files() == {UP: content}


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_failed_write_is_an_error(threads):
    crowd(20, 45000)
    words = "streams", "-r", "in.pcap", "-o", "out", "--count", "--threads", threads
    assert ": File too large" in refuse(*words, **limited(resource.RLIMIT_FSIZE, 1000))


def test_all_before_damage_is_written():
    capture(Connection().talk(b"hello", b"goodbye")[:5])
    Path("in.pcap").write_bytes(Path("in.pcap").read_bytes()[:-1])
    done = run("streams", "-r", "in.pcap", "-o", "out")
    assert "in.pcap" in complaint(done.returncode, done.stderr)
    assert files() == {UP: b"hello"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give -o DIR"),
        (["-o", "-"], "takes a folder"),
        (["-o", "in.pcap"], "in.pcap: Not a directory"),
        (["--count", "--cutoff", "10q"], "--cutoff takes"),
        (["--count", "--policy", "dos"], "unknown policy 'dos'; there are bsd, first"),
        (["--count", "--policy", "192.0.2.999=last"], "--policy 192.0.2.999=last: "),
        (["--count", "--policy", "80=last"], "--policy 80=last: "),
        (["--count", "--policy=last", "--policy=first"], "twice"),
    ],
)
def test_bad_options(words, message):
    assert message in refuse("streams", "-r", "in.pcap", *words)
