# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""From paths and file objects to the descriptors that libnpf takes."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal, TypeAlias

from ._errors import Error

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


def name_of(file: File) -> str:
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    # fsspec's files have only a path.
    name = name or getattr(file, "path", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else "<stream>"


def _settle(file: IO[bytes]) -> int:
    """The descriptor of a file object, at the position that the object shows."""
    # What gzip.open() returns has a descriptor too, but with other bytes behind it.
    plain = getattr(file, "file", file)
    if not isinstance(getattr(plain, "raw", plain), io.RawIOBase):
        raise TypeError(
            f"expected a path or a binary file with a descriptor, not {type(file).__name__}"
        )
    file.flush()
    if file.seekable():
        position = file.tell()
        # A seek to within what has been read ahead would not move the descriptor.
        file.seek(0, os.SEEK_END)
        file.seek(position)
    return file.fileno()


@contextmanager
def descriptor(file: File, mode: Literal["rb", "wb"] = "rb") -> Iterator[int]:
    """A descriptor for the length of a block, whose errors get the file's name."""
    try:
        if isinstance(file, str | os.PathLike):
            with io.FileIO(file, mode) as opened:
                yield opened.fileno()
        else:
            yield _settle(file)
    except (Error, OSError) as error:
        error.filename = name_of(file)
        raise
