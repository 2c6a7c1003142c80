# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Signals, the clock, and the counts while a capture runs."""

import gzip
import os
import signal
import threading
from itertools import chain
from pathlib import Path

import pytest

from captures import save
from mixture import numbered
from programs import available, succeed, terminal, wait_until
from wire import FAR, frames_of, listening, metrics, pair, send


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_delivers_what_waits(number):
    frames = numbered(2000)
    with listening("-i", FAR, "-w", "out.pcap", "--count", "--flush=60000") as npfc:
        with npfc.frozen():
            send(frames)
            npfc.process.send_signal(number)
        assert npfc.wait().output == "2000 packets\n"
    assert frames_of("out.pcap") == frames


@pytest.mark.parametrize("queues", ["1", "3"])
def test_limit(queues):
    with listening("-i", FAR, "-c", "100", "--numbers", "--queues", queues, "port 53") as npfc:
        send(numbered(9, port=54) + numbered(300))
        ending = npfc.wait()
    assert ending.output.split() == [str(number + 1) for number in range(100)]
    assert ending.counts["captured"] == 100


@pytest.mark.parametrize("words", [[], ["-l", "--immediate-mode"]])
def test_lines_do_not_wait_for_more(words):
    with listening("-i", FAR, *words) as npfc:
        send(numbered(1))
        wait_until(lambda: npfc.output.endswith("198.51.100.20.53: UDP, length 62\n"))


def test_a_terminal_sees_lines_and_its_end_stops_the_capture():
    with terminal() as (screen, device), listening("-i", FAR, stdout=device) as npfc:
        send(numbered(1))
        wait_until(lambda: b"UDP" in available(screen))
        npfc.ask(signal.SIGHUP, "nothing to reload")
        screen.close()
        assert npfc.stop(signal.SIGHUP).counts["captured"] == 1


def test_a_failed_write_ends_the_capture():
    with listening("-i", FAR, "--queues=2", "-w", "/dev/full") as npfc:
        send(numbered(100))
        assert npfc.wait(1).errors.count("No space left") == 1


RELOADS = {
    "-F": (["-F", "file"], "port 53 or port {}"),
    "--rules": (["--rules", "file"], "dns: port 53\nother: port {}"),
    "--set": (["--set", "ports=file", "port @ports"], "53\n{}"),
}


@pytest.mark.parametrize("offload", ["ebpf", "cbpf"])
@pytest.mark.parametrize("kind", RELOADS)
def test_reload(kind, offload):
    words, text = RELOADS[kind]
    both = numbered(1, port=1) + numbered(1, port=2)
    Path("file").write_text(text.format(1))
    with listening("-i", FAR, "--offload", offload, "-w", "out.pcap", *words) as npfc:
        for turn, (port, taken) in enumerate([(70000, False), (2, True), (None, False)]):
            send(both)
            npfc.await_captured(turn + 1)
            Path("file").unlink()
            if port:
                Path("file").write_text(text.format(port))
            assert npfc.reload() == taken
        send(both)
        errors = npfc.stop().errors
    assert frames_of("out.pcap") == [both[0], both[0], both[1], both[1]]
    assert "npfc: file: line " in errors and "npfc: file: No such file" in errors


@pytest.mark.parametrize(("kind", "queues"), [*((kind, 1) for kind in RELOADS), ("--rules", 3)])
def test_reloads_lose_no_packet_of_an_unchanged_part(kind, queues):
    words, text = RELOADS[kind]
    sent, enough = [], threading.Event()

    def flood():
        while not enough.wait(0.002):
            send(frames := numbered(20, first=len(sent)))
            sent.extend(frames)

    Path("file").write_text(text.format(100))
    with listening("-i", FAR, f"--queues={queues}", "-B262144", "-w", "out.pcap", *words) as npfc:
        (sender := threading.Thread(target=flood)).start()
        try:
            for port in range(101, 116):
                npfc.await_captured(len(sent) + 1)
                Path("file").write_text(text.format(port))
                assert npfc.reload()
        finally:
            enough.set()
            sender.join()
        npfc.stop()
    order = list if queues == 1 else sorted
    assert order(frames_of("out.pcap")) == order(sent)


def test_counts_and_files_follow_the_names_of_rules():
    one, two, three = (numbered(1, port)[0] for port in (1, 2, 3))
    save("rules", b"gone: port 1\nmoved: port 2\n")
    with listening("-i", FAR, "--rules", "rules", "--split", "out") as npfc:
        send([one, two, three])
        npfc.await_captured(2)
        Path("out/bad.pcap").symlink_to("../rules")
        save("rules", b"never: udp\nbad: udp\n")
        assert not npfc.reload()
        save("rules", b"new: port 1\nmoved: port 3 => snaplen 40\n")
        assert npfc.reload()
        send([one, two, three])
        table = npfc.stop().output
    assert table == "rule,packets,bytes\ngone,1,62\nmoved,2,124\nnew,1,62\n"
    kept = {name: frames_of(f"out/{name}.pcap") for name in ("gone", "moved", "new")}
    assert kept == {"gone": [one], "moved": [two, three[:40]], "new": [one]}
    assert not Path("out/never.pcap").exists()


def test_a_rules_file_may_be_replaced_under_split():
    """Editors replace a file, and ext4 gives its number to the next one that is made."""
    save("rules", b"old: port 1\n")
    with listening("-i", FAR, "--rules", "rules", "--split", ".") as npfc:
        save("draft", b"".join(b"new%d: port %d\n" % (i, i) for i in range(20))).rename("rules")
        assert npfc.reload()
        send(numbered(1, port=7))
        npfc.stop()
    assert frames_of("new7.pcap") == numbered(1, port=7)


def test_reload_of_classic_bpf():
    succeed("compile", "-ddd", "-o", "program", "port 54")
    with listening("-i", FAR, "--count", "--bpf", "program") as npfc:
        succeed("compile", "-ddd", "-o", "program", "port 53")
        assert npfc.reload()
        send(numbered(2) + numbered(3, port=54))
        assert npfc.stop().output == "2 packets\n"


def test_a_list_from_a_pipe_outlasts_a_reload():
    source, sink = os.pipe()
    os.write(sink, b"53\n")
    os.close(sink)
    save("filter", b"src port @ports")
    with listening("-i", FAR, "--count", "--set=ports=-", "-F", "filter", stdin=source) as npfc:
        os.close(source)
        save("filter", b"dst port @ports")
        assert npfc.reload()
        send(numbered(2) + numbered(3, port=54))
        assert npfc.stop().output == "2 packets\n"


def test_files_rotate_by_the_clock_with_no_packet():
    with listening("-i", FAR, "-G", "1", "-W", "2", "-w", "out/%s.pcap", "-z", "gzip") as npfc:
        npfc.wait()
    first, second = sorted(path.name for path in Path("out").iterdir())
    assert first.endswith(".pcap.gz") and int(second[:-8]) > int(first[:-8])


@pytest.mark.parametrize(
    ("words", "name"), [([], "out"), (["-C1", "-W2"], "out0"), (["-z", "gzip"], "out")], ids=str
)
def test_a_name_that_comes_again_loses_nothing(words, name):
    frames = numbered(2)
    with listening("-i", FAR, "-G", "1", "-w", "out", *words) as npfc:
        for repeat in (1, 2):
            send(frames[repeat - 1 : repeat])
            npfc.await_captured(repeat)
            wait_until(lambda repeat=repeat: list(Path().glob(f"{name}.{repeat}*")))
        errors = npfc.stop().errors
    assert errors.count("warning") == errors.count("-G gives the name out again") == 1
    for path in list(Path().glob("*.gz")):
        path.write_bytes(gzip.decompress(path.read_bytes()))
    assert sorted(each for path in Path().glob("out*") for each in frames_of(path)) == frames


def test_a_closed_file_is_whole_and_its_command_is_reaped():
    frames = numbered(10)
    save("keep", b'#!/bin/sh\nmv "$1" done/\n').chmod(0o755)
    Path("done").mkdir()
    with listening("-i", FAR, "-G", "1", "-w", "%s.pcap", "-z", "./keep") as npfc:
        send(frames)
        wait_until(lambda: [*chain(*map(frames_of, sorted(Path("done").iterdir())))] == frames)
        children = Path(f"/proc/{npfc.process.pid}/task/{npfc.process.pid}/children")
        wait_until(lambda: not children.read_text())
        npfc.stop()
    assert not list(Path().glob("*.pcap"))


def test_stats_and_metrics_while_running():
    name = 'a"b\\c'
    pair("other", name)
    save("rules", b"dns: port 53 => priority 2\n")
    with listening("flows", "-i", name, "--rules=rules", "--stats", "--metrics=npf.prom") as npfc:
        assert metrics()["packets_total"] == 0
        with Path("npf.prom").open() as early:
            send(numbered(7), "other")
            wait_until(lambda: metrics().get("offered_packets_total.2") == 7)
            assert 'npf_packets_total{interface="a\\"b\\\\c"} 0\n' in early.read()
        npfc.await_message(r"packets/s seen.*; pool \d+%.* 0 in the ring.* 0 of priority 2")
        npfc.stop()
    assert metrics()["flows_total"] == 7
    assert sorted(map(str, Path().iterdir())) == ["npf.prom", "rules"]


def test_threads_are_pinned():
    cpu = max(os.sched_getaffinity(0))
    with listening("-i", FAR, "--cpus", f"{cpu}-{cpu}") as npfc:
        send(numbered(1))
        npfc.await_captured(1)
        assert os.sched_getaffinity(npfc.process.pid) == {cpu}


def test_workers_get_the_cpus_after_the_first():
    allowed = os.sched_getaffinity(0)
    first, last = min(allowed), max(allowed)
    with listening("flows", "-i", FAR, "--threads=3", "--cpus", f"{first},{last}") as npfc:
        send(numbered(1))
        npfc.await_captured(1)
        tasks = Path(f"/proc/{npfc.process.pid}/task").iterdir()
        places = [os.sched_getaffinity(int(task.name)) for task in tasks]
        assert os.sched_getaffinity(npfc.process.pid) == {first}
    assert places.count({last}) == (3 if first != last else len(places))
