# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""npfilter.flows, http, dns and packets."""

import gzip
import io
import json
import random
import struct
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest

import npfilter
from captures import RAW, UDP, ethernet, ip, pcap, save, timed, traffic
from connections import udp
from programs import run
from talk import CLIENT, CLIENT6, SERVER, SERVER6, Talk, capture, damaged_talks, datagram

QUERY = struct.pack("!6H", 7, 0, 1, 0, 0, 0) + b"\3a\xff\n\3org\0\0\1\0\1"
WEB = [
    (0, b"GET /\xc3\xa9\xff HTTP/1.1\r\nHost: example.org\r\nUser-Agent: \xe2\x80\xae\r\n\r\n"),
    (1, b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"),
]


@pytest.fixture
def frames():
    talks = damaged_talks(random.Random(1), WEB, 80, 1500)
    talks.append(Talk(hosts=(CLIENT6, SERVER6)).play(WEB).close())
    found = [frame for talk in talks for frame in talk.frames]
    found += [datagram(QUERY[:size], 2000 + size) for size in range(len(QUERY) + 1)]
    save("all.pcap", capture(found))
    return timed(found)


def printed(command, *words):
    done = run(command, "-r", "all.pcap", "--format=json", *words)
    assert done.returncode == 0
    return [
        {
            name: datetime.fromisoformat(cell) if name.endswith("time") else cell
            for name, cell in json.loads(line).items()
        }
        for line in done.stdout.splitlines()
    ]


@pytest.mark.parametrize("kind", ["flows", "http", "dns"])
@pytest.mark.parametrize("words", [[], ["port 53 or src port 1030 or ip6"]])
def test_rows_are_those_of_npfc(frames, kind, words):
    table = getattr(npfilter, kind)("all.pcap", *words)
    table.validate(full=True)
    assert table.num_rows and table.to_pylist() == printed(kind, *words)


def test_tracking_options(frames):
    table = npfilter.flows("all.pcap", idle_timeout_ns=500_000, established_timeout_ns=500_000)
    assert table.num_rows == len(frames)
    with pytest.raises(TypeError, match="'workers'"):
        npfilter.flows("all.pcap", workers=2)
    with pytest.warns(npfilter.CaptureWarning, match="ended early"):
        assert "evicted" in npfilter.flows("all.pcap", memory=65536)["reason"].to_pylist()


def test_every_kind_of_input(frames):
    whole, content = npfilter.flows("all.pcap"), Path("all.pcap").read_bytes()
    save("all[1].pcap.gz", gzip.compress(content))
    with Path("all.pcap").open("rb") as plain, gzip.open("all[1].pcap.gz") as inflated:
        files = [plain, inflated, io.BytesIO(content), Path("all.pcap"), "all[1].pcap.gz"]
        for one in [*files, content, bytearray(content), memoryview(content), iter(["all.p*"])]:
            assert npfilter.flows(one) == whole
    with pytest.raises(TypeError, match="StringIO"):
        npfilter.flows(io.StringIO())
    with pytest.raises(FileNotFoundError, match="none"):
        npfilter.flows(["all.pcap", "none*"])
    assert npfilter.flows([]) == whole.slice(0, 0)


def test_a_ring_of_files_is_read_in_the_order_of_time(frames):
    Path("ring/.hidden").mkdir(parents=True)
    save("ring/.hidden/notes", b"no capture")
    for i, at in enumerate(range(0, len(frames), 1000)):
        save(f"ring/out{(i + 5) % 101}", pcap(frames[at : at + 1000]))
    assert len(frames) > 11_000
    for inputs in ("ring", "ring/out*", "**/out*"):
        assert npfilter.flows(inputs) == npfilter.flows("all.pcap")


def test_damage_is_named_and_costs_no_other_rows(packets):
    save("cut.pcap", pcap(packets)[:-3])
    save("text.pcap", b"no capture")
    with pytest.warns(npfilter.CaptureWarning) as caught:
        table = npfilter.packets(["text.pcap", "cut.pcap", "in.pcap"])
    assert [str(each.message).split(":")[0] for each in caught] == ["text.pcap", "cut.pcap"]
    assert {each.filename for each in caught} == {__file__}
    assert table["number"].to_pylist() == list(range(1, 400))
    with pytest.raises(npfilter.CaptureError, match=r"text\.pcap: unknown file format"):
        npfilter.flows("text.pcap")


def test_a_name_cannot_act_on_a_terminal():
    save("a\n\x1b[2J\udcffé", b"no capture")
    with pytest.warns(npfilter.CaptureWarning) as caught:
        npfilter.packets(".")
    assert str(caught[0].message).startswith(r"./a\n\x1b[2J\udcffé: ")


def test_what_cannot_be_sampled_is_not_skipped():
    early = traffic(600)
    content = pcap([packet._replace(time=packet.time + 10**12) for packet in early] + early)
    inputs = [save("back", content), content, io.BytesIO(content)]
    assert npfilter.packets(inputs, until=early[-1].time + 1).num_rows == 3 * len(early)


@pytest.mark.parametrize("extra", [0, 3])
def test_a_file_object_that_fails_is_no_end(packets, extra):
    class Failing(io.RawIOBase):
        name, left = "remote", [pcap(packets) + bytes(extra)]

        def read(self, size):
            if self.left:
                return self.left.pop()
            raise TimeoutError("no answer")

    with pytest.warns(npfilter.CaptureWarning, match="remote: cannot read: no answer"):
        assert npfilter.packets(Failing()).num_rows == len(packets)


def test_packets():
    inner = datagram(b"x", 5, 6, (CLIENT6, SERVER6))
    arp = struct.pack("!HHBBH6s4s6s4s", 1, 0x800, 6, 4, 1, b"", b"\n\0\0\1", b"", b"\n\0\0\2")
    sent = timed(
        [
            Talk().frames[1],
            datagram(b"\x08\0\0\0\0\0\7\0" + inner, 9, 4789),
            ethernet(0x0806, arp),
            ethernet(0x0800, ip(CLIENT, SERVER, UDP, udp(b"", 1, 2), 9), tags=[0x8100]),
            b"",
        ]
    )
    table = npfilter.packets(pcap(sent), data=True)
    table.validate(full=True)
    names = ["src", "sport", "dst", "dport", "proto", "flags", "ethertype"]
    assert [tuple(row.values()) for row in table.select(names).to_pylist()] == [
        (SERVER, 80, CLIENT, 1024, 6, "SA", 0x800),
        (CLIENT, 9, SERVER, 4789, 17, None, 0x800),
        ("10.0.0.1", None, "10.0.0.2", None, None, None, 0x806),
        (CLIENT, None, SERVER, None, 17, None, 0x800),
        (None, None, None, None, None, None, None),
    ]
    assert [bool(vlan) for vlan in table["vlan"].to_pylist()] == [False, False, False, True, False]
    assert table["data"].to_pylist() == [packet.data for packet in sent]
    assert table["time"].cast(pa.int64()).to_pylist() == [packet[0] for packet in sent]
    assert table["time"][0].as_py().tzinfo.utcoffset(None) == UTC.utcoffset(None)
    assert npfilter.packets(pcap(sent), "port 6").num_rows == 0
    deep = npfilter.packets(pcap(sent), "port 6", deep=True).select(["number", "src", "dport"])
    assert deep.to_pylist() == [{"number": 2, "src": CLIENT6, "dport": 6}]
    outer = npfilter.packets(pcap(sent), "port 4789", deep=True, tunnels=False)
    assert outer.select(["number", "dport"]).to_pylist() == [{"number": 2, "dport": 4789}]
    with pytest.raises(ValueError, match="needs deep"):
        npfilter.packets(pcap(sent), tunnels=False)


def test_packets_filter():
    kept = [packet.number for packet in npfilter.open("in.pcap", "udp")]
    for chosen in ("udp", npfilter.Filter("udp")):
        assert npfilter.packets("in.pcap", chosen)["number"].to_pylist() == kept
    raw = pcap(timed([ip(CLIENT, SERVER, 1, b"")]), RAW)
    assert npfilter.packets(raw, "icmp")["dst"].to_pylist() == [SERVER]
    for function in (npfilter.packets, npfilter.flows):
        with pytest.raises(npfilter.FilterError, match="column"):
            function("in.pcap", "port 70000")


def test_batches_come_as_they_are_asked_for():
    content = pcap(traffic(1000))
    file = io.BytesIO(content + content[24:] * 199)
    reader = npfilter.packets(file, batches=True)
    first = reader.read_next_batch()
    assert first.num_rows < 100_000 and file.tell() < len(file.getvalue())
    table = pa.Table.from_batches([first, *reader])
    table.validate(full=True)
    assert table["number"].to_pylist() == list(range(1, 200_001))
    assert table["src"].to_pylist() == table["src"][:1000].to_pylist() * 200


def test_without_pyarrow(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match="extra 'arrow'"):
        npfilter.flows("in.pcap")


def test_a_file_object_is_named_and_left_alone_after_an_error():
    class Slow(io.BytesIO):
        path, reading = "bucket/key", False

        def read1(self, size):
            self.reading = True
            time.sleep(0.2 if self.tell() else 0)
            self.reading = False
            return super().read1(100)

    file = Slow(b"no capture" * 100)
    with pytest.raises(npfilter.CaptureError, match="bucket/key: unknown"):
        npfilter.flows(file)
    assert not file.reading
