# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""What a cluster's workers run. A task may run twice, or be killed at any point."""

from __future__ import annotations

import errno
import os
import tempfile
import uuid
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO

import pyarrow
import pyarrow.parquet
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from . import _native
from ._capture import Reader, _compile
from ._errors import CaptureError, Error, FilterError
from ._filter import ETHERNET
from ._inputs import opened
from ._tables import Tracking, schema_of, take
from ._tracker import Tracker
from ._window import ALWAYS, Window

# Of 64 packets. All shares' pieces together then take some tens of megabytes.
_BATCHES_IN_PIECE = 4096
# The start of a capture with no packets, which comes last.
NEVER = 2**63 - 1


@dataclass(frozen=True)
class Place:
    """A file or folder that a worker can reach."""

    fs: AbstractFileSystem
    path: str

    def __str__(self) -> str:
        return self.path if self.is_local() else str(self.fs.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> Place:
        return Place(self.fs, f"{self.path.rstrip('/')}/{name}")

    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @contextmanager
    def capture(self, window: Window) -> Iterator[Reader]:
        if self.is_local():
            with opened(self.path, window) as reader:
                yield reader
            return
        try:
            file = self.fs.open(self.path, "rb")
        except Exception as error:
            # Each file system has exceptions of its own.
            raise CaptureError(f"cannot open: {error!r}") from error
        with file, opened(file, window) as reader:
            yield reader

    @contextmanager
    def created(self) -> Iterator[IO[bytes]]:
        """A local file, which takes this place once the block has ended well."""
        folder = self.path.rpartition("/")[0]
        self.fs.makedirs(folder, exist_ok=True)
        near = folder if self.is_local() else tempfile.gettempdir()
        draft = Path(near, f".draft.{uuid.uuid4().hex}")
        try:
            with draft.open("xb") as file:
                yield file
            if self.is_local():
                draft.replace(self.path)
            else:
                self.fs.put_file(os.fspath(draft), self.path)
        finally:
            draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class Recipe:
    """How to choose packets. A set is the bytes of a list."""

    expression: str | None
    lists: Mapping[str, bytes] = field(hash=False)
    deep: bool
    tunnels: bool
    window: Window

    def handle(self, linktypes: Sequence[int] = (ETHERNET,)) -> _native.Handle | None:
        return _handle(self, tuple(linktypes))


@lru_cache(maxsize=2)
def _handle(recipe: Recipe, linktypes: tuple[int, ...]) -> _native.Handle | None:
    """Kept from task to task, since a long list takes more time than a capture."""
    if recipe.expression is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        sets = {name: Path(folder, str(i)) for i, name in enumerate(recipe.lists)}
        for name, path in sets.items():
            path.write_bytes(recipe.lists[name])
        options = {"sets": sets, "deep": recipe.deep, "tunnels": recipe.tunnels}
        return _compile(recipe.expression, linktypes, **options)._handle


@dataclass
class Outcome:
    """What a task made of its capture."""

    opened: bool = False
    skipped: bool = False
    damage: str | None = None
    packets: int = 0
    matches: int = 0
    output: Place | None = None
    pieces: list[array[int]] = field(default_factory=list)
    """For each share: the offset, the stored size and the size of each piece in `output`."""


class Share:
    """One share's pieces of each capture. Not a list, which Dask would search item by item."""

    def __init__(self, digests: Sequence[tuple[Place, array[int]]]) -> None:
        self.digests = digests


def _cause(error: CaptureError | OSError) -> str:
    return error.message if isinstance(error, CaptureError) else error.strerror or str(error)


def start(source: Place) -> int | None:
    """Rotated files sort by name only until the ring wraps, or the number gains a digit."""
    with suppress(Error, OSError), source.capture(ALWAYS) as reader:
        return next((packet.time_ns for packet in reader), NEVER)
    return None


def sift(source: Place, recipe: Recipe, output: Place | None) -> Outcome:
    outcome, counts = Outcome(), list[int]()

    def copy(fd: int) -> None:
        try:
            with source.capture(recipe.window) as reader:
                outcome.opened = True
                _native.sift(reader, recipe.handle(reader._linktypes), fd, str(output), counts)
                outcome.skipped = reader._skipped()
        except (CaptureError, OSError) as error:
            if outcome.opened and not counts:
                raise
            outcome.damage = _cause(error)
        except FilterError as error:
            # One capture of another link type must not cost the others' results.
            if error._errno != errno.EPROTONOSUPPORT:
                raise
            outcome.opened, outcome.damage = False, f"the filter does not fit: {error.message}"
        outcome.packets, outcome.matches = counts or (0, 0)

    if output is None:
        copy(-1)
        return outcome
    with output.created() as file:
        copy(file.fileno())
    if outcome.opened and (outcome.packets or not recipe.window.is_set()):
        outcome.output = output
    else:
        output.fs.rm_file(output.path)
    return outcome


def _rounds(
    source: Place, window: Window, digest: _native.Digest, outcome: Outcome
) -> Iterator[None]:
    """Yields whenever pieces are due. A failure to write them is not the capture's."""
    try:
        with source.capture(window) as reader:
            outcome.opened = True
            while digest.read(reader, _BATCHES_IN_PIECE):
                yield
            outcome.skipped = reader._skipped()
    except (CaptureError, OSError) as error:
        outcome.damage = _cause(error)
    yield


def digest(source: Place, recipe: Recipe, shares: int, scratch: Place) -> Outcome:
    # A name for each attempt, so that a late one cannot change what is being merged.
    output = scratch / uuid.uuid4().hex
    outcome = Outcome(output=output, pieces=[array("q") for _ in range(shares)])
    digest, codec = _native.Digest(shares, recipe.tunnels, recipe.handle()), pyarrow.Codec("lz4")
    offset = 0
    with output.fs.open(output.path, "wb") as file:
        for _ in _rounds(source, recipe.window, digest, outcome):
            for share, pieces in enumerate(outcome.pieces):
                piece = digest.take(share)
                stored = codec.compress(piece, asbytes=True)
                file.write(stored)
                pieces.extend((offset, len(stored), len(piece)))
                offset += len(stored)
    return outcome


def merge(
    share: Share,
    recipe: Recipe,
    options: Tracking,
    output: Place | None,
) -> tuple[pyarrow.Table | None, int, int]:
    """One share's flows, unless they go to `output`; their number; and how many were evicted."""
    table, tracker, codec = _native.Table("flows"), Tracker(**options), pyarrow.Codec("lz4")
    schema = schema_of(table)
    table.track(tracker, recipe.handle())

    def batches() -> Iterator[pyarrow.RecordBatch]:
        for place, pieces in share.digests:
            for offset, stored, size in zip(*[iter(pieces)] * 3, strict=True):
                content = place.fs.cat_file(place.path, start=offset, end=offset + stored)
                if table.merge(codec.decompress(content, size, asbytes=True), str(place)):
                    yield from take(table, schema)
        tracker.finish()
        yield from take(table, schema)

    with closing(tracker):
        rows = None
        if output is None:
            rows = pyarrow.Table.from_batches(list(batches()), schema)
        else:
            with output.created() as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
                for batch in batches():
                    writer.write_batch(batch)
        stats = tracker.stats()
    return rows, stats.flows, stats.evicted_flows
