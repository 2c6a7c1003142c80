# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Digests, merged share by share, give the flows of one pass."""

import os
import random
from contextlib import closing, suppress
from pathlib import Path

import pyarrow as pa
import pytest

import npfilter
from archive import rotate, tangle
from npfilter import _native, _tables
from talk import damage


def pieces_of(files, shares, handle=None, tunnels=True):
    pieces = [[] for _ in range(shares)]
    for file in files:
        digest, more = _native.Digest(shares, tunnels, handle), True
        with npfilter.open(file) as reader:
            while more:
                more = digest.read(reader, 3)
                for share in range(shares):
                    pieces[share].append(digest.take(share))
    return pieces


def merge(pieces, handle=None, **options):
    table = _native.Table("flows")
    with closing(npfilter.Tracker(**options)) as tracker:
        table.track(tracker, handle)
        for piece in pieces:
            table.merge(piece, "piece")
        tracker.finish()
    return list(_tables.take(table, _tables.schema_of(table)))


def check(files, shares, text=None, **options):
    tunnels = options.get("tunnels", True)
    handle = text and npfilter.Filter(text, deep=True, tunnels=tunnels)._handle
    expected = npfilter.flows(files, text, **options).sort_by("flow")
    batches = [
        batch
        for pieces in pieces_of(files, shares, handle, tunnels)
        for batch in merge(pieces, handle, **options)
    ]
    assert pa.Table.from_batches(batches, expected.schema).sort_by("flow") == expected
    return expected


@pytest.mark.parametrize("seed", range(4))
def test_tangled_traffic(seed):
    files = rotate(tangle(seed, 6000), 40, seed)
    assert set(check(files, 5)["reason"].to_pylist()) == {"fin", "reset", "idle", "reused", "open"}
    assert check(files, 3, "tcp[24:4] = 0x2f616263 or src port 1030").num_rows > 20
    check(files[::-1], 2, tunnels=False, idle_timeout_ns=10**8, established_timeout_ns=10**9)


@pytest.mark.filterwarnings("ignore")
def test_other_captures():
    files = [Path("in.pcap")]
    if shared := os.environ.get("NPF_SHARED"):
        files += sorted(Path(__file__).parents[2].glob(f"{shared}/corpus/*/captures/*cap*"))
    assert check(files, 4).num_rows


def test_wrong_pieces():
    (first, second), (other, _) = pieces_of(["in.pcap"], 2)
    for pieces, fault in [
        ([second], "out of turn"),
        ([first, other], "another share"),
        ([first[:-1]], "damaged"),
        ([b""], "version"),
    ]:
        with pytest.raises(npfilter.CaptureError, match=fault):
            merge(pieces)
    rng = random.Random(1)
    (piece,), *_ = pieces_of(rotate(tangle(1, 100), 1), 1)
    for _ in range(500):
        with suppress(npfilter.CaptureError):
            merge([damage(rng, piece).ljust(len(piece))[: len(piece)], piece])
