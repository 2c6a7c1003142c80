# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""From what a table is given to an ordered list of captures, and from each to a reader."""

import errno
import glob
import io
import os
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, TypeAlias

from ._capture import Reader
from ._errors import CaptureError, Error
from ._files import File, name_of

Input: TypeAlias = File | bytes | bytearray | memoryview
Inputs: TypeAlias = Input | Iterable[Input]

_BLOCK = 1 << 20


def start_of(capture: Callable[[], AbstractContextManager[Reader]]) -> int:
    """Rotated files sort by name only until the ring wraps, or the number gains a digit."""
    with suppress(Error, OSError), capture() as reader:
        for packet in reader:
            return packet.time_ns
    return 0


def _fail(error: OSError) -> None:
    raise error


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for folder, folders, names in os.walk(path, onerror=_fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if not name.startswith("."))


def _expand(name: str) -> list[Path]:
    path = Path(name)
    if path.exists() and not path.is_dir():
        return [path]
    # Path.glob() takes no absolute pattern, and matches hidden files.
    matches = [name] if name and path.is_dir() else glob.glob(name, recursive=True)  # noqa: PTH207
    # Opening a pipe would wait for its writer.
    found = {file for match in matches for file in _files_in(Path(match)) if not file.is_fifo()}
    if not found:
        why = "no file is there" if matches else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, why, name)
    return sorted(found, key=lambda file: (start_of(lambda: Reader(file)), os.fspath(file)))


def _is_one(inputs: object) -> bool:
    kinds = str, os.PathLike, bytes, bytearray, memoryview
    return isinstance(inputs, kinds) or hasattr(inputs, "read")


def listed(inputs: Inputs) -> list[File]:
    """The captures in the order given, and those of a folder or pattern in the order of time."""
    files: list[File] = []
    for one in [inputs] if _is_one(inputs) or not isinstance(inputs, Iterable) else inputs:
        if isinstance(one, str | os.PathLike):
            files += _expand(os.fsdecode(one))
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
def _pumped(file: IO[bytes]) -> Iterator[Reader]:
    inlet, outlet = socket.socketpair()
    pump = _Pump(file, outlet)
    pump.start()
    try:
        with inlet, io.FileIO(inlet.fileno(), closefd=False) as raw:
            raw.name = name_of(file)
            with Reader(raw) as reader:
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
    if failure is not None:
        unread = CaptureError(f"cannot read: {failure}")
        unread.filename = name_of(file)
        raise unread from failure


@contextmanager
def opened(file: File) -> Iterator[Reader]:
    """A reader for a path or for any binary file object."""
    with Reader(file) if isinstance(file, str | os.PathLike) else _pumped(file) as reader:
        yield reader
