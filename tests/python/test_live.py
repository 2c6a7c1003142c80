# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Live capture, on a veth pair in a namespace."""

import errno
import gc
import os
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pytest

import npfilter
from captures import UDP, pcap, save, timed
from connections import CLIENT, SERVER, Connection, capture, frame, udp
from mixture import conversations, mixture, numbered
from programs import PATIENCE, wait_until
from wire import FAR, frames_of, ip, namespace, pair, send


@pytest.fixture(autouse=True)
def network(no_deadlock):
    with namespace():
        pair()
        yield


def data(packets):
    return [packet.data for packet in packets]


def rest(live):
    live.stop()
    return data(live)


def await_waiting(queue):
    """Until another thread is inside the queue, which shows that it has let go of the GIL."""

    def refused():
        with suppress(RuntimeError):
            return queue.forward() is not None
        return True

    wait_until(refused)


@pytest.mark.filterwarnings("ignore:.*AF_XDP:npfilter.FilterWarning")
@pytest.mark.parametrize(
    "how", [{}, {"offload": "cbpf"}, {"offload": "none"}, {"source": "xdp"}, {"source": "pcap"}]
)
def test_same_packets_as_from_a_file(how):
    save("in.pcap", pcap(timed(frames := mixture())))
    expected = data(npfilter.open("in.pcap", "vlan 10 and udp"))
    with npfilter.live(FAR, "vlan 10 and udp", **how) as live:
        send(frames)
        with npfilter.Writer("out.pcap", live.linktype) as writer:
            for packet in islice(live, len(expected)):
                assert packet.rule == live.filter.rules[0]
                writer.write(packet)
        assert rest(live) == []
        assert live.offload == how.get("offload", "ebpf") or "source" in how
    assert frames_of("out.pcap") == expected != []
    assert live.stats().delivered == len(expected)


@pytest.mark.filterwarnings("ignore:.*may be cut:npfilter.FilterWarning")
@pytest.mark.parametrize("offload", ["ebpf", "none"])
def test_every_packet_is_counted(offload):
    with npfilter.live([FAR], "port 53", offload=offload, pool_size=1 << 19) as live:
        send(numbered(100, port=54) + numbered(2000, size=1000))
        live.stop()
        batches = list(live.batches())
    stats = live.stats()
    assert stats == live.stats(0) and max(map(len, batches)) in range(2, 65)
    assert stats.delivered == sum(map(len, batches)) < 2000
    assert stats.filtered + stats.kernel_filtered == 100
    assert stats.packets == 2100 == 100 + stats.delivered + sum(stats.dropped.values())


def test_edits_reach_the_kernel_and_the_next_packet():
    ports = npfilter.Filter("dst port @ports", sets={"ports": [53]}, counters=True)
    with npfilter.live(FAR, ports, snaplen=50) as live:
        send(numbered(5) + numbered(1, port=54))
        first = next(live)
        ports.sets["ports"] = [55]
        send(later := numbered(2, port=55))
        assert rest(live) == [frame[:50] for frame in later]
    assert (first.data, first.length, ports.rules[0].packets) == (numbered(1)[0][:50], 62, 3)


def test_following():
    frames = Connection().talk(b"request", b"reply")
    with npfilter.live(FAR, "tcp[13] = 2", follow="connection") as live:
        send(numbered(3) + frames)
        assert rest(live) == frames


def test_following_counts_what_it_could_not_keep():
    whole = udp(bytes(24), 5060, 5060)
    first = frame(CLIENT, SERVER, UDP, whole[:16], 0x2000)
    with npfilter.live(FAR, "udp port 5060", follow="fragments") as live:
        send([frame(CLIENT, SERVER, UDP, whole[16:], 2), first])
        assert rest(live) == [first]
    assert (live.stats().early_fragments, live.stats().forgotten) == (1, 0)


def test_polling():
    with npfilter.live(FAR, blocking=False, direction="in") as live:
        with pytest.raises(BlockingIOError):
            next(live)
        send(numbered(1, port=1), FAR)
        send(numbered(3))
        got = []
        while len(got) < 3:
            assert select.select([live], [], [], PATIENCE)[0]
            with suppress(BlockingIOError):
                got.extend(live)
        assert data(got) == numbered(3)


def test_queues_in_threads_and_a_stop_from_another():
    frames = numbered(1000)
    with ThreadPoolExecutor(3) as pool, npfilter.live(FAR, "udp", queues=3) as live:
        try:
            shares = pool.map(data, live.queues)
            with pytest.raises(RuntimeError, match="several queues"):
                next(live)
            send(frames)
        finally:
            live.stop()
        shares = list(shares)
    assert sorted(frame for share in shares for frame in share) == sorted(frames)
    assert [live.stats(i).delivered for i in range(3)] == list(map(len, shares))


def test_ctrl_c_loses_nothing(ctrl_c):
    with npfilter.live(FAR) as live:
        thread = threading.Thread(target=lambda: (await_waiting(live.queues[0]), ctrl_c()))
        with pytest.raises(KeyboardInterrupt):
            thread.start()
            next(live)
        thread.join()
        send(numbered(3))
        assert rest(live) == numbered(3)


def test_forwarding():
    pair("onward", "beyond")
    one, two, three = frames = numbered(3)
    with npfilter.live("beyond") as beyond, npfilter.live(FAR, forward="onward") as live:
        send(frames)
        for packet in islice(live, 3):
            if packet.data == one:
                live.modify(packet, 42, b"new")
                with pytest.raises(ValueError, match="past the end"):
                    live.modify(packet, 61, b"xx")
            if packet.data != two:
                live.forward(packet)
        with pytest.raises(ValueError, match="has been forwarded"):
            live.modify(packet, 0, b"x")
        with pytest.raises(ValueError, match="latest batch"):
            live.forward(npfilter.Packet(one))
        assert data(islice(beyond, 2)) == [one[:42] + b"new" + one[45:], three]
        assert rest(live) == rest(beyond) == [] and live.stats().forwarded == 2


def streams_of(tracker):
    found = {}

    def take(stream, chunk):
        found[stream.sport, stream.dport] = (
            found.get((stream.sport, stream.dport), b"") + chunk.data
        )

    def count(stream):
        found[stream.sport] = stream.opposite.packets, stream.opposite.bytes, stream.close_reason

    tracker.subscribe("tcp and not port 2001", on_data=take, on_close=count, cutoff=2000)
    return found


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("own", [True, False])
def test_a_tracker_agrees_with_the_file(own, workers):
    capture(frames := conversations())
    with npfilter.Tracker() as tracker:
        expected = streams_of(tracker)
        tracker.read("in.pcap")
    with npfilter.Tracker(workers=workers, firm_cutoff=True) as tracker:
        found = streams_of(tracker)
        live = npfilter.live(FAR, tracker if own else None)
        send(frames)
        live.stop()
        tracker.read(live)
    live.close()
    assert found == expected != {}
    assert (live.stats().cut_off > 0, live.stats().packets) == (own, len(frames))


def test_a_capture_serves_one_reader():
    with npfilter.Tracker() as tracker, npfilter.Tracker() as other:
        streams_of(tracker)
        with npfilter.live(FAR, "udp") as live, pytest.raises(ValueError, match="has a filter"):
            other.read(live)
        live = npfilter.live(FAR, tracker)
        with pytest.raises(ValueError, match="for a tracker"):
            next(live)
        with pytest.raises(ValueError, match="another tracker"):
            other.read(live)
        with pytest.raises(RuntimeError, match="already has a capture"):
            npfilter.live(FAR, tracker)
    with pytest.raises(ValueError, match="closed"):
        next(live)


def test_an_interface_that_goes_down():
    with npfilter.Tracker() as tracker, npfilter.live(FAR) as live:
        found = streams_of(tracker)
        tracked = npfilter.live(FAR, tracker)
        send(frames := Connection(2000).talk(b"request")[:4])
        ip("link set far down")
        assert data(islice(live, 4)) == frames
        for read in live.__next__, lambda: tracker.read(tracked):
            with pytest.raises(OSError, match="far") as caught:
                read()
            assert caught.value.errno == errno.ENETDOWN
        assert found[2000, 80] == b"request" and found[2000][2] == "finished"


@pytest.mark.parametrize(
    ("interface", "how", "error", "message"),
    [
        ("nowhere", {}, OSError, "nowhere"),
        ([], {}, ValueError, "interface"),
        ([FAR] * 65, {}, ValueError, "at most 64"),
        ("far\0", {}, ValueError, "null"),
        (FAR, {"filter": "port 70000"}, npfilter.FilterError, "column 6"),
        (FAR, {"filter": 5}, TypeError, "int"),
        (FAR, {"source": "steam"}, ValueError, "steam"),
        (FAR, {"direction": "up"}, ValueError, "up"),
        (FAR, {"queues": 0}, ValueError, "queues"),
        (FAR, {"queues": 10**6}, ValueError, "queues"),
    ],
)
def test_wrong_arguments(interface, how, error, message):
    with pytest.raises(error, match=message):
        npfilter.live(interface, **how)


def test_a_capture_that_is_dropped_lets_go():
    def held():
        gc.collect()
        return len(list(Path("/proc/self/fd").iterdir())), ip("-d link show far")

    before = held()
    queue = iter(npfilter.live(FAR, "udp"))
    send(numbered(1))
    assert held() != before and next(queue).data == numbered(1)[0]
    del queue
    assert held() == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_process_leaves_the_capture_alone():
    with npfilter.live(FAR, "udp") as live:
        if not (child := os.fork()):
            try:
                with pytest.raises(RuntimeError, match="fork"):
                    next(live)
                live.close()
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        send(numbered(1))
        assert rest(live) == numbered(1)


def test_fdir_refusals():
    for wanted in ("tcp", npfilter.Tracker()):
        with pytest.raises(npfilter.CaptureError, match="its driver is veth, not ixgbe"):
            npfilter.live(FAR, wanted, fdir="stock")
    with pytest.raises(ValueError, match="fdir profile"):
        npfilter.live(FAR, "tcp", fdir="other")
    with pytest.raises(ValueError, match="only the link type EN10MB"):
        npfilter.live(FAR, npfilter.Filter("tcp"), linktype="LINUX_SLL2", fdir="stock")
    for names, wanted, follow in ((FAR, None, None), (FAR, "tcp", "ftp"), ([FAR, "lo"], "ip", ())):
        with pytest.raises(ValueError, match="fdir takes one interface"):
            npfilter.live(names, wanted, follow=follow, fdir="stock")


def test_devices():
    ip("link set near down")
    devices = {device.name: device for device in npfilter.devices()}
    assert [(devices[name].up, devices[name].loopback) for name in ("near", FAR, "lo")] == [
        (False, False),
        (True, False),
        (False, True),
    ]
    assert devices["any"].linktypes()[0] == 276
