# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Tracker, which sorts packets into flows and calls its subscribers."""

import atexit
import errno
from array import array
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar, Unpack, final, get_args

from . import _native, _protocols
from ._capture import Reader
from ._errors import CaptureError
from ._files import File
from ._filter import Filter, check_filter
from ._live import Live, Queue
from ._native import Chunk, Packet
from ._protocols import DnsMessage, FtpEvent, HttpEvent
from ._sets import Member, _text
from ._stream import (
    DELIVERY,
    SETTINGS,
    Delivery,
    Policy,
    Settings,
    Stream,
    choice,
    pack_bits,
    pack_settings,
    setting_value,
)

# Both are in the order of their constants in <npf/stream.h>.
Protocol: TypeAlias = Literal["tcp", "udp", "other"]
_SKIPS = (
    "not_ip",
    "malformed",
    "filtered",
    "fragment",
    "duplicate",
    "sequence",
    "cutoff",
    "overload",
    "memory",
)
_HTTP, _DNS, _FTP = 1, 2, 3
_ALL_WORKERS = 2**32 - 1
_Message = TypeVar("_Message")

atexit.register(_native.bar_workers)


@dataclass(frozen=True, slots=True)
class TrackerStats:
    """A tracker's counters. After `finish`, `packets` is `delivered` plus all of `skipped`."""

    packets: int
    bytes: int
    delivered: int
    skipped: Mapping[str, int]
    """The packets that reached no subscriber, by reason."""
    offered: tuple[int, ...]
    """The packets of wanted flows, by priority."""
    overloaded: tuple[int, ...]
    """Those of them that were dropped."""
    flows: int
    open_flows: int
    evicted_flows: int
    stream_bytes: int
    gaps: int
    gap_bytes: int
    conflicts: int
    memory: int
    peak_memory: int


def _unpack_stats(packed: bytes) -> TrackerStats:
    words = tuple(array("Q", packed))
    skipped = dict(zip(_SKIPS, words[3:19], strict=False))
    return TrackerStats(
        words[0], words[1], words[2], skipped, words[19:35], words[35:51], *words[51:60]
    )


@final
class Module(Generic[_Message]):
    """A subscriber or a protocol's parser, to be named as the `parent` of later subscribers."""

    __slots__ = ("_convert", "_number", "_owner")

    def __init__(
        self, owner: object, number: int, convert: Callable[[Any], _Message] | None = None
    ) -> None:
        self._owner, self._number, self._convert = owner, number, convert

    def _adapt(
        self, callback: Callable[[Stream, _Message], object]
    ) -> Callable[[Stream, Any], object]:
        convert = self._convert
        return callback if convert is None else lambda stream, raw: callback(stream, convert(raw))


class Tracker(_native.Tracker):
    """Sorts packets into flows, reassembles them once, and calls its subscribers.

    An exception in a callback stops it for good, and is raised by the call in progress or the next.
    The end of a `with` block finishes and closes it.
    """

    __slots__ = ("__weakref__", "_last_stats", "_token", "_tunnels", "_workers")

    def __init__(
        self,
        *,
        workers: int = 0,
        memory: int = 1 << 30,
        policies: Mapping[Member, Policy] | None = None,
        ignore_vlan: bool = False,
        ignore_tunnel_id: bool = False,
        tunnels: bool = True,
        lossy: bool = False,
        base_threshold: int = 50,
        priorities: int | None = None,
        overload_cutoff: int | None = None,
        firm_cutoff: bool = False,
        cpus: Iterable[int] = (),
        **settings: Unpack[Settings],
    ) -> None:
        """Start with no subscribers, and with `settings` for every stream.

        Callbacks run in `workers` threads, or with 0 in the one that gives the packets. `memory`
        is the budget in bytes, and `policies` maps receivers' addresses to their overlap policy.
        If `lossy`, `feed` never waits for a worker, and drops packets by priority instead.
        With `firm_cutoff`, nothing can raise a cutoff, so a live capture applies it sooner.
        """
        packed = pack_settings(settings, SETTINGS)
        flags = pack_bits(ignore_vlan, ignore_tunnel_id, not tunnels, lossy, firm_cutoff)
        limits = {
            "memory": memory,
            "base_threshold": base_threshold,
            "priorities": priorities,
            "overload_cutoff": overload_cutoff,
        }
        for name, limit in limits.items():
            # libnpf would take 0 for its default.
            if limit is not None and not setting_value(name, limit):
                raise ValueError(f"{name} cannot be 0")
        self._open(
            array("I", list(cpus)).tobytes(),
            flags,
            setting_value("workers", workers),
            *(n or 0 for n in limits.values()),
        )
        # Modules refer to this and not to the tracker, which they would keep alive.
        self._token = object()
        self._tunnels = tunnels
        self._workers = range(max(workers, 1))
        self._last_stats: dict[int, bytes] = {}
        for setting, value in packed:
            self._set(0, setting, value)
        for hosts, policy in (policies or {}).items():
            self._set_policy(_text(hosts), setting_value("policy", policy))

    def subscribe(
        self,
        filter: Filter | str | None = None,
        *,
        on_open: Callable[[Stream], object] | None = None,
        on_data: Callable[[Stream, Chunk], object] | None = None,
        on_gap: Callable[[Stream, int, int], object] | None = None,
        on_end: Callable[[Stream], object] | None = None,
        on_close: Callable[[Stream], object] | None = None,
        on_packet: Callable[[Stream | None, Packet], object] | None = None,
        on_ip: Callable[[Stream, Packet], object] | None = None,
        on_message: Callable[[Stream, _Message], object] | None = None,
        parent: Module[_Message] | None = None,
        protocols: Protocol | Iterable[Protocol] | None = None,
        packets: bool = False,
        timed: bool = False,
        **settings: Unpack[Delivery],
    ) -> Module[Any]:
        """Before the first packet, ask for the flows that a filter keeps, or for all.

        An expression is compiled in deep mode. `on_message` gets what `parent` emits. With
        `packets`, each chunk has the packets behind it. With `timed`, streams count their chunks
        and the time spent in these callbacks.
        """
        packed = pack_settings(settings, DELIVERY)
        # In the order of enum npf_event_kind.
        callbacks = [on_packet, on_ip, on_open, on_data, on_gap, on_end, on_close, on_message]
        for callback in callbacks:
            if callback is not None and not callable(callback):
                raise TypeError(f"a callback cannot be of type {type(callback).__name__}")
        if parent is not None and not (isinstance(parent, Module) and parent._owner is self._token):
            raise ValueError("the parent is no module of this tracker")
        if on_message is not None:
            if parent is None:
                raise ValueError("on_message needs a parent")
            callbacks[-1] = parent._adapt(on_message)
        names = (protocols,) if isinstance(protocols, str) else protocols or ()
        wanted = sum({1 << choice("protocol", name, get_args(Protocol)) for name in names})
        above = 0 if parent is None else parent._number
        number = self._attach(
            self._handle(filter), (*callbacks,), wanted, pack_bits(packets, timed), above
        )
        for setting, value in packed:
            self._set(number, setting, value)
        return Module(self._token, number)

    def parse_http(
        self, filter: Filter | str | None = None, *, bodies: bool = False
    ) -> Module[HttpEvent]:
        """A parent that parses HTTP/1.x on any TCP port, and with `bodies` delivers those too."""
        number = self._parse(self._handle(filter), _HTTP, pack_bits(bodies))
        return Module(self._token, number, _protocols.http_event)

    def parse_dns(self, filter: Filter | str | None = None) -> Module[DnsMessage]:
        """A parent that parses DNS: on port 53, or in all the flows that a filter keeps."""
        return Module(
            self._token, self._parse(self._handle(filter), _DNS, 0), _protocols.dns_message
        )

    def parse_ftp(self, filter: Filter | str | None = None) -> Module[FtpEvent]:
        """A parent that parses FTP: on port 21, or in all the TCP flows that a filter keeps."""
        return Module(self._token, self._parse(self._handle(filter), _FTP, 0), _protocols.ftp_event)

    def _handle(self, filter: Filter | str | None) -> _native.Handle | None:
        check_filter(filter)
        if isinstance(filter, str):
            filter = Filter(filter, deep=True, tunnels=self._tunnels)
        return None if filter is None else filter._handle

    def read(self, file: File | Live | Queue) -> None:
        """Take all the packets of a capture. Flows stay open, and can go on in the next.

        But the end of a live capture that was made for this tracker calls `finish`.
        """
        if isinstance(file, Live) and file._tracker is self:
            self._read_own(file)
        elif isinstance(file, Live | Queue):
            self._read(file._only() if isinstance(file, Live) else file)
        else:
            with Reader(file) as reader:
                self._read(reader)

    def _read_own(self, capture: Live) -> None:
        # The flows must close while the kernel still has their counts.
        try:
            self._read(capture._only())
        except OSError as error:
            if self._running and error.errno in (errno.ENETDOWN, errno.ENODEV):
                self.finish()
            raise
        self.finish()

    def feed(self, *packets: Packet) -> None:
        """Take packets of the caller's own. Many in one call cost less than one in each."""
        self._feed(*packets)

    def stats(self, worker: int | None = None) -> TrackerStats:
        """The counters of all workers, or of one from 0: in any thread, and also after `close`."""
        if worker is not None and worker not in self._workers:
            raise IndexError(f"there is no worker {worker!r}")
        number = _ALL_WORKERS if worker is None else worker
        return _unpack_stats(self._stats(number) or self._last_stats[number])

    def close(self) -> None:
        """Stop without finishing: open flows get no more callbacks, and their state is dropped."""
        for number in (_ALL_WORKERS, *self._workers):
            if packed := self._stats(number):
                self._last_stats[number] = packed
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            # What came before the damage in a capture is still worth having.
            if self._running and (error is None or isinstance(error, CaptureError)):
                self.finish()
        finally:
            self.close()
