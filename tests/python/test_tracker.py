# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""What a tracker's subscribers are given, and what they can ask of it."""

import time
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import npfilter
from captures import ETHERNET, RAW, SECOND, START, UDP, ethernet, ip, save
from connections import CLIENT, RST, SERVER, Connection, capture, crowd, datagram, vxlan
from npfilter import Filter, Packet, Stream, Tracker
from tracking import as_packets, chunks, closed, follow

TALK = Connection().talk(b"0123456789", b"abcdef", size=4)


def with_hole():
    """Bytes 2 and 3 come last."""
    connection = Connection()
    *frames, late, last = connection.open() + [connection.send(0, x) for x in (b"ab", b"cd", b"ef")]
    return [*frames, last, late]


def test_callbacks_come_in_order():
    connection, log = Connection(), []
    frames = connection.talk(b"abcdef", b"xy", size=2)
    del frames[4]

    def note(kind):
        return lambda stream, *more: log.append((kind, stream.direction, *more))

    follow(
        frames,
        on_data=lambda stream, chunk: note("data")(stream, chunk.offset, chunk.data),
        **{f"on_{kind}": note(kind) for kind in ("open", "gap", "end", "close")},
    )
    assert (log[0], log[-1]) == (("open", 0), ("close", 0))
    assert [
        [(kind, *more) for kind, side, *more in log[1:-1] if side == each] for each in (0, 1)
    ] == [
        [("data", 0, b"ab"), ("gap", 2, 2), ("data", 4, b"ef"), ("end",)],
        [("data", 0, b"xy"), ("end",)],
    ]


@given(
    st.lists(st.binary(min_size=1, max_size=30), min_size=1, max_size=12),
    st.randoms(use_true_random=False),
    st.lists(
        st.tuples(st.none() | st.integers(0, 200), st.integers(0, 40), st.integers(0, 39)),
        max_size=3,
    ),
    st.integers(0, 2),
)
def test_each_subscriber_gets_the_stream_on_its_own_terms(pieces, chance, terms, workers):
    connection, whole = Connection(), b"".join(pieces)
    opening, segments = connection.open(), [connection.send(0, piece) for piece in pieces]
    segments += chance.sample(segments, len(segments) // 2)
    chance.shuffle(segments)
    terms = [(cutoff, size, overlap % size if size else 0) for cutoff, size, overlap in terms]
    got = [[] for _ in terms]
    with Tracker(workers=workers) as tracker:
        for (cutoff, size, overlap), seen in zip(terms, got, strict=True):
            tracker.subscribe(
                on_data=lambda _, chunk, seen=seen: seen.append(chunk),
                overlap=overlap,
                chunk_size=size,
                cutoff=cutoff,
            )
        tracker.feed(*as_packets(opening + segments + connection.close()))
    for (cutoff, size, overlap), seen in zip(terms, got, strict=True):
        assert b"".join(chunk.data[chunk.repeated :] for chunk in seen) == whole[:cutoff]
        assert all(whole.startswith(chunk.data, chunk.offset) for chunk in seen)
        assert all(chunk.repeated == overlap for chunk in seen[1:])
        assert not size or all(len(chunk.data) == size for chunk in seen[:-1])


@pytest.mark.parametrize("workers", [0, 1, 3])
def test_a_capture_with_state_for_each_flow(workers):
    expected, got = crowd(60), []

    def start(stream):
        assert stream.state is None
        stream.state = bytearray(), bytearray()

    with Tracker(workers=workers) as tracker:
        tracker.subscribe(
            on_open=start,
            on_data=lambda stream, chunk: stream.state[stream.direction].extend(chunk.data),
            on_close=lambda stream: got.extend(stream.state),
        )
        tracker.subscribe(on_close=lambda stream: stream.state is None or pytest.fail("shared"))
        tracker.read("in.pcap")
    assert sorted(got) == sorted(expected)
    stats, frames = tracker.stats(), list(npfilter.open("in.pcap"))
    assert (stats.flows, stats.open_flows, stats.stream_bytes) == (60, 0, sum(map(len, expected)))
    assert (stats.packets, stats.bytes) == (len(frames), sum(each.length for each in frames))
    assert stats.packets == stats.delivered + sum(stats.skipped.values())
    assert stats.peak_memory > 0
    assert sum(tracker.stats(worker).flows for worker in range(workers or 1)) == 60
    with pytest.raises(IndexError):
        tracker.stats(workers or 1)


def test_statistics_name_what_went_wrong():
    frames = [ethernet(0x0806, bytes(28)), TALK[0][:20], TALK[0][:20], *[datagram(b"x")] * 3]
    stats = follow(
        frames + with_hole()[:-1], Filter("tcp", deep=True), {"priority": 2}, on_data=slice
    )
    skipped = {reason: count for reason, count in stats.skipped.items() if count}
    assert skipped == {"not_ip": 1, "malformed": 2, "filtered": 3}
    assert (stats.gaps, stats.gap_bytes, stats.conflicts, stats.evicted_flows) == (1, 2, 0, 0)
    assert (stats.offered, stats.overloaded) == ((0, 0, 5) + (0,) * 13, (0,) * 16)


def test_a_stream_keeps_its_last_values():
    hosts = "2001:db8::1", "2001:db8::2"
    inner = Connection(1024, hosts, vlans=(5, 6)).talk(b"abc")
    (stream,) = closed([datagram(b""), *(vxlan(each, 9) for each in inner)], "tcp port 80")
    back = stream.opposite
    assert (stream.src, stream.dst, stream.sport, stream.dport) == (*hosts, 1024, 80)
    assert (back.dst, back.src, back.dport, back.sport) == (*hosts, 1024, 80)
    assert (stream.flow, stream.protocol, stream.vlans, stream.tunnel) == (2, 6, (5, 6), 9)
    assert (stream.direction, back.direction, back.opposite) == (0, 1, stream)
    assert (stream.packets, back.packets, stream.bytes, back.bytes) == (5, 2, 303, 120)
    assert (stream.first_ns, stream.last_ns) == (START + 10**6, START + 7 * 10**6)
    assert (stream.close_reason, stream.flags, stream.tcp_flags) == ("fin", set(), 0x13)
    assert (stream.offset, stream.cutoff, stream.priority, stream.queue) == (3, None, 0, None)
    assert repr(stream) == "<npfilter.Stream 2: 2001:db8::1 port 1024 to 2001:db8::2 port 80>"


CHANGES = [
    Stream.discard,
    Stream.keep,
    lambda stream: stream.emit(1),
    lambda stream: stream.set(cutoff=1),
    lambda stream: setattr(stream, "state", 1),
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_stream_refuses_changes_outside_its_callbacks(change):
    held = []

    def refuses(stream):
        with pytest.raises(RuntimeError, match="only in a callback for its flow"):
            change(stream)

    def on_open(stream):
        for earlier in held:
            refuses(earlier)
        held.extend([stream, stream.opposite])

    follow([datagram(b"a"), *TALK], on_open=on_open)
    refuses(held[3])


def test_close_reasons_and_flags():
    reset = Connection(1)
    frames = [*reset.open(), reset.send(1, flags=RST), *with_hole()[3:-1]]
    streams = closed(frames, on_data=slice)
    assert [(each.close_reason, each.flags) for each in sorted(streams, key=lambda s: s.flow)] == [
        ("reset", set()),
        ("finished", {"no_handshake", "gap"}),
    ]
    late = Connection(2)
    first, second = late.send(0, b"ab"), late.send(0, b"cd")
    (stream,) = closed([second, first], on_data=slice)
    assert stream.flags == {"no_handshake", "late_start", "bad_sequence"}
    (stream,) = closed(TALK, on_data=slice, cutoff=4)
    assert (stream.flags, stream.cutoff, stream.discarded_packets) == ({"cut_off"}, 4, 2)


def test_rules_set_terms_by_direction_and_edits_reach_new_flows():
    rules, seen = Filter(deep=True), defaultdict(bytes)
    replies = rules.add("src port 80", cutoff=2, priority=3, queue=4)
    rules.add("dst port 80", cutoff=5)

    def on_data(stream, chunk):
        seen[stream.flow, stream.priority, stream.queue] += chunk.data
        replies.replace(cutoff=3)

    follow(TALK + Connection(1).talk(b"", b"ABCDEF"), rules, on_data=on_data)
    assert seen == {(1, 0, None): b"01234", (1, 3, 4): b"ab", (len(TALK) + 1, 3, 4): b"ABC"}


def test_options_decide_what_a_flow_is():
    tagged = [Connection(vlans=(vlan,)).open()[0] for vlan in (1, 2)]
    tunnelled = [vxlan(TALK[0], network) for network in (1, 2)]
    for frames, option in (tagged, "ignore_vlan"), (tunnelled, "ignore_tunnel_id"):
        assert [len(closed(frames, "tcp", {option: on})) for on in (False, True)] == [2, 1]
    assert [each.dport for each in closed(tunnelled, "udp", {"tunnels": False})] == [4789]
    mixed = [*TALK, datagram(b"x"), ethernet(0x0800, ip(CLIENT, SERVER, 99, b"x"))]
    assert [each.protocol for each in closed(mixed, protocols="udp")] == [UDP]
    assert {each.protocol for each in closed(mixed, protocols=["tcp", "other"])} == {6, 99}


def test_discard_keep_and_overrides():
    assert chunks(TALK, then=Stream.discard) == [b"0123", b"abcd"]
    assert chunks(TALK, then=lambda stream: stream.opposite.discard()) == [b"0123", b"4567", b"89"]
    assert chunks(TALK, then=Stream.keep)[:3] == [b"0123", b"01234567", b"0123456789"]
    assert chunks(TALK, on_open=lambda stream: stream.set(cutoff=5))[:3] == [b"0123", b"4", b"abcd"]
    wide = {"chunk_size": 9, "overlap": 8}
    assert chunks(TALK, None, wide, chunk_size=3, overlap=1, cutoff=5)[:2] == [b"012", b"234"]
    (stream,) = closed(TALK, on_open=lambda stream: stream.set(priority=7))
    assert (stream.priority, stream.opposite.priority) == (7, 0)
    with pytest.raises(RuntimeError, match="only on_data"):
        follow(TALK, on_open=Stream.keep)
    with pytest.raises(ValueError, match="overlap cannot be 4"):
        follow(TALK, chunk_size=4, on_open=lambda stream: stream.set(overlap=4))


def test_modes_and_policies():
    assert chunks(with_hole()) == [b"ab", b"cd", b"ef"]
    assert chunks(with_hole(), None, {"mode": "fast"}) == [b"ab", b"ef"]
    assert chunks(with_hole(), on_open=lambda stream: stream.set(mode="fast")) == [b"ab", b"ef"]
    *frames, last, late = with_hole()
    frames += [last, last.replace(b"ef", b"EF"), late]
    assert chunks(frames, None, {"policy": "first"})[-1] == b"ef"
    assert chunks(frames, None, {"policy": "last"})[-1] == b"EF"
    assert chunks(frames, None, {"policies": {SERVER: "last"}})[-1] == b"EF"
    assert chunks(frames, None, {"policies": {"192.0.2.0/24": "last"}})[-1] == b"ef"
    assert closed(frames, on_data=slice)[0].flags == {"conflict"}


def test_timeouts_run_on_the_time_that_is_given():
    log = []
    with Tracker(idle_timeout_ns=20 * SECOND) as tracker:
        tracker.subscribe(
            on_data=lambda _, chunk: log.append(chunk.data),
            on_close=lambda stream: log.append(stream.close_reason),
            chunk_size=100,
            flush_timeout_ns=5 * SECOND,
        )
        tracker.feed(*as_packets([datagram(b"a"), datagram(b"b")]))
        for seconds, expected in (1, []), (10, [b"ab"]), (30, [b"ab", "idle"]):
            tracker.advance(START + seconds * SECOND)
            assert log == expected


def test_packets_datagrams_and_the_packets_behind_a_chunk():
    payload, arp = datagram(b"12345678")[34:], ethernet(0x0806, bytes(28))
    parts = ip(CLIENT, SERVER, UDP, payload[:8], 0x2000), ip(CLIENT, SERVER, UDP, payload[8:], 1)
    frames, datagrams, behind = [], [], []
    with Tracker() as tracker:
        tracker.subscribe(
            on_packet=lambda stream, packet: frames.append((stream and stream.flow, packet)),
            on_ip=lambda _, packet: datagrams.append(packet),
            on_data=lambda _, chunk: behind.append(chunk),
            packets=True,
        )
        tracker.feed(Packet(arp, -5, length=60), *(Packet(each, 7, linktype=RAW) for each in parts))

    def facts(packet):
        return packet.data, packet.number, packet.time_ns, packet.length, packet.linktype

    fragments = [(parts[0], 2, 7, 28, RAW), (parts[1], 3, 7, 28, RAW)]
    assert [flow for flow, _ in frames] == [None, 2, 2]
    assert [facts(packet) for _, packet in frames] == [(arp, 1, -5, 60, ETHERNET), *fragments]
    assert [(each.data[20:], each.linktype) for each in datagrams] == [(payload, RAW)]
    assert [(each.data, each.number, each.time_ns) for each in behind] == [(b"12345678", 3, 7)]
    assert list(map(facts, behind[0].packets)) == fragments


def test_a_timed_subscriber():
    (stream,) = closed(TALK, on_data=lambda *_: time.sleep(0.001), timed=True)
    assert (stream.chunks, stream.opposite.chunks) == (3, 2)
    assert stream.processing_ns >= 3 * 10**6


def test_modules_emit_to_their_children():
    log, message = [], object()
    with Tracker() as tracker:
        top = tracker.subscribe("tcp", on_open=lambda stream: stream.opposite.emit(message))
        middle = tracker.subscribe(parent=top, on_message=lambda s, m: s.emit((s.direction, m)))
        tracker.subscribe(parent=middle, on_message=lambda _, m: log.append(m))
        tracker.subscribe(parent=top, on_close=lambda stream: log.append(stream.dport))
        tracker.feed(*as_packets([datagram(b"x"), *TALK]))
    assert log == [(1, message), 80]


def test_flows_span_files_and_damage_loses_nothing_before_it():
    capture(TALK[:4], "a.pcap")
    capture(TALK[4:6], "b.pcap")
    save("b.pcap", Path("b.pcap").read_bytes()[:-1])
    seen = []
    with pytest.raises(npfilter.CaptureError, match=r"b\.pcap.*cut short"), Tracker() as tracker:
        tracker.subscribe(on_data=lambda _, chunk: seen.append(chunk.data), chunk_size=100)
        tracker.read("a.pcap")
        with Path("b.pcap").open("rb") as file:
            tracker.read(file)
    assert seen == [b"01234567"]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_rule_that_misfits_the_link_type_warns(workers):
    with pytest.warns(npfilter.FilterWarning), Tracker(workers=workers) as tracker:
        tracker.subscribe(Filter("ether broadcast"), on_open=print)
        tracker.feed(Packet(TALK[0][14:], linktype=RAW))


def late(tracker):
    tracker.feed(Packet(TALK[0]))
    tracker.subscribe()


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda _: Tracker(workers=-1), ValueError, "workers cannot be -1"),
        (lambda _: Tracker(workers=10**6), ValueError, "workers at most"),
        (lambda _: Tracker(memory=0), ValueError, "memory cannot be 0"),
        (lambda _: Tracker(memory=1e9), TypeError, "memory must be an integer"),
        (lambda _: Tracker(mode="quick"), ValueError, "none of strict, fast"),
        (lambda _: Tracker(policies={"80": "last"}), ValueError, "IP addresses"),
        (lambda _: Tracker(timeout=1), TypeError, "'timeout' is none of"),
        (lambda _: Stream(), TypeError, "cannot create"),
        (lambda t: t.subscribe("port"), npfilter.FilterError, "column"),
        (lambda t: t.subscribe(print), TypeError, "a Filter or an expression"),
        (lambda t: t.subscribe(on_data=1), TypeError, "a callback cannot be"),
        (lambda t: t.subscribe(mode="fast"), TypeError, "'mode' is none of"),
        (lambda t: t.subscribe(chunk_size=4, overlap=4), ValueError, "less than the chunk"),
        (lambda t: t.subscribe(protocols="sctp"), ValueError, "none of tcp, udp, other"),
        (lambda t: t.subscribe(on_message=print), ValueError, "needs a parent"),
        (lambda t: t.subscribe(parent=Tracker().subscribe()), ValueError, "no module of this"),
        (lambda t: [t.subscribe() for _ in range(17)], ValueError, "16 modules at most"),
        (late, RuntimeError, "already been given packets"),
        (lambda t: t.feed(TALK[0]), TypeError, "expected a Packet"),
        (lambda t: t.feed(Packet(b"", 2**63)), OverflowError, "outside the years"),
        (lambda t: t.read("absent.pcap"), FileNotFoundError, "absent.pcap"),
        (lambda t: t.close() or t.finish(), ValueError, "closed"),
    ],
)
def test_mistakes(call, error, text):
    with Tracker() as tracker, pytest.raises(error, match=text):
        call(tracker)


def test_a_subscriber_that_was_refused_is_not_called():
    with Tracker(chunk_size=4) as tracker:
        with pytest.raises(ValueError, match="less than the chunk"):
            tracker.subscribe(on_open=pytest.fail, overlap=4)
        tracker.feed(*as_packets(TALK))
