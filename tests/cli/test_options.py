# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The command line."""

import re
from pathlib import Path

import pytest

from captures import RAW, pcap, save
from programs import numbers, refuse, run, succeed, tcpdump


def test_help_has_options_and_examples():
    assert "-w FILE" in succeed("--help")
    assert "npfc -r in.pcap" in succeed("-h")
    assert "-C MB" not in succeed("compile", "--help")


def test_version():
    assert re.fullmatch(r"npfc \d+\.\d+\.\d+\n", succeed("--version"))


@pytest.mark.parametrize(
    "line",
    [
        "filter -r in.pcap --count udp port 53",
        "-r in.pcap --count udp port 53",
        "udp port 53 -r in.pcap --count",
        "udp --count port -rin.pcap 53",
        "-nnqr in.pcap -n -s0 --engine scalar --count -- udp port 53",
        "-r in.pcap --count udp and -1 != len and len - 1 > 0 and -len != 0",
    ],
)
def test_spellings(line):
    assert succeed(*line.split()) == "67 packets\n"


@pytest.mark.parametrize(
    "expression",
    [
        "",
        "-1 = len",
        "-len < 5",
        "-len>5",
        "- len > 5",
        "-(ip[0]) > 3",
        "--1 = 1",
        "--len = 54",
        "-ip[9] = -17",
        "-rarp[0] = 0",
        "-sctp [0] = 0",
        "-tcp-syn != len",
    ],
)
def test_last_word_is_an_expression(expression):
    expected = tcpdump("-r", "in.pcap", "--count", "-O", "--", expression)
    assert succeed("-r", "in.pcap", "--count", expression) == expected


def test_attached_file_name_is_not_an_expression():
    Path("in.pcap").rename("in[1] (copy).pcap")
    assert len(numbers("-rin[1] (copy).pcap")) == 200


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--cuont", "unknown option --cuont"),
        ("--coun", "unknown option --coun"),
        ("--engnie=scalar", "unknown option --engnie"),
        ("-engine=scalar", "unknown option -e"),
        ("-nj", "unknown option -j"),
        ("-ddd", "-d is an option of 'npfc compile'"),
        ("--count=1", "takes no value"),
        ("-w", "needs a value"),
        ("--engine=", "needs a value"),
        ("--engine=steam", "steam"),
        ("-y NOPE", "unknown link type 'NOPE'"),
        ("-w a -w b", "-w is given twice"),
        ("-F a -F b", "-F is given twice"),
        ("-c 1 -c 1", "-c is given twice"),
        ("-F a udp", "-F gives the expression"),
        ("-V list", "-r and -V"),
        ("--count --numbers", "standard output"),
        ("--count -w -", "standard output"),
        ("--numbers -w -", "standard output"),
        ("--count -w /dev/stdout", "standard output"),
        ("-C 1", "need -w"),
        ("-G 1 -w -", "need -w"),
        ("-W 2 -w a", "-W needs"),
        ("-w a -z gzip", "-z needs"),
        ("-Z nobody", "-Z is for a live capture"),
        ("--stats", "--stats is for a live capture"),
        ("-w a/", "not the name of a file"),
    ],
)
def test_wrong_options(line, message):
    assert message in refuse("-r", "in.pcap", *line.split())
    assert list(Path().iterdir()) == [Path("in.pcap")]


def test_no_input():
    assert "-r FILE or -i IFACE" in refuse()
    assert "-r FILE or -i IFACE" in refuse("flows")


@pytest.mark.parametrize(
    "line", ["-r - -r -", "-F - -r -", "-F - -V -", "-F /dev/stdin -r -", "-V -"]
)
def test_standard_input_twice(line):
    assert "standard input is named twice" in refuse(*line.split(), input=b"-\n-\n")


@pytest.mark.parametrize("option", ["-c", "-s", "-C", "-G", "-W"])
def test_numbers_are_strict(option):
    wrong = ["-1", "+1", " 1", "1x", "1.5", "0x10", "1e3", str(2**63), str(2**64 + 1)]
    for text in wrong if option == "-s" else [*wrong, "0"]:
        assert f"{option} takes a whole number" in refuse("-r", "in.pcap", option, text)


def test_link_type_of_a_file_wins():
    done = run("-r", "in.pcap", "-y", "RAW", "--count", "udp")
    assert (done.returncode, done.stdout) == (0, b"67 packets\n")
    assert done.stderr.startswith(b"npfc: warning: -y RAW is ignored")
    assert succeed("-r", "in.pcap", "-y", "en10mb", "--count", "udp") == "67 packets\n"


def test_verbose():
    done = run("-v", "-r", "in.pcap", "--engine=scalar", "--count", "udp")
    assert done.stderr == b"npfc: engine scalar\nnpfc: 200 packets read, 67 matched\n"


def test_compile_link_types():
    save("raw.pcap", pcap([], RAW))
    save("filter", b"udp")
    ethernet, raw = succeed("compile", "udp"), succeed("compile", "-y", "RAW", "udp")
    assert ethernet != raw
    assert succeed("compile", "-y", "EN10MB", "-F", "filter") == ethernet
    assert succeed("compile", "-r", "raw.pcap", "udp") == raw


def test_compile_refusals():
    assert "unknown option -w" in refuse("compile", "-w", "out", "udp")
    assert "twice" in refuse("compile", "-r", "in.pcap", "-r", "in.pcap")
    assert "column 5" in refuse("compile", "tcp prot 80")


@pytest.mark.parametrize(
    "words", [["-r"], ["-V"], ["-r", "in.pcap", "-F"], ["-r", "in.pcap", "-G1", "-w"]]
)
def test_long_message_keeps_its_cause(words):
    assert "name" in refuse(*words, "x" * 9000).rpartition("xxx: ")[2]
