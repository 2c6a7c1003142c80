# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Reading and writing captures."""

import errno
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from . import _native
from ._errors import FilterError
from ._files import File, descriptor, name_of
from ._filter import ETHERNET, Filter, check_filter, link_number
from ._native import Packet
from ._window import Time, Window, window_of


def _compile(expression: str, linktypes: Sequence[int], **options: Any) -> Filter:
    """A filter for the first of the link types that the expression fits."""
    misfits = []
    for linktype in dict.fromkeys(linktypes):
        try:
            return Filter(expression, linktype=linktype, **options)
        except FilterError as error:
            if error._errno != errno.EPROTONOSUPPORT:
                raise
            misfits.append(error)
    raise misfits[0]


class Reader(_native.Reader):
    """An iterator over the packets of a capture, which `open` returns.

    While one thread waits for a packet, use by another raises RuntimeError.
    """

    __slots__ = ("_filter", "_linktypes")

    def __init__(
        self,
        file: File,
        filter: Filter | str | None = None,
        *,
        since: Time = None,
        until: Time = None,
    ) -> None:
        self._start(file, filter, window_of(since, until))

    def _start(self, file: File, filter: Filter | str | None, window: Window) -> None:
        check_filter(filter)
        with descriptor(file) as fd:
            linktypes = self._open(fd, name_of(file), *window) or [ETHERNET]
        self._linktypes = linktypes
        try:
            self._filter = _compile(filter, linktypes) if isinstance(filter, str) else filter
            if self._filter is not None:
                self._attach(self._filter._handle)
        except BaseException:
            self.close()
            raise

    @property
    def linktype(self) -> int:
        """The link type of the first interface, or Ethernet if there is none."""
        return self._linktypes[0]

    @property
    def filter(self) -> Filter | None:
        """The filter, also if it was given as an expression."""
        return self._filter

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def reader_within(file: File, window: Window) -> Reader:
    reader = Reader.__new__(Reader)
    reader._start(file, None, window)
    return reader


class _ScriptedReader(Reader):
    """Apart from Reader, so that a loop without a script runs no Python of ours."""

    __slots__ = ("_script",)
    _script: Callable[[Packet], object]

    def __next__(self) -> Packet:
        while True:
            packet = super().__next__()
            try:
                if self._script(packet):
                    return packet
            except StopIteration as error:
                # It would pass for the end of the capture.
                raise RuntimeError("the script raised StopIteration") from error


def open(
    file: File,
    filter: Filter | str | None = None,
    *,
    script: Callable[[Packet], object] | None = None,
    since: Time = None,
    until: Time = None,
) -> Reader:
    """Read the packets of a pcap or pcapng capture, plain or compressed, that a filter keeps.

    `script` sees each of them, and keeps it by returning true. An edit of the filter, there or in
    the body of a loop, applies from the next packet on. Only packets from `since` to just before
    `until` are read. Each is a datetime, local unless it has a zone, or nanoseconds since 1970.
    """
    if script is None:
        return Reader(file, filter, since=since, until=until)
    reader = _ScriptedReader(file, filter, since=since, until=until)
    reader._script = script
    return reader


class Writer(_native.Writer):
    """A capture that is being written."""

    __slots__ = ()

    def __init__(
        self,
        file: File,
        linktype: int | str = ETHERNET,
        *,
        format: Literal["pcap", "pcapng"] | None = None,
        nano: bool = True,
    ) -> None:
        """Start a capture: by default pcapng if the name ends in ".pcapng", and else pcap.

        pcap holds packets of one link type, and without `nano` only whole microseconds.
        """
        if format not in ("pcap", "pcapng", None):
            raise ValueError(f"the format {format!r} is neither 'pcap' nor 'pcapng'")
        name, link = name_of(file), link_number(linktype)
        pcapng = format == "pcapng" if format else name.lower().endswith(".pcapng")
        with descriptor(file, "wb") as fd:
            self._open(fd, name, link, pcapng, nano)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()
