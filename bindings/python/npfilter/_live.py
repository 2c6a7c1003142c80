# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Capturing from interfaces."""

import errno
import os
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Literal, Self, TypeAlias, final, get_args

from . import _native
from ._errors import CaptureError
from ._filter import Filter, check_filter, link_number
from ._native import Packet
from ._stream import choice, pack_bits, setting_value

# In the order of the NPF_FOLLOW_ constants.
Follow: TypeAlias = Literal["ftp", "fragments", "connection"]
Direction: TypeAlias = Literal["in", "out", "inout"]
Profile: TypeAlias = Literal["stock", "flex"]
_FOLLOW_DEEP = 1 << 3
_PLACES = tuple(map(str, takewhile(bool, map(_native.drop_name, count()))))


@dataclass(frozen=True, slots=True)
class Device:
    """Something that `live` can capture from."""

    name: str
    description: str | None
    up: bool
    running: bool
    loopback: bool

    def linktypes(self) -> tuple[int, ...]:
        """The link types that it offers, its own first."""
        return tuple(array("I", _native.list_linktypes(os.fsencode(self.name), self.name)))


def devices() -> list[Device]:
    """The devices that can be captured from, the likeliest first."""
    return [
        Device(
            os.fsdecode(name),
            None if text is None else os.fsdecode(text),
            *(bool(flags & bit) for bit in (1, 2, 4)),
        )
        for name, text, flags in _native.list_devices("<devices>")
    ]


@dataclass(frozen=True, slots=True)
class LiveStats:
    """A capture's counters. At its end, `packets` is the sum of the next five."""

    packets: int
    delivered: int
    kernel_filtered: int
    filtered: int
    cut_off: int
    dropped: Mapping[str, int]
    """The packets that were lost for want of room, by place."""
    interface_dropped: int
    delivered_bytes: int
    forwarded: int
    unforwarded: int
    chunks: int
    offloaded_chunks: int
    pool_size: int
    pool_used: int
    pool_peak: int
    early_fragments: int
    forgotten: int
    """With `follow`: the flows and datagrams that were pushed out by a limit."""


def _unpack_stats(packed: bytes) -> LiveStats:
    words = array("Q", packed)
    dropped = dict(zip(_PLACES, words[5:13], strict=False))
    return LiveStats(words[0], words[1], words[2], words[3], words[4], dropped, *words[13:24])


@final
class Queue(_native.Reader):
    """An iterator over a share of a capture's flows, for one thread at a time."""

    __slots__ = ()

    def batches(self) -> Iterator[list[Packet]]:
        """The same packets in lists, each of up to 64 that came together."""
        return iter(self._batch, [])

    def fileno(self) -> int:
        """A descriptor that polls readable when a packet, or the end, may be there."""
        return self._fileno()

    def forward(self, *packets: Packet) -> None:
        """Send packets of the latest batch out of the `forward` interface."""
        self._forward(*packets)

    def modify(self, packet: Packet, offset: int, data: bytes | bytearray | memoryview) -> None:
        """Overwrite part of what `forward` will send of a packet. Its `data` stays as it is."""
        self._modify(packet, offset, data)


def _follow_flags(follow: Follow | Iterable[Follow] | None) -> int:
    names = (follow,) if isinstance(follow, str) else follow or ()
    return sum({1 << choice("thing to follow", name, get_args(Follow)) for name in names})


def _limit(name: str, value: int | None) -> int:
    # libnpf would take 0 for its default.
    if value is not None and not setting_value(name, value):
        raise ValueError(f"{name} cannot be 0")
    return value or 0


@final
class Live:
    """A capture on interfaces, which `live` returns. With one queue it stands for that queue."""

    __slots__ = ("_capture", "_filter", "_linktype", "_queues", "_tracker")

    def __init__(
        self,
        capture: _native.Capture,
        name: str,
        filter: Filter | str | _native.Tracker | None,
        queues: int,
        snaplen: int,
        runs_filter: bool,
    ) -> None:
        self._capture = capture
        self._queues = tuple(Queue() for _ in range(queues))
        self._filter: Filter | None = None
        self._tracker = filter if isinstance(filter, _native.Tracker) else None
        try:
            for number, queue in enumerate(self._queues):
                self._linktype = queue._open_queue(capture, number, snaplen, name)
            if isinstance(filter, _native.Tracker):
                filter._capture(capture, name)
                return
            if isinstance(filter, str):
                filter = Filter(filter, linktype=self._linktype)
            self._filter = filter
            if filter is not None and runs_filter:
                for queue in self._queues:
                    queue._attach(filter._handle)
            capture.start(None if filter is None else filter._handle, name)
        except BaseException:
            self.close()
            raise

    @property
    def queues(self) -> tuple[Queue, ...]:
        """Both directions of a flow reach the same one."""
        return self._queues

    @property
    def linktype(self) -> int:
        """Of all the packets."""
        return self._linktype

    @property
    def filter(self) -> Filter | None:
        """The filter, also if it was given as an expression. The kernel follows its edits."""
        return self._filter

    @property
    def offload(self) -> str:
        """How the kernel filters at present: "ebpf", "cbpf", "kmod" or "none"."""
        return self._capture.offload()

    def _only(self) -> Queue:
        if len(self._queues) > 1:
            raise RuntimeError("the capture has several queues; use each of its `queues`")
        return self._queues[0]

    def __iter__(self) -> Queue:
        return self._only()

    def __next__(self) -> Packet:
        return next(self._only())

    def batches(self) -> Iterator[list[Packet]]:
        """`Queue.batches`."""
        return self._only().batches()

    def fileno(self) -> int:
        """`Queue.fileno`."""
        return self._only().fileno()

    def forward(self, *packets: Packet) -> None:
        """`Queue.forward`."""
        self._only().forward(*packets)

    def modify(self, packet: Packet, offset: int, data: bytes | bytearray | memoryview) -> None:
        """`Queue.modify`."""
        self._only().modify(packet, offset, data)

    def stop(self) -> None:
        """Capture no more: each queue ends after what it holds. Any thread may call this."""
        self._capture.stop()

    def stats(self, queue: int | None = None) -> LiveStats:
        """The counters of all queues, or of one from 0: in any thread, and also after `close`."""
        if queue is not None and queue not in range(len(self._queues)):
            raise IndexError(f"there is no queue {queue!r}")
        return _unpack_stats(self._capture.stats(len(self._queues) if queue is None else queue))

    def close(self) -> None:
        """Let go of the interfaces. No other thread may be reading a queue."""
        self.stop()
        for queue in self._queues:
            queue.close()
        self._capture.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def live(
    interfaces: str | Iterable[str],
    filter: Filter | str | _native.Tracker | None = None,
    *,
    source: Literal["packet", "xdp", "kmod", "pcap"] | None = None,
    offload: Literal["ebpf", "cbpf", "none"] | None = None,
    fdir: Profile | None = None,
    linktype: int | str | None = None,
    snaplen: int | None = None,
    promiscuous: bool = True,
    direction: Direction = "inout",
    immediate: bool = False,
    blocking: bool = True,
    follow: Follow | Iterable[Follow] | None = None,
    forward: str | None = None,
    queues: int = 1,
    pool_size: int | None = None,
    chunk_size: int | None = None,
    flush_ms: int | None = None,
    buddies: int | None = None,
    threshold: int | None = None,
    cpus: Iterable[int] = (),
) -> Live:
    """Start to capture what a filter keeps, or what a tracker's subscribers want."""
    if not isinstance(filter, _native.Tracker):
        check_filter(filter)
    names = (interfaces,) if isinstance(interfaces, str) else tuple(interfaces)
    name, cut, follows = ",".join(names), _limit("snaplen", snaplen), _follow_flags(follow)
    if follows and isinstance(filter, Filter) and filter._in_tunnels:
        follows |= _FOLLOW_DEEP
    choice("direction", direction, get_args(Direction))
    if fdir is not None:
        choice("fdir profile", fdir, get_args(Profile))
        if filter is None or follows or len(names) != 1:
            raise ValueError("fdir takes one interface and a filter or tracker, and no follow")
        if linktype is not None and link_number(linktype) != link_number("EN10MB"):
            raise ValueError("fdir takes only the link type EN10MB")
    # A queue runs the filter itself, on whole packets, to name their rules and to see each edit at
    # once. But only libnpf can follow.
    runs = isinstance(filter, Filter | str) and not follows
    flags = pack_bits(
        promiscuous, immediate, direction == "out", direction == "in", not blocking, runs
    )
    try:
        capture = _native.Capture(
            name,
            tuple(map(os.fsencode, names)),
            source,
            offload,
            fdir or "",
            os.fsencode(forward or ""),
            array("I", list(cpus)).tobytes(),
            flags,
            0 if linktype is None else link_number(linktype),
            0 if runs or forward else cut,
            _limit("queues", queues),
            follows,
            _limit("pool_size", pool_size),
            _limit("chunk_size", chunk_size),
            _limit("flush_ms", flush_ms),
            _limit("buddies", buddies),
            _limit("threshold", threshold),
        )
        return Live(capture, name, filter, queues, cut, runs)
    except CaptureError as error:
        if error._errno == errno.EINVAL:
            raise ValueError(error.message) from None
        raise
