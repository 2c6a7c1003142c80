# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Folders and patterns, and the workers that read many files at once."""

import gzip
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from archive import rotate, tangle
from captures import ETHERNET, RAW, ethernet, load, pcap, pcapng, save, timed, traffic
from programs import (
    NPFC,
    PATIENCE,
    complaint,
    numbers,
    refuse,
    run,
    started,
    succeed,
    tcpdump,
    wait_until,
)

RULES = "noise: src host 192.0.2.3 => drop\ndns: udp => snaplen 50\nall: ip\nnone: port 1\n"


def place(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return save(name, content)


def written(*words):
    succeed(*words, "-w", "out.pcap")
    return load("out.pcap")


def outcome(*words, **how):
    """All that a run leaves, with both streams in one, as on a terminal."""
    shutil.rmtree("out", ignore_errors=True)
    done = run(*words, stderr=subprocess.STDOUT, **how)
    assert b"Sanitizer" not in done.stdout
    files = {path.name: path.read_bytes() for path in Path("out").glob("*")}
    return done.returncode, done.stdout, files


def same_on_any_threads(*words, **how):
    alone = outcome(*words, "--threads", "1", **how)
    assert outcome(*words, "--threads", "3", **how) == alone
    return alone


@pytest.fixture(scope="module")
def busy():
    """Enough for each of five files to fill several of a worker's chunks."""
    return traffic(15_000, size=200)


@pytest.fixture
def mixed(busy):
    """A folder of all formats, whose names are not in the order of time."""
    forms = [pcap, lambda part: pcapng((ETHERNET, part)), lambda part: pcap(part, nano=True)]
    for i in range(5):
        content = forms[i % 3](busy[3000 * i : 3000 * (i + 1)])
        place(f"mixed/ring{(i + 3) % 5}", gzip.compress(content, 1) if i % 2 else content)
    place("mixed/none", pcap([]))
    return "mixed"


def test_a_folder_is_read_in_the_order_of_time(mixed, busy):
    assert written("-r", mixed) == busy
    assert written("-r", mixed, "udp") == busy[::3]


def test_a_folder_gives_what_tcpdump_makes_of_one_file(busy):
    rotate(busy, 40)
    save("whole.pcap", pcap(busy))
    tcpdump("-r", "whole.pcap", "--nano", "-w", "theirs.pcap", "src net 192.0.2.64/27")
    succeed("-r", "archive", "-w", "ours.pcap", "--threads", "4", "src net 192.0.2.64/27")
    assert Path("ours.pcap").read_bytes() == Path("theirs.pcap").read_bytes()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("top", [0, 1, 2, 3]),
        ("top/", [0, 1, 2, 3]),
        ("top/*", [0, 1, 2, 3]),
        ("top/*.pcap", [1]),
        ("top/?.*", [1, 3]),
        ("top/[a-y].*", [3]),
        ("top/*/", [0, 2]),
        ("top/**/*.pcap", [0, 1, 2]),
        ("**/deep/*", [0]),
        ("top/**/**", [0, 1, 2, 3]),
        ("top/.*.pcap", [4]),
        ("odd[1]", [6]),
    ],
)
def test_patterns(packets, name, expected):
    names = ["top/a/deep/x.pcap", "top/z.pcap", "top/a/y.pcap", "top/b.cap", "top/.part.pcap"]
    for file, packet in zip([*names, "top/.git/x.pcap", "odd[1]", "odd1"], packets, strict=False):
        place(file, pcap([packet]))
    os.mkfifo("top/pipe.pcap")
    assert written("-r", name) == [packets[i] for i in expected]


def test_a_link_back_up_is_not_followed(packets):
    place("top/a.pcap", pcap(packets))
    Path("top/loop").symlink_to(".")
    Path("top/b.pcap").symlink_to("../in.pcap")
    assert succeed("-r", "top", "--count") == "400 packets\n"


@pytest.mark.parametrize("name", ["top", "top/*", "top/*/*", "top/**/*"])
def test_a_file_counts_once_however_many_links_lead_to_it(packets, name):
    place("top/day/z", pcap(packets)[:-1])
    Path("top/day/current").symlink_to("z")
    Path("top/latest").symlink_to("day")
    done = run("-r", name, "--count")
    assert done.stdout == b"199 packets\n"
    assert complaint(done.returncode, done.stderr).startswith("npfc: top/day/z: ")


def test_a_link_to_itself_costs_no_other_file(packets):
    place("top/day/a", pcap(packets))
    Path("top/self").symlink_to("self")
    assert succeed("-r", "top/*/*", "--count") == "200 packets\n"


@pytest.mark.parametrize("name", ["top", "top/*/*", "top/*/a"])
def test_a_closed_folder_is_named_and_costs_no_other_file(packets, name):
    place("top/day/a", pcap(packets))
    Path("top/lost+found").mkdir(mode=0)
    unprivileged = [] if os.geteuid() else ["setpriv", "--bounding-set=-all"]
    words = [*unprivileged, NPFC, "-r", name, "--count"]
    done = subprocess.run(words, capture_output=True, timeout=PATIENCE, check=False)
    Path("top/lost+found").rmdir()
    assert done.stdout == b"200 packets\n"
    assert re.fullmatch(
        r"npfc: top/lost\+found(/a)?: Permission denied\n", complaint(done.returncode, done.stderr)
    )


def test_names_keep_the_order_in_which_they_are_given(packets):
    place("late/a", pcap(packets[100:]))
    place("early/a", pcap(packets[:100]))
    assert written("-r", "late", "-r", "early") == packets[100:] + packets[:100]


def test_nothing_to_read():
    Path("empty").mkdir()
    assert "empty: no file is there" in refuse("-r", "empty")
    assert "*.cap: no file matches" in refuse("-r", "in.pcap", "-r", "*.cap", "-w", "out.pcap")
    assert not Path("out.pcap").exists()


def test_a_pattern_that_the_shell_has_expanded():
    assert "a pattern in quotes" in refuse("-r", "in.pcap", "./in.pcap", "tcp")
    assert "in quotes" not in refuse("-r", "in.pcap", "tcp", "and")


def test_an_output_in_the_folder_is_no_input():
    with Path("log").open("wb") as log:
        assert run("-r", ".", "--count", stdout=log).returncode == 0
    assert Path("log").read_text() == "200 packets\n"
    assert "also an input" in refuse("-r", ".", "-w", "in.pcap")


@pytest.mark.parametrize(
    "job",
    [
        "--count udp",
        "--count -v",
        "--numbers src port 9000 or 1030",
        "--nano src portrange 3000-9000",
        "-w - udp",
        "-w out/a.pcap -s 40 --count",
        "-w out/a.pcapng src host 192.0.2.7",
        "-w out/a.pcap -c 1500 -v udp",
        "--count -c 7000",
        "-w out/a -C 1",
        "-w out/%S -G 2 -W 4 -v udp",
        "--rules site.rules",
        "--rules site.rules -w out/a.pcap -c 9000",
        "--rules site.rules --split out",
        "--follow connection -w out/a.pcap src port 5000",
        "--deep --since 1700000004 --until 1700000011.5 -w out/a.pcap -v udp",
    ],
)
def test_workers_change_no_byte(mixed, job):
    Path("site.rules").write_text(RULES)
    status, printed, files = same_on_any_threads("-r", mixed, *job.split())
    assert status == 0 and (printed or files)


def test_warnings_keep_their_places(packets):
    raw = [packet._replace(data=packet.data[14:]) for packet in packets]
    tagged = timed([ethernet(0x0800, raw[0].data, tags=[0x8100])])
    save("raw", pcapng((ETHERNET, packets), (RAW, raw)))
    save("tagged", pcap(packets + tagged))
    inputs = ["-r", "in.pcap", "-r", "raw", "-r", "tagged", "-r", "raw"]
    _, printed, _ = same_on_any_threads(*inputs, "udp and ether src 0:0:0:0:0:0")
    assert printed.count(b"warning") == 1
    assert b"such as number 801;" in printed


def test_a_packet_that_the_output_cannot_hold_is_named(packets):
    save("raw", pcapng((ETHERNET, packets), (RAW, timed([packets[0].data[14:]] * 9))))
    status, printed, _ = same_on_any_threads("-r", "in.pcap", "-r", "raw", "-w", "out/a.pcap")
    assert status == 1 and b"at byte" in printed


def test_packets_larger_than_a_chunk():
    huge = timed([bytes([i]) * 260_000 for i in range(30)])
    rotate(huge, 4)
    assert written("-r", "archive", "--threads", "3") == huge


def test_pipes_among_files(packets):
    words = ["-r", "in.pcap", "-r", "-", "-r", "in.pcap", "-r", "in.pcap", "--threads", "3"]
    assert numbers(*words, "src port 1025", input=pcap(packets[:5])) == [2, 202, 207, 407]


def test_damage_is_named_and_costs_only_what_is_behind_it(busy):
    place("top/a", pcap(busy[:1000]))
    place("top/cut", pcap(busy[1000:2000])[:-1])
    place("top/cut.gz", gzip.compress(pcap(busy[2000:3000]))[:-4])
    place("top/d", pcap(busy[3000:4000]))
    place("top/README", b"These are the captures of the first floor.\n")
    Path("top/gone").symlink_to("nowhere")
    status, printed, _ = same_on_any_threads("-r", "top", "--count", "-w", "out/a.pcap")
    named = [line.split(": ")[1] for line in printed.decode().splitlines() if ": " in line]
    assert (status, named) == (1, ["top/cut", "top/cut.gz", "top/README", "top/gone"])
    assert b"3999 packets\n" in printed
    assert load("out/a.pcap") == busy[:1999] + busy[2000:4000]


def test_more_files_than_descriptors():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))

    many = traffic(700)
    for i, packet in enumerate(many):
        place(f"top/{i}", pcap([packet]))
    succeed("-r", "top", "-w", "out.pcap", "--threads", "64", preexec_fn=limit)
    assert load("out.pcap") == many


def test_one_free_descriptor_keeps_the_order():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (4, 4))

    many = traffic(2000)
    for i, packet in enumerate(many):
        place(f"top/{i}", pcap([packet]))
    done = run("-r", "top", "-w", "-", preexec_fn=limit)
    assert load(save("got", done.stdout)) == many


@pytest.mark.parametrize("command", ["flows", "streams --count", "http", "dns", "report -o -"])
def test_the_other_commands_take_a_folder_as_one_capture(command):
    whole = tangle(3, 3000)
    whole = [packet._replace(time=whole[0].time + i * 10**8) for i, packet in enumerate(whole)]
    for i, name in enumerate(rotate(whole, 9)):
        if i % 3:
            save(name, gzip.compress(Path(name).read_bytes()))
    of_folder = outcome(*command.split(), "-r", "archive")
    shutil.rmtree("archive")
    save("archive", pcap(whole, nano=True))
    assert of_folder[0] == 0 and of_folder == outcome(*command.split(), "-r", "archive")


def test_compile_takes_the_link_type_of_a_folder():
    place("top/a", pcap([], link=RAW))
    assert succeed("compile", "-r", "top", "ip") == succeed("compile", "-y", "RAW", "ip")


def status_of(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return dict(line.split(":\t") for line in lines)


def all_wait(process):
    states = [file.read_text() for file in Path(f"/proc/{process.pid}/task").glob("*/stat")]
    return len(states) >= 3 and all(state.rpartition(") ")[2][0] == "S" for state in states)


def test_a_stalled_output_stops_the_workers():
    """They have 5 GB to read, and nobody takes any."""
    save("big", pcap(traffic(8000, size=1250)))
    with started("-V", save("list", b"big\n" * 500), "--threads", "3", "-w", "-") as process:
        wait_until(lambda: all_wait(process))
        # A sanitizer takes several bytes for each.
        most = 900 if b"san.so" in NPFC.read_bytes() else 120
        assert int(status_of(process)["RssAnon"].split()[0]) < most * 1024
        process.send_signal(signal.SIGTERM)
        out, err = process.communicate(timeout=PATIENCE)
    assert "interrupted after" in complaint(process.returncode, err)
    assert 0 < len(load(save("got", out))) < 500 * 8000
