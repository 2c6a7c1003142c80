# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The programs that soak.py watches. Each captures, edits its filter, and stalls now and then."""

import itertools
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address
from multiprocessing.connection import Connection
from pathlib import Path

import npfilter

PERIOD, STALL = 10, 3
POOL = 2 << 20
RULES, MEMBERS = 500, 800
# Between them they keep most of mktrace's packets. Those from 172.16.32.0 on are left to the edits.
LASTING = {"net 192.168.2.0/24": 2, "net 172.16.0.0/19 or ip6": 1, "host @bad": 0}


@dataclass(frozen=True)
class Counts:
    edits: int
    delivered: int
    filtered: int
    dropped: int


@dataclass(frozen=True)
class Soak:
    build: Path
    interface: str
    driver: Connection

    def turns(self, pid: int, pause: float) -> Iterator[int]:
        """Tell the driver which process to watch, and count until it has sent its last packet."""
        self.driver.send(pid)
        return itertools.takewhile(lambda _: not self.driver.poll(pause), itertools.count())


def stall() -> None:
    if (left := STALL - time.monotonic() % PERIOD) > 0:
        time.sleep(left)


def take(batch: list[npfilter.Packet]) -> int:
    stall()
    return len(batch)


def agree(what: str, *counts: int) -> None:
    if len(set(counts)) > 1:
        raise SystemExit(f"The counts of {what} differ: {counts}")


def member(number: int) -> str:
    """Hosts, nets and IPv6 nets that no earlier number gave, and some of the traffic's hosts."""
    host = IPv4Address("32.0.0.0") + number * 16
    net6 = f"2001:db9:{number >> 16:x}:{number & 0xFFFF:x}::/64"
    return (f"{host}", f"{host}/28", net6, f"172.16.{32 + number % 31}.{number % 251}")[number % 4]


def session(number: int) -> str:
    return f"tcp and src host {IPv4Address('64.0.0.0') + number} and dst port {number % 65536}"


def unindexed(number: int) -> str:
    return f"udp portrange {number % 50_000}-61000 and len > {number % 1000}"


def make_filter(deep: bool) -> npfilter.Filter:
    filter = npfilter.Filter(sets={"bad": map(member, range(MEMBERS))}, deep=deep, counters=True)
    for expression, priority in LASTING.items():
        filter.add(expression, priority=priority)
    return filter


def edit(soak: Soak, filter: npfilter.Filter, cycle: int) -> int:
    """Change the filter at a constant size, with values that repeat after `cycle` turns."""
    rules = deque(filter.add(session(number)) for number in range(RULES))
    code, bad, edits = filter.add(unindexed(0)), filter.sets["bad"], 0
    for turn in soak.turns(os.getpid(), 0.02):
        rules.popleft().remove()
        rules.append(filter.add(session((RULES + turn) % cycle), name=f"session{turn}"))
        bad.discard(member(turn % cycle))
        bad.add(member((MEMBERS + turn) % cycle))
        edits += 4
        if turn % 100 == 0:
            code.replace(unindexed(turn % cycle))
            filter.sets["bad"] = (member((turn + 1 + i) % cycle) for i in range(MEMBERS))
            with suppress(npfilter.FilterError), filter.edit():
                bad.clear()
                filter.add("no expression")
            edits += 3
    return edits


def run_beside_edits(
    live: npfilter.Live, editor: Callable[[], int], *readers: Callable[[], int]
) -> Counts:
    with ThreadPoolExecutor(len(readers)) as threads:
        reads = [threads.submit(reader) for reader in readers]
        try:
            edits = editor()
        finally:
            live.stop()
    stats = live.stats()
    agree("packets read", stats.delivered, sum(read.result() for read in reads))
    if live.offload != "ebpf":
        raise SystemExit(f"The kernel ended up filtering with {live.offload}")
    filtered = stats.kernel_filtered + stats.filtered + stats.cut_off
    return Counts(edits, stats.delivered, filtered, sum(stats.dropped.values()))


def packets(soak: Soak) -> Counts:
    """Two queues that are buddies."""

    def reader(queue: npfilter.Queue) -> Callable[[], int]:
        return lambda: sum(map(take, queue.batches()))

    filter = make_filter(deep=False)
    with npfilter.live(soak.interface, filter, queues=2, buddies=2, pool_size=POOL) as live:
        return run_beside_edits(
            live, lambda: edit(soak, filter, cycle=2**24), *map(reader, live.queues)
        )


def streams(soak: Soak) -> Counts:
    """A tracker that sheds by priority, and has the kernel drop streams past their cutoff."""
    filter, events = make_filter(deep=True), Counter[str]()
    # Short timeouts let even a short run reach its steady state.
    tracker = npfilter.Tracker(
        workers=1,
        lossy=True,
        priorities=3,
        memory=8 << 20,
        idle_timeout_ns=5 * 10**9,
        established_timeout_ns=5 * 10**9,
    )
    tracker.subscribe(
        filter,
        on_open=lambda _: events.update(["open"]),
        on_data=lambda *_: stall(),
        on_close=lambda _: events.update(["close"]),
        chunk_size=4096,
        cutoff=50_000,
    )

    def reader() -> int:
        tracker.read(live)
        return tracker.stats().packets

    with tracker, npfilter.live(soak.interface, tracker, pool_size=POOL) as live:
        # A tracker's gate keeps all that it has had, so ever new values would grow it to its limit.
        counts = run_beside_edits(live, lambda: edit(soak, filter, cycle=1000), reader)
    stats = tracker.stats()
    agree("flows", events["open"], events["close"])
    agree("packets shed", stats.skipped["overload"], sum(stats.overloaded))
    lost = stats.skipped["overload"] + stats.skipped["memory"]
    unwanted = sum(stats.skipped.values()) - lost
    return Counts(counts.edits, stats.delivered, counts.filtered + unwanted, counts.dropped + lost)


def npfc(soak: Soak) -> Counts:
    """npfc, which writes to a slow pipe, and reloads its files."""

    def write_files(turn: int) -> None:
        # The names stay, since npfc keeps a row for each that it has seen.
        numbers = range(turn * 50, turn * 50 + MEMBERS)
        rules = [*LASTING, unindexed(turn), *map(session, numbers[:RULES])]
        named = (f"rule{number}: {rule}" for number, rule in enumerate(rules))
        for name, lines in ("bad", map(member, numbers)), ("rules", named):
            (folder / "draft").write_text("\n".join(lines))
            (folder / "draft").rename(folder / name)

    def count_packets(fd: int) -> int:
        with npfilter.open(f"/dev/fd/{fd}") as output:
            return sum(take([packet]) for packet in output)

    def total(metric: str) -> int:
        text = (folder / "metrics").read_text()
        return sum(map(int, re.findall(rf"^npf_{metric}_packets_total.* (\d+)$", text, re.M)))

    command = [f"{soak.build.resolve()}/npfc", f"-i{soak.interface}", f"-B{POOL >> 10}"]
    command += ["--rules=rules", "--set=bad=bad", "-w-", "--metrics=metrics"]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as threads:
        folder, pipe = Path(name), subprocess.PIPE
        write_files(0)
        with subprocess.Popen(command, cwd=folder, stdout=pipe, stderr=pipe, text=True) as process:
            assert process.stdout and process.stderr
            if "listening on" not in (greeting := process.stderr.readline()):
                raise SystemExit(greeting)
            output = threads.submit(count_packets, process.stdout.fileno())
            said = threads.submit(process.stderr.read)
            try:
                for turn in soak.turns(process.pid, 2):
                    write_files(turn + 1)
                    process.send_signal(signal.SIGHUP)
            finally:
                process.terminate()
            read, errors = output.result(), said.result()
        if process.returncode or "warning" in errors or "not reloaded" in errors:
            raise SystemExit(f"{errors}npfc ended with status {process.returncode}")
        agree("packets written", read, total("captured"))
        return Counts(errors.count("reloaded"), read, total("filtered"), total("dropped"))


CONSUMERS = {consumer.__name__: consumer for consumer in (packets, streams, npfc)}
