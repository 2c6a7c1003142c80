# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Reading, counting and numbering."""

import gzip
import os
from pathlib import Path

import pytest

from captures import ETHERNET, HEADER_SIZE, load, pcap, pcapng, records, save, traffic
from programs import PATIENCE, complaint, numbers, refuse, run, started, succeed, tcpdump, terminal


@pytest.mark.parametrize("expression", ["", "udp", "port 1", "src port 1030", "host 192.0.2.7"])
def test_count_as_tcpdump(expression):
    words = ("-r", "in.pcap", "--count", expression)
    assert succeed(*words) == tcpdump(*words)


def test_numbers_run_on_across_files(packets):
    save("b.gz", gzip.compress(pcap(packets[:4])))
    piped = pcapng((ETHERNET, packets[:2]))
    got = numbers("-r", "in.pcap", "-r", "b.gz", "-r", "-", "udp", input=piped)
    assert got == [*range(1, 201, 3), 201, 204, 205]


@pytest.mark.parametrize("limit", [1, 63, 64, 65, 200, 201, 400, 401])
def test_limit_spans_files(limit):
    got = numbers("-r", "in.pcap", "-r", "in.pcap", "-c", str(limit))
    assert got == list(range(1, min(limit, 400) + 1))


def test_limit_counts_matches_and_reads_no_further():
    assert numbers("-r", "in.pcap", "-r", "missing", "-c", "3", "udp") == [1, 4, 7]


def test_limit_does_not_wait_for_a_pipe(packets):
    with started("-r", "-", "-c", "2", "--count") as process:
        process.stdin.write(pcap(packets[:2]))
        assert process.wait(PATIENCE) == 0
        assert process.stdout.read() == b"2 packets\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_list_forms(packets, encoding, newline):
    name = "#caf\u00e9 \u20ac\U0001f600.pcap"
    save(name, pcap(packets[:5]))
    content = newline.join(["in.pcap", "", " ", name]).encode(encoding)
    assert succeed("-V", save("list", content), "--count") == "205 packets\n"
    assert succeed("-V", "-", "--count", input=content) == "205 packets\n"


def test_empty_list():
    assert "names no capture" in refuse("-V", save("list", b"\n"))


def test_capture_without_packets():
    assert succeed("-r", save("a", pcap([])), "-r", save("b", pcapng()), "--count") == "0 packets\n"


@pytest.mark.parametrize("name", ["missing", "folder", "empty", "text"])
def test_bad_first_input_touches_no_output(name):
    Path("folder").mkdir()
    save("empty", b"")
    save("text", b"This is not a capture, though it is long enough.\n")
    kept = save("kept", b"precious")
    assert refuse("-r", name, "-r", "in.pcap", "-w", kept).startswith(f"npfc: {name}: ")
    assert kept.read_bytes() == b"precious"


def test_terminal_is_no_capture():
    with terminal() as (_, device):
        assert "terminal" in refuse("-r", "-", stdin=device)


@pytest.mark.parametrize("tail", [b"\1", bytes(8) + b"\x36\0\0\0" * 2 + b"cut", b"\xff" * 99])
def test_damage_comes_after_the_packets(packets, tail):
    whole = pcap(packets[:100])
    done = run("-r", save("bad.pcap", whole + tail), "--count", "-w", "out")
    message = complaint(done.returncode, done.stderr)
    assert message.startswith("npfc: bad.pcap: ") and f"byte {len(whole)}" in message
    assert done.stdout == b"100 packets\n"
    assert load("out") == packets[:100]


def test_bad_files_do_not_stop_the_others(packets):
    save("cut", pcap(packets[:10])[:-1])
    done = run("-r", "missing", "-r", "cut", "-r", "gone", "-r", "in.pcap", "--count")
    lines = complaint(done.returncode, done.stderr).splitlines()
    assert [line.split(": ")[1] for line in lines] == ["missing", "cut", "gone"]
    assert done.stdout == b"209 packets\n"


def repeated(name: str, megabytes: int) -> Path:
    chunk = records(traffic(1000, size=984))
    with Path(name).open("wb") as file:
        file.write(pcap([]))
        for _ in range(megabytes):
            file.write(chunk)
    return Path(name)


@pytest.mark.parametrize("output", [[], ["-w", "-"]])
def test_file_shrinks_while_read(output):
    path = repeated("big", 30)
    with started("-r", path, *output) as process:
        # The output fills the pipe, which holds npfc early in the file.
        assert process.stdout.read(1)
        os.truncate(path, HEADER_SIZE)
        _, stderr = process.communicate(timeout=PATIENCE)
    assert complaint(process.returncode, stderr).startswith("npfc: big: ")


def peak_megabytes(*words) -> float:
    with started(*words, stdout=None) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def test_memory_does_not_grow_with_the_file():
    # A child's peak starts at its parent's, so the large file has to dwarf pytest.
    small, large = repeated("small", 40), repeated("large", 250)
    try:
        for output in (["--count"], ["-w", os.devnull]):
            assert peak_megabytes("-r", large, *output) < peak_megabytes("-r", small, *output) + 16
    finally:
        small.unlink()
        large.unlink()
