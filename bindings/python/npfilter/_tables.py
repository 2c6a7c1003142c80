# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Captures as Arrow tables."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from . import _native
from ._capture import Reader, _compile
from ._errors import CaptureError, CaptureWarning, warn
from ._files import File
from ._filter import Filter, check_filter
from ._inputs import Inputs, listed, opened
from ._tracker import Tracker
from ._window import Time, Window, warn_of_skips, window_of

if TYPE_CHECKING:
    import pyarrow


class Tracking(TypedDict, total=False):
    """The arguments of `Tracker` that decide what a flow is."""

    memory: int
    ignore_vlan: bool
    ignore_tunnel_id: bool
    tunnels: bool
    idle_timeout_ns: int | None
    established_timeout_ns: int | None


def arrow() -> ModuleType:
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError("tables need pyarrow, which the extra 'arrow' installs") from error
    module: ModuleType = pyarrow
    return module


def schema_of(table: _native.Table) -> pyarrow.Schema:
    pa = arrow()
    # In the order of enum column_type.
    numbers = pa.uint8(), pa.uint16(), pa.uint32(), pa.int64()
    types = *numbers, pa.timestamp("ns", "UTC"), pa.float64(), pa.large_string(), pa.large_binary()
    return pa.schema([(name, types[kind]) for name, kind in table.columns()])


def take(table: _native.Table, schema: pyarrow.Schema) -> Iterator[pyarrow.RecordBatch]:
    """The rows that have gathered: a batch, or none."""
    pa = arrow()
    count, columns = table.take()
    arrays = [
        pa.Array.from_buffers(kind, count, [b if b is None else pa.py_buffer(b) for b in buffers])
        for kind, buffers in zip(schema.types, columns, strict=True)
    ]
    if count:
        yield pa.RecordBatch.from_arrays(arrays, schema=schema)


def _read(
    table: _native.Table,
    schema: pyarrow.Schema,
    files: list[File],
    window: Window,
    begin: Callable[[Reader], None] = lambda reader: None,
) -> Iterator[pyarrow.RecordBatch]:
    """Damage costs only what lies behind it, and is an error only if no capture opens."""
    any_opened, skipped = False, 0
    for left, file in zip(range(len(files), 0, -1), files, strict=True):
        try:
            # Only a regular file can be sampled to its end.
            regular = isinstance(file, str | os.PathLike) and Path(file).is_file()
            with opened(file, window.among(len(files) if regular else 1)) as reader:
                if not any_opened:
                    begin(reader)
                any_opened = True
                while table.read(reader):
                    yield from take(table, schema)
                skipped += reader._skipped()
        except (CaptureError, OSError) as error:
            if not any_opened and left == 1:
                raise
            warn(str(error), CaptureWarning)
    warn_of_skips(skipped, len(files))


def _result(schema: pyarrow.Schema, rows: Iterator[pyarrow.RecordBatch], batches: bool) -> Any:
    pa = arrow()
    if batches:
        return pa.RecordBatchReader.from_batches(schema, rows)
    return pa.Table.from_batches(list(rows), schema)


def tracker_for(function: str, options: Tracking) -> Tracker:
    if unknown := options.keys() - Tracking.__annotations__.keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")
    return Tracker(**options)


def warn_of_evictions(count: int) -> None:
    if count:
        warn(f"{count} flows ended early for want of `memory`", CaptureWarning)


def _tracked(
    kind: Literal["flows", "http", "dns"],
    inputs: Inputs,
    filter: Filter | str | None,
    window: Window,
    batches: bool,
    options: Tracking,
) -> Any:
    table = _native.Table(kind)
    schema, files, tracker = schema_of(table), listed(inputs), tracker_for(kind, options)
    table.track(tracker, tracker._handle(filter))

    def rows() -> Iterator[pyarrow.RecordBatch]:
        with closing(tracker):
            yield from _read(table, schema, files, window)
            tracker.finish()
            warn_of_evictions(tracker.stats().evicted_flows)
        yield from take(table, schema)

    return _result(schema, rows(), batches)


def flows(
    inputs: Inputs,
    filter: Filter | str | None = None,
    *,
    since: Time = None,
    until: Time = None,
    skip: bool = True,
    batches: bool = False,
    **options: Unpack[Tracking],
) -> pyarrow.Table | pyarrow.RecordBatchReader:
    """A row for each flow, with the columns of `npfc flows`.

    `inputs` is a path, folder, pattern, binary file or bytes, or several. They are one run, so a
    flow can span captures. A damaged one draws a `CaptureWarning`. With `batches`, the result is
    a reader that makes its rows as they are asked for. `since` and `until` are as in `open`.
    With `skip`, files that seem to be outside those times are passed over, with a `SkipWarning`.
    """
    return _tracked("flows", inputs, filter, window_of(since, until, skip), batches, options)


def http(
    inputs: Inputs,
    filter: Filter | str | None = None,
    *,
    since: Time = None,
    until: Time = None,
    skip: bool = True,
    batches: bool = False,
    **options: Unpack[Tracking],
) -> pyarrow.Table | pyarrow.RecordBatchReader:
    """Like `flows`, with the columns of `npfc http`: a row for each request with its response."""
    return _tracked("http", inputs, filter, window_of(since, until, skip), batches, options)


def dns(
    inputs: Inputs,
    filter: Filter | str | None = None,
    *,
    since: Time = None,
    until: Time = None,
    skip: bool = True,
    batches: bool = False,
    **options: Unpack[Tracking],
) -> pyarrow.Table | pyarrow.RecordBatchReader:
    """Like `flows`, with the columns of `npfc dns`: a row for each query and each response."""
    return _tracked("dns", inputs, filter, window_of(since, until, skip), batches, options)


def packets(
    inputs: Inputs,
    filter: Filter | str | None = None,
    *,
    since: Time = None,
    until: Time = None,
    skip: bool = True,
    batches: bool = False,
    deep: bool = False,
    tunnels: bool = True,
    data: bool = False,
) -> pyarrow.Table | pyarrow.RecordBatchReader:
    """Like `flows`, with a row for each packet that the filter keeps.

    With `deep`, an expression and the columns go by the innermost headers, or with
    `tunnels` false by the outer IP header. With `data`, the last column holds the captured bytes.
    """
    check_filter(filter)
    if not (deep or tunnels):
        raise ValueError("tunnels=False needs deep=True")
    table = _native.Table("packets with data" if data else "packets")
    schema, window, files = schema_of(table), window_of(since, until, skip), listed(inputs)

    def begin(reader: Reader) -> None:
        chosen = filter
        if isinstance(chosen, str):
            chosen = _compile(chosen, reader._linktypes, deep=deep, tunnels=tunnels)
        table.select(None if chosen is None else chosen._handle, deep and tunnels)

    def rows() -> Iterator[pyarrow.RecordBatch]:
        yield from _read(table, schema, files, window, begin)
        yield from take(table, schema)

    return _result(schema, rows(), batches)
