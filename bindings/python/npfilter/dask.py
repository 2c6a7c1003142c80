# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Filtering and flow export over many captures, on a dask.distributed cluster."""

from __future__ import annotations

import errno
import os
import posixpath
import re
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, Unpack

try:
    import fsspec
    import pyarrow
    from distributed import Client, KilledWorker, LocalCluster
except ImportError as error:
    raise ImportError(
        f"npfilter.dask needs {error.name}, which the extra 'dask' installs"
    ) from error

from . import _tasks
from ._errors import CaptureError, CaptureWarning, FilterError, printable, warn
from ._filter import Filter
from ._inputs import expand
from ._sets import Members
from ._tables import Tracking, tracker_for, warn_of_evictions
from ._tasks import Outcome, Place, Recipe
from ._window import Time, Window, warn_of_skips, window_of

__all__ = ["Summary", "export_flows", "filter", "flows"]

_Url: TypeAlias = str | os.PathLike[str]
_Storage: TypeAlias = Mapping[str, Any] | None
_COMPRESSED = re.compile(r"\.(gz|zst|lz4|xz)$")


@dataclass(frozen=True, slots=True)
class Summary:
    """What a job has done."""

    count: int
    """The packets that were kept, or the flows."""
    files: list[str]
    """Those that it wrote, in order."""
    damaged: dict[str, str]
    """What was wrong, by the name of each capture that could not be read to its end."""


def _place(url: _Url, storage: _Storage) -> Place:
    return Place(*fsspec.core.url_to_fs(os.fspath(url), **storage or {}))


def _files_at(url: _Url, storage: _Storage) -> list[Place]:
    place = _place(url, storage)
    fs, path = place.fs, place.path
    if place.is_local():
        # fsspec drops a last slash, and puts the current folder's name into a pattern.
        name = path if re.match("~|file:|local:", os.fspath(url)) else url
        return [Place(fs, str(Path(file).absolute())) for file in expand(name)]
    if fs.isfile(path):
        return [place]
    root = path if fs.isdir(path) else re.split(r"[*?[]", path)[0].rpartition("/")[0]
    matches = {path: {"type": "directory"}} if root == path else fs.glob(path, detail=True)
    names = {
        name
        for match, info in matches.items()
        for name in (fs.find(match) if info["type"] == "directory" else [match])
        if "/." not in name[len(root.rstrip("/")) :]
    }
    if not names:
        raise FileNotFoundError(errno.ENOENT, "no file is there", str(place))
    return [Place(fs, name) for name in sorted(names)]


def _recipe(
    expression: str | None,
    sets: Mapping[str, Members] | None,
    deep: bool,
    tunnels: bool,
    window: Window,
) -> Recipe:
    """A mistake shows here, before any worker starts."""
    if not isinstance(expression, str | None):
        raise TypeError(f"workers need an expression, not a {type(expression).__name__}")
    checked = Filter(sets=sets, deep=deep, tunnels=tunnels)
    try:
        checked.add(expression or "")
    except FilterError as error:
        # It may fit the captures' link type.
        if error._errno != errno.EPROTONOSUPPORT:
            raise
    lists = {name: "\n".join(members).encode() for name, members in checked.sets.items()}
    return Recipe(expression, lists, deep, tunnels, window)


class _Job:
    def __init__(self, client: Client, groups: Sequence[Sequence[Place]], recipe: Recipe) -> None:
        self.client = client
        self.damaged: dict[str, str] = {}
        self._undated: set[str] = set()
        recipe = replace(recipe, window=recipe.window.among(sum(map(len, groups))))
        # A task, since scattered data would be lost with its worker.
        self.recipe = client.submit(lambda: recipe, pure=False)
        self.sources = [source for group in groups for source in self._by_time(group)]

    def _by_time(self, group: Sequence[Place]) -> Sequence[Place]:
        if len(group) == 1 or group[0].is_local():
            return group
        starts = self.client.map(_tasks.start, group, pure=False)
        found = [None if start.exception() else start.result() for start in starts]
        self._undated |= {str(file) for file, at in zip(group, found, strict=True) if at is None}
        times = [_tasks.NEVER if at is None else at for at in found]
        return [group[i] for i in sorted(range(len(group)), key=times.__getitem__)]

    def each(self, task: Callable[..., Outcome], *columns: Iterable[object]) -> list[Outcome]:
        """Run a task on every capture, and report the damaged ones."""
        recipes = [self.recipe] * len(self.sources)
        futures = self.client.map(task, self.sources, recipes, *map(list, columns), pure=False)
        outcomes = []
        for source, future in zip(self.sources, futures, strict=True):
            try:
                outcomes.append(future.result())
            except KilledWorker:
                outcomes.append(Outcome(damage="every worker that tried it has died"))
            # Else it would be computed again if its worker died.
            future.release()
            if damage := outcomes[-1].damage:
                self.damaged[str(source)] = damage
            elif str(source) in self._undated:
                self.damaged[str(source)] = (
                    "it could not be read at first, and is taken out of turn"
                )
        reports = [printable(f"{name}: {damage}") for name, damage in self.damaged.items()]
        if reports and not any(outcome.opened for outcome in outcomes):
            raise CaptureError(f"no capture could be read; {reports[0]}")
        for report in reports:
            warn(report, CaptureWarning)
        warn_of_skips(sum(outcome.skipped for outcome in outcomes), len(outcomes))
        return outcomes


@contextmanager
def _job(
    inputs: _Url | Iterable[_Url], recipe: Recipe, client: Client | None, storage: _Storage
) -> Iterator[_Job]:
    urls = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    groups = [_files_at(url, storage) for url in urls]
    with ExitStack() as stack:
        if client is None:
            with suppress(ValueError):
                client = Client.current()
        if client is None:
            # With no address the scheduler still serves HTTP, and warns if port 8787 is taken.
            cluster = LocalCluster(
                threads_per_worker=1,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
            )
            client = stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
        yield _Job(client, groups, recipe)


def _check_empty(folder: Place) -> None:
    """So that no input is overwritten, and no old result passes for a new one."""
    if folder.fs.exists(folder.path) and folder.fs.find(folder.path):
        raise FileExistsError(errno.ENOTEMPTY, "the output is no empty folder", str(folder))


def _outputs(sources: Sequence[Place], folder: Place) -> list[Place]:
    """The names of the inputs, below the folder that they share, less any compression's suffix."""
    paths = ["/" + source.path.lstrip("/") for source in sources]
    root = posixpath.commonpath([posixpath.dirname(path) for path in paths] or ["/"])
    names = [_COMPRESSED.sub("", posixpath.relpath(path, root)) for path in paths]
    uses = Counter(names) + Counter({str(up) for name in names for up in Path(name).parents})
    outputs = []
    for i, name in enumerate(names):
        unique = name
        if uses[name] > 1:
            # Rotation gives such suffixes too.
            while uses[unique]:
                unique += f".{i}"
            uses[unique] += 1
        outputs.append(folder / unique)
    return outputs


def filter(
    inputs: _Url | Iterable[_Url],
    filter: str | None = None,
    *,
    output: _Url | None = None,
    sets: Mapping[str, Members] | None = None,
    since: Time = None,
    until: Time = None,
    skip: bool = True,
    deep: bool = False,
    tunnels: bool = True,
    client: Client | None = None,
    storage_options: _Storage = None,
) -> Summary:
    """Count the packets that an expression keeps, and with `output` write them to that folder.

    `inputs` is an fsspec URL of a file, folder or pattern, or several. Each capture gets an output
    of its own, unless it has nothing from `since` to `until`. Those and `skip` are as in
    `npfilter.flows`. Without `client`, Dask's current one is used, or else a local cluster.
    """
    folder = None if output is None else _place(output, storage_options)
    if folder is not None:
        _check_empty(folder)
    recipe = _recipe(filter, sets, deep, tunnels, window_of(since, until, skip))
    with _job(inputs, recipe, client, storage_options) as job:
        outputs = [None] * len(job.sources) if folder is None else _outputs(job.sources, folder)
        outcomes = job.each(_tasks.sift, outputs)
    files = [str(outcome.output) for outcome in outcomes if outcome.output]
    if folder is not None:
        _remove_drafts(folder)
    return Summary(sum(outcome.matches for outcome in outcomes), files, job.damaged)


def _remove_drafts(folder: Place) -> None:
    """Of workers that were killed."""
    if folder.is_local():
        for draft in Path(folder.path).rglob(".draft." + "[0-9a-f]" * 32):
            draft.unlink()


@contextmanager
def _scratch(url: _Url | None, client: Client, storage: _Storage) -> Iterator[Place]:
    if url is None and not isinstance(client.cluster, LocalCluster):
        raise ValueError("on this cluster, `scratch` must name a folder that all workers reach")
    folder = _place(url or tempfile.gettempdir(), storage) / f".npfilter-{uuid.uuid4().hex}"
    folder.fs.makedirs(folder.path, exist_ok=True)
    try:
        if folder.is_local() and url is None:
            Path(folder.path).chmod(0o700)
        yield folder
    finally:
        with suppress(FileNotFoundError):
            folder.fs.rm(folder.path, recursive=True)


def _merged(
    job: _Job, scratch: Place, shares: int | None, options: Tracking, folder: Place | None
) -> tuple[list[pyarrow.Table | None], Summary]:
    if shares is None:
        shares = min(max(sum(job.client.nthreads().values()), 1), 4096)
    elif not 1 <= shares <= 4096:
        raise ValueError("shares must be between 1 and 4096")
    count = len(job.sources)
    digests = job.each(_tasks.digest, [shares] * count, [scratch] * count)
    parts = [folder and folder / f"flows-{share:04}.parquet" for share in range(shares)]
    futures = [
        job.client.submit(
            _tasks.merge,
            _tasks.Share([(each.output, each.pieces[share]) for each in digests if each.output]),
            job.recipe,
            options,
            part,
            pure=False,
        )
        for share, part in enumerate(parts)
    ]
    tables, counts, evictions = zip(*job.client.gather(futures), strict=True)
    warn_of_evictions(sum(evictions))
    return list(tables), Summary(sum(counts), [str(part) for part in parts if part], job.damaged)


def flows(
    inputs: _Url | Iterable[_Url],
    filter: str | None = None,
    *,
    sets: Mapping[str, Members] | None = None,
    since: Time = None,
    until: Time = None,
    skip: bool = True,
    shares: int | None = None,
    scratch: _Url | None = None,
    client: Client | None = None,
    storage_options: _Storage = None,
    **options: Unpack[Tracking],
) -> pyarrow.Table:
    """The rows of `npfilter.flows`, in the order of the column `flow`.

    The flows are split into `shares`, by default one for each thread of the cluster. The packets'
    headers pass through the folder `scratch`, which on a local cluster may be left out.
    """
    tracker_for("flows", options).close()
    recipe = _recipe(
        filter, sets, True, options.get("tunnels", True), window_of(since, until, skip)
    )
    with (
        _job(inputs, recipe, client, storage_options) as job,
        _scratch(scratch, job.client, storage_options) as folder,
    ):
        tables, _ = _merged(job, folder, shares, options, None)
    return pyarrow.concat_tables(tables).sort_by("flow")


def export_flows(
    inputs: _Url | Iterable[_Url],
    filter: str | None = None,
    *,
    output: _Url,
    sets: Mapping[str, Members] | None = None,
    since: Time = None,
    until: Time = None,
    skip: bool = True,
    shares: int | None = None,
    scratch: _Url | None = None,
    client: Client | None = None,
    storage_options: _Storage = None,
    **options: Unpack[Tracking],
) -> Summary:
    """Like `flows`, but write a Parquet file for each share to the folder `output`.

    That is also the default for `scratch`.
    """
    tracker_for("export_flows", options).close()
    recipe = _recipe(
        filter, sets, True, options.get("tunnels", True), window_of(since, until, skip)
    )
    parts = _place(output, storage_options)
    _check_empty(parts)
    with (
        _job(inputs, recipe, client, storage_options) as job,
        _scratch(scratch or output, job.client, storage_options) as folder,
    ):
        _, summary = _merged(job, folder, shares, options, parts)
    _remove_drafts(parts)
    return summary
