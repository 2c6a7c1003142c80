# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Each source captures what the same filter selects from a file, and accounts for the rest."""

from pathlib import Path

import pytest

from captures import SLL2, UDP, load, save
from connections import CLIENT, SERVER, frame, udp
from mixture import mixture, numbered
from programs import refuse, run, succeed, tcpdump, wait_until
from talk import Talk
from wire import FAR, NEAR, frames_of, ip, listening, metrics, pair, replay, selected, send

SOURCES = ["--offload=ebpf", "--offload=cbpf", "--offload=none", "--source=xdp", "--source=pcap"]
FILTERS = [
    [],
    ["udp port 53"],
    ["vlan 10 and tcp"],
    ["vlan and vlan 20 and ip6"],
    ["not vlan and greater 200"],
    ["ether[12:2] = 0x88a8 or ether[14] & 0xf0 = 0xb0"],
    ["--deep", "tcp port 80 or vlan 30"],
    ["--set", "hosts=hosts.txt", "src host @hosts"],
]


@pytest.mark.parametrize("words", FILTERS, ids=" ".join)
@pytest.mark.parametrize("source", SOURCES)
def test_same_packets_as_from_a_file(source, words):
    save("hosts.txt", b"192.0.2.0/30\n2001:db8::5\n")
    frames = mixture()
    expected = selected(frames, *words)
    assert expected and (len(expected) < len(frames)) == bool(words)
    ending = replay(frames, source, "-w", "out.pcap", *words, expected=len(expected))
    assert frames_of("out.pcap") == expected
    assert ending.counts["captured"] == len(expected)
    assert ending.counts["dropped by kernel"] == 0


def test_tcpdump_reads_the_file_and_agrees():
    frames = mixture()
    expected = selected(frames, "vlan and udp")
    ending = replay(frames, "-w", "out.pcap", "vlan and udp")
    assert tcpdump("-txxr", "out.pcap") == tcpdump("-txxr", "sent.pcap", "vlan and udp")
    assert ending.errors == (
        "npfc: listening on far, link-type EN10MB, snapshot length 262144 bytes\n"
        f"{len(expected)} packets captured\n"
        f"{len(expected)} packets received by filter\n"
        "0 packets dropped by kernel\n"
    )


@pytest.mark.parametrize("source", [*SOURCES, "--queues=3", "--immediate-mode"])
@pytest.mark.parametrize("filter", [["port 53"], ["--rules", "site.rules"]], ids=["text", "rules"])
def test_every_packet_is_counted_under_overload(source, filter):
    save("site.rules", b"dns: port 53\n")
    wanted, unwanted = numbered(4000, size=1000), numbered(700, port=54)
    options = "-B", "1024", "--metrics", "npf.prom", "-w", "out.pcap"
    # Classic BPF cannot count what it drops.
    total = len(wanted) + len(unwanted) * (source != "--offload=cbpf")
    with listening("-i", FAR, *options, source, *filter) as npfc:
        with npfc.frozen():
            # One comes first, since a slow sender may use up the ring with part-empty blocks.
            send(wanted[:1] + unwanted + wanted[1:])
        if source == "--source=xdp":
            wait_until(lambda: metrics()["packets_total"] >= total)
        counts = npfc.stop().counts
    kept, seen = frames_of("out.pcap"), metrics()
    assert len(set(kept)) == len(kept) == counts["captured"] == seen["captured_packets_total"]
    assert set(kept) < set(wanted) and kept
    filtered = sum(seen[f"filtered_packets_total.{place}"] for place in ("kernel", "user"))
    assert len(kept) + filtered + counts["dropped by kernel"] == total == seen["packets_total"]
    assert counts["received by filter"] == len(kept) + counts["dropped by kernel"]
    has_ebpf = source not in ("--offload=cbpf", "--offload=none", "--source=pcap")
    assert seen["filtered_packets_total.kernel"] == len(unwanted) * has_ebpf


@pytest.mark.parametrize(
    "words", [[], ["--buddies=2", "--threshold=1", "--chunk-size=64k"]], ids=str
)
def test_queues_deliver_everything(words):
    frames = numbered(3000)
    replay(frames, "--queues=4", "--flush=5", "-w", "out.pcap", *words)
    assert sorted(frames_of("out.pcap")) == sorted(frames)


@pytest.mark.parametrize(("way", "ports"), [("in", [1]), ("out", [2]), ("inout", [1, 2])])
def test_direction(way, ports):
    with listening("-i", FAR, "-Q", way, "-w", "out.pcap") as npfc:
        send(numbered(1, port=1), NEAR)
        send(numbered(1, port=2), FAR)
        npfc.stop()
    assert frames_of("out.pcap") == [numbered(1, port)[0] for port in ports]


def test_several_interfaces():
    pair("near2", "far2")
    with listening("-i", FAR, "--interface=far2", "-w", "out.pcap", "port 53") as npfc:
        send(numbered(5) + numbered(5, port=54))
        send(numbered(5, first=5), "near2")
        assert "listening on far,far2," in npfc.stop().errors
    assert sorted(frames_of("out.pcap")) == sorted(numbered(10))


def test_any():
    with listening("-i", "any", "-Q", "in", "-w", "out.pcap", "port 53") as npfc:
        send(numbered(5) + numbered(5, port=54))
        npfc.stop()
    assert Path("out.pcap").read_bytes()[20:24] == SLL2.to_bytes(4, "little")
    assert [frame[20:] for frame in frames_of("out.pcap")] == [frame[14:] for frame in numbered(5)]


def test_lists_of_interfaces_and_link_types():
    listed = dict(line.split()[0].split(".", 1)[::-1] for line in succeed("-D").splitlines())
    assert {NEAR, FAR, "any", "lo"} <= listed.keys()
    assert f"{listed[FAR]}.far [Up, Running]\n" in succeed("streams", "--list-interfaces")
    assert succeed("-L", "-i", listed[FAR]).splitlines()[1] == "  EN10MB"
    with listening("-i", listed[FAR]) as npfc:
        assert "listening on far," in npfc.stop().errors
    with listening("-i", "any", "-y", "LINUX_SLL") as npfc:
        assert "link-type LINUX_SLL," in npfc.stop().errors
    assert "no interface has the number 99" in refuse("-i", "99")


@pytest.mark.parametrize(("words", "count"), [([], 1), (["-p"], 0)])
def test_promiscuous_mode(words, count):
    with listening("-i", FAR, *words):
        assert f"promiscuity {count}" in ip("-d link show far")


@pytest.mark.parametrize(
    "filter", [["udp[99] = 32"], ["--rules", "site.rules"]], ids=["text", "rules"]
)
@pytest.mark.parametrize("source", SOURCES)
def test_the_filter_sees_past_the_snap_length(source, filter):
    save("site.rules", b"long: udp[99] = 32\n")
    frames = numbered(3, size=200)
    replay(numbered(3) + frames, source, "-s", "50", "-w", "out.pcap", *filter, expected=3)
    assert [packet[1:] for packet in load("out.pcap")] == [(each[:50], 242) for each in frames]


def test_rules_and_split():
    save("site.rules", b"noise: port 443 => drop\ndns: port 53 => snaplen 60\nudp: udp\nno: sctp\n")
    frames, words = mixture(), ["--rules", "site.rules", "--split"]
    selected(frames)
    table = run("-r", "sent.pcap", *words, "file").stdout.decode()
    assert replay(frames, *words, "exact", "--offload=none").output == table
    heading, _, *rows = table.splitlines()
    assert replay(frames, *words, "live").output.splitlines() == [heading, "noise,,", *rows]
    for name in "dns", "udp", "no":
        assert frames_of(f"live/{name}.pcap") == frames_of(f"file/{name}.pcap")


@pytest.mark.parametrize("count", [3, 300], ids=["few hits", "too many to draft"])
def test_queues_count_for_the_rules_as_a_file_does(count):
    save("site.rules", b"".join(b"r%d: udp and len > %d\n" % (i, i // 10) for i in range(count)))
    frames, words = numbered(500), ["--rules", "site.rules", "--split"]
    selected(frames)
    table = run("-r", "sent.pcap", *words, "file").stdout.decode()
    assert replay(frames, *words, "live", "--queues=3").output == table
    assert table.endswith(",500,31000\n")


def test_follow_tells_what_it_could_not_keep():
    whole = udp(bytes(24), 5060, 5060)
    first = frame(CLIENT, SERVER, UDP, whole[:16], 0x2000)
    second = frame(CLIENT, SERVER, UDP, whole[16:], 2)
    ending = replay([second, first], "--count", "--follow=fragments", "udp port 5060")
    assert ending.output == "1 packet\n"
    assert "before their datagram's first: 1\n" in ending.errors


def test_follow_ftp():
    control = Talk(1024, 21).answer(b"220 hi\r\n").ask(b"PASV\r\n")
    control.answer(b"227 Passive (198,51,100,7,15,160)\r\n")
    data, other = (Talk(1025, port).answer(b"content").close() for port in (4000, 4001))
    with listening("-i", FAR, "--follow=ftp", "-w", "out.pcap", "tcp port 21") as npfc:
        send(control.frames[:4])
        npfc.await_captured(4)
        send(control.frames[4:] + other.frames + data.frames)
        npfc.stop()
    assert frames_of("out.pcap") == control.frames + data.frames


@pytest.mark.parametrize("source", ["--source=packet", "--queues=2", "--source=xdp"])
def test_forwarding(source):
    pair("onward", "beyond")
    frames = mixture()
    expected = selected(frames, "--deep", "not port 443")
    with listening("-i", "beyond", "-w", "out.pcap") as beyond:
        words = source, "--forward=onward", "-s", "30", "--deep", "not port 443"
        ending = replay(frames, *words, expected=len(expected))
        beyond.await_captured(len(expected))
        beyond.stop()
    order = sorted if "queues" in source else list
    assert order(frames_of("out.pcap")) == order(expected)
    assert (ending.output, ending.counts["forwarded"]) == ("", len(expected))
