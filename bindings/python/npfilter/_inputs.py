# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""From what a table is given to an ordered list of captures, and from each to a reader."""

import io
import os
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, TypeAlias

from . import _native
from ._capture import Reader, reader_within
from ._errors import CaptureError
from ._files import File, name_of
from ._window import Window

Input: TypeAlias = File | bytes | bytearray | memoryview
Inputs: TypeAlias = Input | Iterable[Input]

_BLOCK = 1 << 20


def expand(name: str | os.PathLike[str]) -> list[str]:
    """The local files that a path, folder or pattern stands for, in the order of time."""
    return os.fsdecode(_native.list_archive(os.fsencode(name))).split("\0")[:-1]


def _is_one(inputs: object) -> bool:
    kinds = str, os.PathLike, bytes, bytearray, memoryview
    return isinstance(inputs, kinds) or hasattr(inputs, "read")


def listed(inputs: Inputs) -> list[File]:
    """The captures in the order given, and those of a folder or pattern in the order of time."""
    files: list[File] = []
    for one in [inputs] if _is_one(inputs) or not isinstance(inputs, Iterable) else inputs:
        if isinstance(one, str | os.PathLike):
            files += expand(one)
        elif isinstance(one, bytes | bytearray | memoryview):
            files.append(io.BytesIO(one))
        elif isinstance(one, io.TextIOBase) or not hasattr(one, "read"):
            raise TypeError(f"expected a path, a binary file or bytes, not {type(one).__name__}")
        else:
            files.append(one)  # type: ignore[arg-type]
    return files


class _Pump(threading.Thread):
    """Copies a file object to a socket, since libnpf reads descriptors."""

    def __init__(self, file: IO[bytes], outlet: socket.socket) -> None:
        super().__init__(name="npfilter input", daemon=True)
        self._file, self._outlet = file, outlet
        self.error: Exception | None = None

    def run(self) -> None:
        # read() would keep back what it has when a decompressor meets damage.
        read = getattr(self._file, "read1", None) if self._buffered() else None
        with self._outlet:
            try:
                while block := (read or self._file.read)(_BLOCK):
                    self._outlet.sendall(block, socket.MSG_NOSIGNAL)
            except Exception as error:
                self.error = error

    def _buffered(self) -> bool:
        return isinstance(self._file, io.BufferedIOBase) and (
            type(self._file).read1 is not io.BufferedIOBase.read1
        )


@contextmanager
def _pumped(file: IO[bytes], window: Window) -> Iterator[Reader]:
    inlet, outlet = socket.socketpair()
    pump = _Pump(file, outlet)
    pump.start()
    try:
        with inlet, io.FileIO(inlet.fileno(), closefd=False) as raw:
            raw.name = name_of(file)
            with reader_within(raw, window) as reader:
                try:
                    yield reader
                finally:
                    # Closing the socket is about to make the pump fail too.
                    failure = pump.error
    except CaptureError as error:
        # The capture may look cut only because the file could not be read.
        failure = pump.error
        if failure is None or isinstance(failure, ConnectionError):
            raise
        failure.__context__ = error
    finally:
        # A late read would move a file that its owner has rewound. Other kinds may never return.
        if isinstance(file, io.IOBase) and not file.closed and file.seekable():
            pump.join()
    if failure is not None:
        unread = CaptureError(f"cannot read: {failure}")
        unread.filename = name_of(file)
        raise unread from failure


def opened(file: File, window: Window) -> AbstractContextManager[Reader]:
    """A reader for a path or for any binary file object."""
    if isinstance(file, str | os.PathLike):
        return reader_within(file, window)
    return _pumped(file, window)
