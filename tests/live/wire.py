# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Veth pairs in a namespace, frames sent over them, and npfc listening. It needs only tests/cli."""

import ctypes
import errno
import os
import re
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from captures import load, pcap, save, timed
from programs import NPFC, PATIENCE, Word, run, wait_until

CLONE_NEWNET = 0x40000000
# Frames go from the first to the second, where they are captured.
NEAR, FAR = "near", "far"


def ip(line: str) -> str:
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    return subprocess.check_output(["ip", *line.split()], env={"PATH": path}, text=True)


def pair(near: str = NEAR, far: str = FAR) -> None:
    """A pair that is up, and sends nothing of itself."""
    ip(f"link add {near} type veth peer name {far}")
    for end in near, far:
        if Path("/proc/sys/net/ipv6").exists():
            ip(f"link set {end} addrgenmode none")
        ip(f"link set {end} up")
    # Until then the kernel drops what is sent.
    wait_until(lambda: all("state UP" in ip(f"link show {end}") for end in (near, far)))


@contextmanager
def namespace() -> Iterator[None]:
    """Put this thread, and what it starts, in a network namespace with no interface but `lo`."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open("rb") as home:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip(f"cannot make a namespace: {os.strerror(ctypes.get_errno())}")
        try:
            yield
        finally:
            libc.setns(home.fileno(), CLONE_NEWNET)


def send(frames: Iterable[bytes], interface: str = NEAR) -> None:
    """The peer's captures have seen the frames when this returns, unless the peer runs XDP."""

    def accepted(frame: bytes) -> bool:
        # With XDP, the peer has a short queue, and refuses a frame while that is full.
        try:
            return sender.send(frame) > 0
        except OSError as error:
            if error.errno != errno.ENOBUFS:
                raise
            return False

    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as sender:
        sender.bind((interface, 0))
        for frame in frames:
            wait_until(partial(accepted, frame))


def frames_of(name: str | Path) -> list[bytes]:
    return [packet.data for packet in load(name)]


def selected(frames: Iterable[bytes], *words: Word) -> list[bytes]:
    """What npfc keeps of these frames when it reads them from a file."""
    save("sent.pcap", pcap(timed(frames)))
    run("-r", "sent.pcap", "-w", "selected.pcap", *words).check_returncode()
    return frames_of("selected.pcap")


class Ending(NamedTuple):
    status: int
    output: str
    errors: str

    @property
    def counts(self) -> dict[str, int]:
        """The closing counts, such as "captured" and "dropped by kernel"."""
        found = re.findall(r"^(\d+) packets? (.+)$", self.errors, re.MULTILINE)
        return {fate: int(number) for number, fate in found}


class Listener:
    """A running npfc. Its streams go to files, so that it never waits for the test."""

    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self.process, self.folder = process, folder

    @property
    def output(self) -> str:
        return (self.folder / "output").read_text()

    @property
    def errors(self) -> str:
        return (self.folder / "errors").read_text(errors="replace")

    def await_message(self, pattern: str, after: int = 0) -> re.Match[str]:
        """Wait for a whole line that matches, past this many characters of standard error."""
        line = re.compile(pattern + r".*\n")
        wait_until(lambda: self.process.poll() is not None or line.search(self.errors, after))
        match = line.search(self.errors, after)
        assert match, self.errors
        return match

    def ask(self, number: signal.Signals, pattern: str) -> re.Match[str]:
        after = len(self.errors)
        self.process.send_signal(number)
        return self.await_message(pattern, after)

    def await_captured(self, count: int) -> None:
        wait_until(lambda: int(self.ask(signal.SIGUSR1, r"(\d+) packets? captured")[1]) >= count)

    def reload(self) -> bool:
        """Whether the new filter was taken."""
        return self.ask(signal.SIGHUP, r"(not )?reloaded")[1] is None

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        yield
        self.process.send_signal(signal.SIGCONT)

    def wait(self, status: int = 0) -> Ending:
        ending = Ending(self.process.wait(PATIENCE), self.output, self.errors)
        assert ending.status == status, ending.errors
        assert "Sanitizer" not in ending.errors and "runtime error" not in ending.errors
        return ending

    def stop(self, number: signal.Signals = signal.SIGINT) -> Ending:
        self.process.send_signal(number)
        return self.wait()


@contextmanager
def listening(*words: Word, through: Sequence[str] = (), **how: Any) -> Iterator[Listener]:
    """npfc, once it says that it captures. `through` is a command to start it with."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "output").open("ab") as output, (folder / "errors").open("ab") as errors:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
            process = subprocess.Popen([*through, NPFC, *words], **streams | how)
        try:
            listener = Listener(process, folder)
            listener.await_message("listening on")
            yield listener
        finally:
            process.kill()
            process.wait()


def replay(frames: Iterable[bytes], *words: Word, expected: int = 0) -> Ending:
    """Run npfc on FAR while the frames are sent. With XDP, say how many it is to capture."""
    with listening(*words, "-i", FAR) as npfc:
        send(frames)
        if expected:
            npfc.await_captured(expected)
        return npfc.stop()


def metrics(name: str = "npf.prom") -> dict[str, int]:
    """The samples of --metrics, as `packets_total` or `dropped_packets_total.ring`."""
    sample = r'npf_(\w+)\{interface="(?:[^"\\]|\\["\\n])*"(?:,\w+="([^"\\]+)")?\} (\d+)'
    samples = {}
    for line in Path(name).read_text().splitlines():
        if not re.fullmatch(r"# (HELP npf_\w+ .+|TYPE npf_\w+ (counter|gauge))", line):
            match = re.fullmatch(sample, line)
            assert match, line
            samples[".".join(filter(None, match.groups()[:2]))] = int(match[3])
    return samples
