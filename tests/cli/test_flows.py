# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""npfc flows, and with it what all the commands that track flows share."""

import json
import random
import signal
from pathlib import Path

import pytest

from captures import SECOND, Packet, ethernet, pcap, save, timed
from connections import (
    CLIENT,
    RST,
    SERVER,
    Connection,
    capture,
    column,
    crowd,
    datagram,
    parse_csv,
    rows,
    track,
    vxlan,
)
from programs import PATIENCE, complaint, refuse, run, started, terminal

HEADING = (
    "src,sport,dst,dport,proto,packets,bytes,start_time,end_time,duration,src_packets,src_bytes,"
    "dst_packets,dst_bytes,src_flags,dst_flags,vlan,inner_vlan,tunnel,reason,flow,estimated\n"
)


def test_every_column():
    frames = Connection(vlans=(10, 20)).talk(b"hello", b"goodbye")
    capture([ethernet(0x0806, bytes(28)), *(vxlan(one, 5000) for one in frames)])
    out, summary = track("flows")
    assert out == HEADING + (
        f"{CLIENT},40000,{SERVER},80,6,8,332,2023-11-14T22:13:20.001000Z,"
        "2023-11-14T22:13:20.008000Z,0.007000,5,205,3,127,FSA,FSA,10,20,5000,fin,2,0\n"
    )
    assert summary.splitlines() == ["npfc: 9 packets, 1 flow, 1 packet skipped", "npfc:   1 not IP"]
    assert column("dport", "flows", "--no-tunnels") == ["4789"]


def test_no_flows_leave_the_heading():
    assert track("flows", "port 9")[0] == HEADING
    assert track("flows", "--format", "json", "port 9")[0] == ""


def test_json_has_the_cells_of_csv():
    crowd(10)
    objects = [
        json.loads(line, parse_float=str)
        for line in track("flows", "--format=json")[0].splitlines()
    ]
    assert [{key: str(value) for key, value in one.items()} for one in objects] == rows("flows")
    assert (len(objects), objects[0]["dport"]) == (10, 80)


def test_numbers_of_every_length():
    chance = random.Random(1)
    seconds = [0, *(10**n + step for n in range(10) for step in (-1, 0))]
    seconds += [chance.randrange(10 ** chance.randint(1, 9)) for _ in range(300)]
    spans = [(whole, chance.randrange(10**6)) for whole in sorted(seconds)]
    frames = [datagram(b"", ports=(port, 53)) for port in range(len(spans))]
    times = [0] * len(spans) + [whole * SECOND + part * 1000 for whole, part in spans]
    save(
        "in.pcap",
        pcap(Packet(at, one, len(one)) for at, one in zip(times, frames * 2, strict=True)),
    )
    found = {row["sport"]: row["duration"] for row in rows("flows", "--idle-timeout=0")}
    assert found == {str(port): f"{whole}.{part:06}" for port, (whole, part) in enumerate(spans)}


def test_times_are_utc_across_midnight(monkeypatch):
    monkeypatch.setenv("TZ", "EST5")
    midnight, data = 951_868_800 * SECOND, datagram(b"x")
    save("in.pcap", pcap([Packet(midnight + step, data, len(data)) for step in (-1, 2)], nano=True))
    [row] = rows("flows", "--nano")
    assert row["start_time"] == "2000-02-29T23:59:59.999999999Z"
    assert (row["end_time"], row["duration"]) == ("2000-03-01T00:00:00.000000002Z", "0.000000003")


def test_reasons():
    reset = Connection(2)
    frames = [datagram(b"x"), *reset.open(), reset.send(1, flags=RST), *Connection(3).open()]
    frames += [*Connection(3, first=90_000_000).open(), *Connection(4).talk(b"x")]
    capture(frames, step=10 * SECOND)
    reasons = {row["flow"]: row["reason"] for row in rows("flows")}
    assert reasons == {"1": "idle", "2": "reset", "6": "reused", "9": "open", "12": "fin"}


@pytest.mark.parametrize(
    ("words", "udp", "tcp"),
    [
        ([], 2, 1),
        (["--idle-timeout", "0"], 1, 1),
        (["--idle-timeout", "30"], 2, 2),
        (["--idle-timeout", "200", "--established-timeout", "30"], 1, 2),
    ],
)
def test_timeouts(words, udp, tcp):
    talk = Connection()
    early = timed([*talk.open(), datagram(b"x")])
    late = [
        one._replace(time=one.time + 100 * SECOND)
        for one in timed([talk.send(0, b"x"), datagram(b"x")])
    ]
    save("in.pcap", pcap(early + late))
    assert sorted(column("proto", "flows", *words)) == ["17"] * udp + ["6"] * tcp


def test_ids_can_leave_the_key():
    capture(
        [
            *(Connection(vlans=[n]).open()[0] for n in (1, 2)),
            *(vxlan(datagram(b""), n) for n in (1, 2)),
        ]
    )
    assert column("packets", "flows") == ["1"] * 4
    assert column("packets", "flows", "--ignore-ids") == ["2"] * 2


def test_the_filter_is_deep_and_keeps_both_directions():
    capture(
        [*Connection(1, vlans=[5]).talk(b"a"), *Connection(2, ("192.0.2.99", SERVER)).talk(b"b")]
    )
    Path("list").write_text(CLIENT)
    Path("filter").write_text("dst port 1 # towards the client")
    Path("rules").write_text("two: port 2 => drop\nrest:\n")
    for words in (
        ["src port 1"],
        ["-F", "filter"],
        ["--rules", "rules"],
        ["--set", "a=list", "host @a"],
    ):
        assert [(row["sport"], row["packets"]) for row in rows("flows", *words)] == [("1", "7")]


def test_a_flow_spans_files():
    packets = timed(Connection().talk(b"hello", b"goodbye"))
    save("in.pcap", pcap(packets))
    whole = track("flows")[0]
    save("in.pcap", pcap(packets[:4]))
    save("rest.pcap", pcap(packets[4:]))
    Path("list").write_text("in.pcap\nrest.pcap\n")
    assert (
        track("flows", "-r", "rest.pcap")[0] == run("flows", "-V", "list").stdout.decode() == whole
    )


def test_threads_give_the_same_rows():
    crowd(1500, 10)
    one, three = track("flows"), track("flows", "--threads", "3")
    assert sorted(one[0].splitlines()) == sorted(three[0].splitlines())
    assert (len(one[0].splitlines()), one[1]) == (1501, three[1])


def test_eviction_is_told_and_loses_no_packet():
    capture(datagram(b"", ports=(port, 53)) for port in range(1, 20001))
    out, summary = track("flows", "--memory", "1MiB")
    reasons = [row["reason"] for row in parse_csv(out)]
    assert len(reasons) == 20000
    assert f"warning: {reasons.count('evicted')} flows ended early" in summary


@pytest.mark.parametrize("threads", ["1", "2"])
def test_all_before_damage_is_delivered(threads):
    save("in.pcap", pcap(timed(datagram(b"x", ports=(port, 53)) for port in range(100)))[:-5])
    done = run("flows", "-r", "in.pcap", "--threads", threads)
    assert "in.pcap" in complaint(done.returncode, done.stderr)
    assert len(parse_csv(done.stdout.decode())) == 99


@pytest.mark.parametrize("threads", ["1", "2"])
def test_ctrl_c_delivers_open_flows(threads):
    with started("flows", "-r", "-", "-U", "--threads", threads) as process:
        # The first flow's row shows that the second has begun.
        process.stdin.write(
            pcap(timed([datagram(b"", ports=(n, 53)) for n in (1, 2)], 100 * SECOND))
        )
        assert process.stdout.readline().decode() == HEADING
        assert b",idle," in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        status = process.wait(PATIENCE)
        assert "interrupted after 2 packets" in complaint(status, process.stderr.read())
        assert process.stdout.read().endswith(b",open,2,0\n")


def test_an_output_file_spares_the_input_and_outlives_a_typo():
    assert track("flows", "-o", "new/flows.csv")[0] == ""
    assert "also an input" in refuse("flows", "-r", "in.pcap", "-o", "in.pcap")
    assert "in.pacp" in refuse("flows", "-r", "in.pacp", "-r", "in.pcap", "-o", "new/flows.csv")
    assert Path("new/flows.csv").read_text() == track("flows")[0]


@pytest.mark.parametrize("form", ["csv", "json", "ipfix"])
def test_a_full_disk_is_one_error(form):
    crowd(1500, 10)
    message = refuse("flows", "-r", "in.pcap", "--format", form, "--threads=2", "-o", "/dev/full")
    assert message == "npfc: /dev/full: No space left on device\n"


def test_ipfix_stays_off_a_terminal():
    with terminal() as (_, device):
        assert "is a terminal" in refuse("flows", "-r", "in.pcap", "--format=ipfix", stdout=device)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--format", "xml"], "unknown format 'xml'"),
        (["--memory", "1x"], "--memory takes a whole number of bytes"),
        (["--memory", "-1"], "--memory takes a whole number of bytes"),
        (["--memory", "512"], "at least 1m"),
        (["--memory", "99999999999999g"], "too large"),
        (["--idle-timeout", "1.5"], "--idle-timeout takes whole seconds"),
        (["--established-timeout", "99999999999"], "--established-timeout takes whole seconds"),
        (["--threads", "0"], "from 1 to 64"),
        (["tcp prot 80"], "prot"),
    ],
)
def test_bad_options(words, message):
    assert message in refuse("flows", "-r", "in.pcap", *words)


@pytest.mark.parametrize("limit", [1, 64, 65, 230])
def test_limit_counts_packets_over_all_files(limit):
    capture(datagram(b"", ports=(port, 53)) for port in range(200))
    assert sum(map(int, column("packets", "flows", "-r", "in.pcap", "-c", str(limit)))) == limit
