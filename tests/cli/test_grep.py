# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""npfc grep, and with it how rows hold text."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from captures import save
from connections import CLIENT, SERVER, Connection, capture, crowd, datagram, rows, track
from programs import refuse, run


def found(patterns, *words):
    save("patterns", patterns)
    return sorted(
        (int(row["line"]), int(row["end_offset"])) for row in rows("grep", "-f", "patterns", *words)
    )


def test_every_column():
    capture(Connection().talk(b"hello", b"a needle here", size=5))
    save("patterns", b"# words\n\nne+dle\n")
    assert track("grep", "-f", "patterns")[0] == (
        "src,sport,dst,dport,proto,time,end_offset,line,pattern,flow\n"
        f"{SERVER},80,{CLIENT},40000,6,2023-11-14T22:13:20.005000Z,8,3,ne+dle,1\n"
    )
    assert track("grep", "-f", "patterns", "--count")[0] == "1 matches\n"


def test_a_match_spans_segments_but_not_directions():
    frames = Connection().talk(b"abcdef", b"ghi", size=1)
    frames[4], frames[6] = frames[6], frames[4]
    capture(frames)
    assert found(b"abcdef\nfg\n^gh\nef$\nb$") == [(1, 6), (3, 2), (4, 6)]


def test_a_match_does_not_span_a_gap():
    talk = Connection()
    frames = talk.open() + [talk.send(0, data) for data in (b"nee", b"?", b"dle needle")][::2]
    capture(frames + talk.close())
    assert found(b"needle\nnee.dle") == [(1, 14)]


def test_a_match_does_not_span_datagrams():
    capture(map(datagram, (b"nee", b"", b"dle", b"needle")))
    assert found(b"needle\n^dle$") == [(1, 12), (2, 6)]


def test_literals_case_and_cutoff():
    capture(Connection().talk(b"a.c abc A.C \\E(\0\xff #!/bin/sh"))
    assert found(b"a.c\n\\x00\\xff") == [(1, 3), (1, 7), (2, 17)]
    assert found(b"a.c\n\\E(\n#!/bin\n\xff #", "--literal") == [(1, 3), (2, 15), (3, 24), (4, 19)]
    assert found(b"a.c", "--literal", "--ignore-case") == [(1, 3), (1, 11)]
    assert found(b"a.c", "--cutoff", "6") == [(1, 3)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(encoding, newline):
    capture(Connection().talk("one café # x".encode()))
    text = newline.join(["one", " ", "# x", "####", "café", ""])
    assert found(text.encode(encoding)) == [(1, 3), (5, 9)]


def test_matches_are_those_of_re_for_any_threads():
    streams = crowd(100, 20000)
    patterns = [rb"\x01[a-m]", rb"ab", rb"[0-9]{3}", rb"(?s)Z.{20}Y"]
    expected = Counter(
        (line, match.end(1))
        for line, pattern in enumerate(patterns, 1)
        for stream in streams
        for match in re.finditer(b"(?s)(?=(%b))" % pattern.removeprefix(b"(?s)"), stream)
    )
    assert Counter(found(b"\n".join(patterns))) == expected
    one, three = (track("grep", "-f", "patterns", "--threads", n)[0] for n in "13")
    assert sorted(one.splitlines()) == sorted(three.splitlines())


def test_state_counts_against_memory():
    capture(Connection(port).send(0, b"x") for port in range(1, 2501))
    save("patterns", b"x")
    assert "ended early" not in track("grep", "-f", "patterns", "--memory", "2m")[1]
    save("patterns", b"(?s)a.{4000}b")
    assert "ended early" in track("grep", "-f", "patterns", "--memory", "2m")[1]


@pytest.mark.parametrize(
    ("text", "in_csv", "in_json"),
    [
        (b"=1+1", r"\x3d1+1", "=1+1"),
        (b" @x;-y", r" \x40x;\x2dy", " @x;-y"),
        (b'a,"b"\\', 'a,"b"\\', 'a,"b"\\'),
        (b"\x1b[2J\t\x7f", r"\x1b[2J\x09\x7f", r"\x1b[2J\x09\x7f"),
        (b"\xc3\xa9\xc2\x9b\xff\xe2\x82", r"é\xc2\x9b\xff\xe2\x82", r"é\xc2\x9b\xff\xe2\x82"),
        ("a\U000e0041\u3164".encode(), *[r"a\xf3\xa0\x81\x81\xe3\x85\xa4"] * 2),
        pytest.param(b"\x01\x02" * 7000, r"\x01\x02" * 7000, r"\x01\x02" * 7000, id="long"),
    ],
)
def test_text_stays_text(text, in_csv, in_json):
    capture([datagram(text)] * 3)
    save("patterns", text)
    words = "grep", "-f", "patterns", "--literal"
    assert [row["pattern"] for row in rows(*words)] == [in_csv] * 3
    lines = track(*words, "--format", "json")[0].splitlines()
    assert [json.loads(line)["pattern"] for line in lines] == [in_json] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"good\r\n\r\n# note\r\n(bad\r\n", "patterns: line 4: Missing close parenthesis"),
        (b"good\n(a)\\1", "patterns: line 2: Back-references are unsupported"),
        (b"a*", "patterns: line 1: the pattern matches empty text"),
        (b"a\nb\0", "patterns: line 2: a NUL byte"),
        (b"# nothing\n\n", "patterns holds no pattern"),
    ],
)
def test_bad_patterns(content, message):
    assert message in refuse("grep", "-r", "in.pcap", "-f", save("patterns", content))


def test_patterns_are_needed():
    assert "give -f FILE" in refuse("grep", "-r", "in.pcap")
    assert "absent: No such file" in refuse("grep", "-r", "in.pcap", "-f", "absent")


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_full_disk_is_one_error(threads):
    crowd(20)
    words = "grep", "-r", "in.pcap", "-f", save("patterns", b"."), "--format=json"
    with Path("/dev/full").open("wb") as full:
        message = refuse(*words, "--threads", threads, stdout=full)
    assert message == "npfc: standard output: No space left on device\n"


def test_only_grep_loads_the_library(monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "files")
    assert b"libhs" not in run("-r", "in.pcap", "--count").stderr
    assert b"libhs" in run("grep", "-r", "in.pcap", "-f", save("patterns", b"x")).stderr
